"""Stands in for Conan Center's recipe of whichever dependency it is exported as.

It has that recipe's targets and its requirements on the others. The files are those under the
prefix in the environment variable STAND_IN_<name>, whatever the version.
"""

import os
from pathlib import Path

from conan import ConanFile


class StandIn(ConanFile):
    build_policy = "missing"

    def configure(self):
        compiled = self.name in ("miniz", "libbacktrace")
        self.package_type = "static-library" if compiled else "header-library"

    def requirements(self):
        if self.name == "xtensor":
            self.requires("nlohmann_json/3.11.3")
            self.requires("xsimd/13.2.0")

    def package_info(self):
        info = self.cpp_info
        if self.name == "libbacktrace":
            info.system_libs = ["backtrace"]  # GCC has it.
            info.includedirs = info.libdirs = []
            return
        prefix = Path(os.environ[f"STAND_IN_{self.name}"])
        if self.name == "boost":
            info.set_property("cmake_file_name", "Boost")
            info = info.components["headers"]
            info.set_property("cmake_target_name", "Boost::headers")
        elif self.name in ("xsimd", "xtensor"):
            info.set_property("cmake_target_name", self.name)
        info.includedirs = [str(prefix / "include")]
        if self.name == "xtensor":
            info.defines = ["XTENSOR_USE_XSIMD"]
        elif self.name == "miniz":
            info.includedirs.append(str(prefix / "include" / "miniz"))
            info.libdirs = [str(prefix / "lib")]
            info.libs = ["miniz"]
