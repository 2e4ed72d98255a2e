"""The Conan 2 recipe. It packages the checkout that it is in: `conan create conan`."""

import re
from pathlib import Path
from typing import Any, ClassVar

from conan import ConanFile
from conan.errors import ConanException
from conan.tools.apple import is_apple_os
from conan.tools.build import check_min_cppstd
from conan.tools.files import copy, load
from conan.tools.layout import basic_layout

required_conan_version = ">=2.1"


class TensorvigilConan(ConanFile):  # type: ignore[misc]
    name = "tensorvigil"
    description = "Finds where a model's numbers first went wrong, in training and in inference"
    license = "MIT"
    topics = ("machine-learning", "debugging", "nan", "tensors", "header-only")
    package_type = "header-library"
    settings: Any = "os", "arch", "compiler", "build_type"
    options: Any = {  # noqa: RUF012 (Conan replaces it in each instance)
        "with_xtensor": [True, False],
        "with_json": [True, False],
        "with_zip": [True, False],
        "with_stacktrace": [True, False],
    }
    default_options: ClassVar = dict.fromkeys(options, False)
    options_description: ClassVar = {
        "with_xtensor": "tensorvigil::xtensor, the backend for xtensor",
        "with_json": "tensorvigil::json, to read and write JSON",
        "with_zip": "tensorvigil::zip, to read tensor files; it brings tensorvigil::json",
        "with_stacktrace": "tensorvigil::stacktrace, for stack traces with files and lines",
    }
    no_copy_source = True

    @property
    def _checkout(self) -> Path:
        return Path(self.recipe_folder).parent

    @property
    def _with_json(self) -> bool:
        return bool(self.options.with_json or self.options.with_zip)

    @property
    def _with_libbacktrace(self) -> bool:
        return bool(self.options.with_stacktrace and self.settings.os != "Windows")

    def set_version(self) -> None:
        project = load(self, self._checkout / "CMakeLists.txt")
        release = re.search(r"set\(tensorvigil_release ([0-9.]+)\)", project)
        if not release:
            raise ConanException("CMakeLists.txt does not set tensorvigil_release.")
        self.version = release[1]

    def export_sources(self) -> None:
        exported = Path(self.export_sources_folder)
        copy(self, "*", self._checkout / "include", exported / "include")
        (exported / "LICENSE").write_bytes((self._checkout / "LICENSE").read_bytes())

    def layout(self) -> None:
        basic_layout(self)

    def requirements(self) -> None:
        # xtensor's recipe pins xsimd and nlohmann_json. It comes first, so that our ranges settle
        # on its versions rather than on the newest, which would conflict.
        if self.options.with_xtensor:
            self.requires("xtensor/[>=0.24 <0.28]")
        self.requires("xsimd/[>=13 <15]")
        self.requires("boost/[>=1.74 <2]")
        if self._with_json:
            self.requires("nlohmann_json/[>=3.11 <4]")
        if self.options.with_zip:
            self.requires("miniz/[>=3.0 <4]")
        if self._with_libbacktrace:
            self.requires("libbacktrace/cci.20210118")  # The one that Boost's recipe pins.

    def package_id(self) -> None:
        self.info.clear()

    def validate(self) -> None:
        check_min_cppstd(self, 20)

    def build(self) -> None:
        pass

    def package(self) -> None:
        source, package = Path(self.source_folder), Path(self.package_folder)
        copy(self, "LICENSE", source, package / "licenses")
        copy(self, "*", source / "include", package / "include")

    def _component(self, name: str, requires: list[str]) -> Any:
        component = self.cpp_info.components[name]
        component.set_property("cmake_target_name", f"tensorvigil::{name}")
        component.requires = requires
        component.bindirs = []
        component.libdirs = []
        return component

    def package_info(self) -> None:
        self.cpp_info.set_property("cmake_file_name", "tensorvigil")
        # Conan's sum of all components would otherwise take the name of the library's own target.
        self.cpp_info.set_property("cmake_target_name", "tensorvigil::_all")
        self.cpp_info.set_property("pkg_config_name", "tensorvigil-all")
        is_elf = self.settings.os in ("Linux", "FreeBSD")

        core = self._component("core", ["xsimd::xsimd", "boost::headers"])
        core.set_property("cmake_target_name", "tensorvigil::tensorvigil")
        core.set_property("pkg_config_name", "tensorvigil")
        if is_elf:
            core.system_libs = ["m", "pthread"]
        if self.options.with_xtensor:
            self._component("xtensor", ["core", "xtensor::xtensor"])
        if self._with_json:
            self._component("json", ["core", "nlohmann_json::nlohmann_json"])
        if self.options.with_zip:
            self._component("zip", ["json", "miniz::miniz"])
        if self.options.with_stacktrace:
            stacktrace = self._component("stacktrace", ["core"])
            if self._with_libbacktrace:
                stacktrace.requires.append("libbacktrace::libbacktrace")
                stacktrace.defines.append("BOOST_STACKTRACE_USE_BACKTRACE")
            if is_apple_os(self):
                stacktrace.defines.append("BOOST_STACKTRACE_GNU_SOURCE_NOT_REQUIRED")
            if is_elf:
                stacktrace.system_libs = ["dl"]
