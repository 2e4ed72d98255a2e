"""Builds and runs a program that uses every part of tensorvigil that its options switch on."""

from pathlib import Path

from conan import ConanFile
from conan.tools.build import can_run
from conan.tools.cmake import CMake, CMakeToolchain, cmake_layout


class TestPackageConan(ConanFile):  # type: ignore[misc]
    settings = "os", "arch", "compiler", "build_type"
    generators = "CMakeDeps"

    def layout(self) -> None:
        cmake_layout(self)

    def requirements(self) -> None:
        self.requires(self.tested_reference_str)

    def generate(self) -> None:
        options = self.dependencies["tensorvigil"].options
        parts = ("xtensor", "json", "zip", "stacktrace")
        toolchain = CMakeToolchain(self)
        toolchain.user_presets_path = False
        toolchain.cache_variables["PARTS"] = ";".join(
            part for part in parts if options.get_safe(f"with_{part}")
        )
        toolchain.generate()

    def build(self) -> None:
        cmake = CMake(self)
        cmake.configure()
        cmake.build()

    def test(self) -> None:
        if can_run(self):
            program = Path(self.build_folder, self.cpp.build.bindir, "find_fault")
            self.run(f'"{program}"', env="conanrun")
