#include <cstdlib>
#include <fstream>
#include <string>
#include <string_view>
#include <type_traits>

#include <catch2/catch_test_macros.hpp>

#include <tensorvigil/io/config_json.hpp>

#include "support/poison.hpp"
#include "support/scratch_directory.hpp"
#include "support/stopping_guard.hpp"

namespace tv = tensorvigil;
using namespace fixture;

static_assert(std::is_trivially_destructible_v<tv::config_file>);

namespace {

/// Notes whether actions were allowed to show values.
struct privacy_witness {
  static constexpr auto kind = tv::policy_kind::action;

  bool* statistics_only = nullptr;

  void on_finding(const tv::finding& /*found*/, tv::incident& incident) const {
    *statistics_only = incident.limits().statistics_only;
  }
};

using debugger = tv::pipeline<tv::backend::raw, tv::on<tv::detect::non_finite, privacy_witness>>;

struct with_files {
  scratch_directory folder;
  captured_log log;
  bool statistics_only = false;

  ~with_files() {
    ::unsetenv("TENSORVIGIL_CONFIG");
  }

  [[nodiscard]] std::string write(const std::string& name, std::string_view json) const {
    std::ofstream(folder / name) << json;
    return folder / name;
  }

  bool catches_nan(std::string_view path) {
    debugger debug{tv::config_file{path}, privacy_witness{&statistics_only}, log.sink()};
    return debug.activation("x", poisoned()).alarm;
  }
};

} // namespace

TEST_CASE_METHOD(with_files,
                 "an empty path means the file in TENSORVIGIL_CONFIG, if there is one") {
  const std::string off = write("off.json", R"({"enable_tensor_inspection": false})");
  ::unsetenv("TENSORVIGIL_CONFIG");
  CHECK(catches_nan({}));
  CHECK_FALSE(catches_nan(off));
  ::setenv("TENSORVIGIL_CONFIG", "", 1);
  CHECK(catches_nan({}));
  ::setenv("TENSORVIGIL_CONFIG", off.c_str(), 1);
  CHECK_FALSE(catches_nan({}));
  CHECK(catches_nan(write("defaults.json", "{}")));
  CHECK(log.count("is not used") == 0);

  ::setenv("TENSORVIGIL_CONFIG", (folder / "absent.json").c_str(), 1);
  CHECK(catches_nan({}));
  CHECK(log.count("in TENSORVIGIL_CONFIG is not used") == 1);

  const debugger deaf{privacy_witness{&statistics_only}, log.sink()};
  CHECK(log.count("this pipeline reads no file") == 1);
}

TEST_CASE_METHOD(with_files, "a file that fails to load is logged, and keeps values private") {
  CHECK(
      catches_nan(write("a.json", R"({"enable_tensor_inspection": false, "statistic_only": 1})")));
  CHECK(log.count("a.json\": statistic_only: is not a setting") == 1);
  CHECK(log.levels.at(0) == tv::severity::high);
  CHECK(statistics_only);

  CHECK(catches_nan(write("a.json", "{}")));
  CHECK_FALSE(statistics_only);
  CHECK(catches_nan(write("a.json", R"({"statistics_only": true})")));
  CHECK(statistics_only);
}

TEST_CASE_METHOD(with_files, "a pipeline logs what a file sets in vain") {
  CHECK(catches_nan(write("a.json", R"({"debug_dir": "d", "enable_visualization": true})")));
  CHECK(log.count("debug_dir is a setting of torsh, and is ignored") == 1);
  CHECK(log.count("asks for enable_visualization") == 1);
}
