#include <atomic>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <limits>
#include <map>
#include <optional>
#include <random>
#include <string>
#include <string_view>
#include <thread>
#include <type_traits>
#include <utility>
#include <vector>

#include <dlfcn.h>
#include <unistd.h>

#include <catch2/catch_test_macros.hpp>

#include <tensorvigil/analyze/energy_profile/nvml.hpp>
#include <tensorvigil/backend/raw.hpp>
#include <tensorvigil/pipeline/pipeline.hpp>
#include <tensorvigil/pipeline/playback.hpp>

#include "support/captured_log.hpp"
#include "support/scratch_directory.hpp"

namespace tv = tensorvigil;
using fixture::contains;

namespace {

static_assert(std::is_trivially_destructible_v<tv::energy_profile>);

constexpr auto measured = tv::energy_basis::measured;
constexpr auto estimated = tv::energy_basis::estimated;

struct heard {
  std::map<std::string, std::vector<double>> curves;
  std::vector<tv::analysis> results;
};

struct listener {
  static constexpr auto kind = tv::policy_kind::collector;

  heard* into = nullptr;

  void on_scalar(const tv::scalar_event& event) const {
    into->curves[std::string(event.site.name)].push_back(event.value);
  }
  void on_analysis(const tv::analysis_event& event) const {
    into->results.push_back(event.result);
  }
};

using debugger = tv::pipeline<tv::backend::raw, tv::on<tv::energy_profile>, listener>;

std::atomic<std::uint64_t> nanoseconds{0};

void wait(double seconds) {
  nanoseconds += static_cast<std::uint64_t>(std::llround(seconds * 1e9));
}

tv::energy_profile on_stated_time(tv::energy_profile settings) {
  settings.clock = [] { return nanoseconds.load(); };
  return settings;
}

struct run : heard {
  explicit run(const tv::energy_profile& settings, const tv::environmental_config& config = {})
      : debug{on_stated_time(settings), listener{this}, log.sink(),
              tv::debug_config{.environmental_monitoring_config = config}} {}

  void step(double seconds) const {
    wait(seconds);
    debug.end_step();
  }

  [[nodiscard]] tv::energy_result result() const {
    return debug.get<tv::energy_profile>().result();
  }

  [[nodiscard]] bool notes(std::string_view part) const {
    for (const std::string& note : result().notes) {
      if (contains(note, part)) {
        return true;
      }
    }
    return false;
  }

  fixture::captured_log log;
  debugger debug;
};

bool is(const std::optional<tv::energy_figure>& figure, double value, tv::energy_basis basis) {
  UNSCOPED_INFO((figure ? figure->value : -1) << " against " << value);
  return figure && std::abs(figure->value - value) <= 1e-6 * value && figure->basis == basis;
}

/// A meter of the user's, which the test moves by hand.
struct dial {
  std::optional<double> value = 0;
  int reads = 0;

  auto callback() {
    return [this] {
      ++reads;
      return value;
    };
  }
  tv::energy_source joules(std::string_view name = "dial") {
    return tv::joules_source(name, measured, callback());
  }
};

/// A tree as the kernel makes it: nested zones under devices/, and a link to each under class/.
class powercap {
public:
  static constexpr std::uint64_t range = 262'143'328'850;

  powercap() {
    std::filesystem::create_directories(root);
  }

  void add(const std::string& zone, const std::string& name, double watts,
           std::uint64_t microjoules = 0) {
    std::string path = devices;
    for (std::size_t end = 0; end != std::string::npos;) {
      end = zone.find(':', end + 1);
      path += "/" + zone.substr(0, end);
    }
    std::filesystem::create_directories(path);
    std::filesystem::create_directory_symlink(path, root + "/" + zone);
    std::filesystem::create_directory_symlink("..", path + "/device");
    write(zone, "name", name);
    write(zone, "max_energy_range_uj", range);
    write(zone, "constraint_0_max_power_uw", 250'000'000);
    zones_[zone] = {watts, microjoules};
    draw(0);
  }

  /// Opening a file to truncate it is slow on some file systems.
  void write(const std::string& zone, const std::string& file, const auto& value) const {
    std::filesystem::remove(root + "/" + zone + "/" + file);
    std::ofstream(root + "/" + zone + "/" + file) << value << '\n';
  }

  /// As the kernel's counters do, these run from 0 to the range, both included.
  void draw(double seconds) {
    for (auto& [zone, state] : zones_) {
      state.second += static_cast<std::uint64_t>(std::llround(state.first * seconds * 1e6));
      write(zone, "energy_uj", state.second % (range + 1));
    }
  }

  void step(const run& watched, double seconds) {
    draw(seconds);
    watched.step(seconds);
  }

  fixture::scratch_directory folder;
  std::string root = folder / "class";
  std::string devices = folder / "devices";

private:
  std::map<std::string, std::pair<double, std::uint64_t>> zones_;
};

/// Keeps the mock loaded, so that its variables outlast the pipeline's use of it.
class mock_driver {
public:
  mock_driver() : handle_(::dlopen(MOCK_NVML, RTLD_NOW)) {
    REQUIRE(handle_ != nullptr);
    at<int>("mock_status") = 0;
  }
  mock_driver(const mock_driver&) = delete;
  mock_driver& operator=(const mock_driver&) = delete;
  ~mock_driver() {
    ::dlclose(handle_);
  }

  template <class T>
  T& at(const char* name) const {
    return *static_cast<T*>(::dlsym(handle_, name));
  }

private:
  void* handle_;
};

} // namespace

TEST_CASE("energy: RAPL's packages and DRAM add up, and what they include does not") {
  powercap tree;
  tree.add("intel-rapl:0", "package-0", 100);
  tree.add("intel-rapl:0:0", "core", 70);
  tree.add("intel-rapl:0:1", "uncore", 9);
  tree.add("intel-rapl:0:2", "dram", 11);
  tree.add("intel-rapl:1", "package-1", 80);
  tree.add("intel-rapl:1:0", "dram", 13);
  tree.add("intel-rapl:2", "psys", 300);
  tree.add("intel-rapl-mmio:0", "package-0", 101);
  tree.add("intel-rapl-mmio:0:0", "dram", 12);
  tree.add("dtpm:0", "package", 1000);
  const run linked({.sources = {tv::rapl_source{tree.root}}});
  const run nested({.sources = {tv::rapl_source{tree.devices}, tv::rapl_source{tree.root}}});
  const run platform({.sources = {tv::rapl_source{.root = tree.root, .platform = true}}});
  for (int step = 0; step < 4; ++step) {
    linked.debug.tokens(30);
    linked.debug.tokens(21);
    tree.step(linked, 0.5);
  }
  const tv::energy_result report = linked.result();
  CHECK(is(report.total.joules, 408, measured));
  CHECK(is(report.total.watts, 204, measured));
  CHECK(is(report.total.joules_per_step, 102, measured));
  CHECK(is(report.total.joules_per_token, 2, measured));
  REQUIRE(report.sources.size() == 4);
  CHECK(report.sources[3].source == "rapl:package-1/dram");
  CHECK(is(report.sources[3].joules, 26, measured));
  CHECK(linked.notes("whole package or card"));
  CHECK(linked.log.messages.empty());
  CHECK(linked.debug.snapshot().findings.empty());

  CHECK(is(nested.result().total.joules, 408, measured));
  CHECK(nested.notes("\"rapl:package-0\" is given twice"));
  CHECK_FALSE(nested.result().total.joules_per_step);
  CHECK(is(platform.result().total.joules, 600, measured));
}

TEST_CASE("energy: DRAM keeps its package though the zones' ids have two digits") {
  powercap tree;
  tree.add("intel-rapl:1", "package-1", 80);
  tree.add("intel-rapl:1:0", "dram", 13);
  tree.add("intel-rapl:10", "package-16", 70); // the kernel counts in hexadecimal
  tree.add("intel-rapl:10:0", "dram", 11);
  const run watched({.sources = {tv::rapl_source{tree.root}}});
  tree.step(watched, 1);
  CHECK(is(watched.result().total.joules, 174, measured));
}

TEST_CASE("energy: a counter is followed through its wraps") {
  for (unsigned seed = 0; seed < 10; ++seed) {
    std::mt19937_64 random(seed);
    powercap tree;
    const auto watts = static_cast<double>(100 + random() % 300);
    tree.add("intel-rapl:0", "package-0", watts, random() % powercap::range);
    const run watched({.sources = {tv::rapl_source{tree.root}}});
    double seconds = 0;
    while (watts * seconds < 1e6) { // nearly four times round
      const double taken = std::uniform_real_distribution(0.001, 500.0)(random);
      tree.step(watched, taken);
      seconds += taken;
    }
    CHECK(is(watched.result().total.joules, watts * seconds, measured));
  }
}

TEST_CASE("energy: a gap that could hide a wrap is named, and a reset is no wrap") {
  powercap tree;
  tree.add("intel-rapl:0", "package-0", 200, 5'000'000'000);
  const run watched({.sources = {tv::rapl_source{tree.root}}});
  tree.step(watched, 1);
  SECTION("a gap") {
    tree.step(watched, 1500);
    CHECK(is(watched.result().total.joules, 1501 * 200 - 262'143.33, estimated));
    CHECK(watched.log.count("went unread for 1500 s") == 1);
  }
  SECTION("a long step whose micro-batches give their losses") {
    for (int batch = 0; batch < 15; ++batch) {
      tree.draw(100);
      wait(100);
      watched.debug.loss(1);
    }
    watched.step(0);
    CHECK(is(watched.result().total.joules, 1501 * 200, measured));
    CHECK(std::abs(watched.curves.at("energy.joules_per_step").back() - 1500 * 200) < 0.01);
  }
  SECTION("a reset") {
    tree.write("intel-rapl:0", "energy_uj", 50'000'000);
    watched.step(1);
    tree.write("intel-rapl:0", "energy_uj", 250'000'000);
    watched.step(1);
    CHECK(is(watched.result().total.joules, 400, estimated));
    CHECK(is(watched.result().total.joules_per_step, 200, estimated));
    CHECK(watched.log.count("taken as a reset") == 1);
  }
  SECTION("bad readings, which the counter makes up for") {
    for (const char* const junk : {"", "12 J", "-5", "999999999999999"}) {
      tree.draw(1);
      tree.write("intel-rapl:0", "energy_uj", junk);
      watched.step(1);
    }
    tree.step(watched, 1);
    CHECK(is(watched.result().total.joules, 1200, measured));
    CHECK(watched.log.count("which is no count") == 1);
    CHECK(watched.log.messages.size() == 1);
  }
}

TEST_CASE("energy: with no source there is no figure, and the headline says why") {
  const auto headline = [](const tv::energy_source& source) {
    const run watched({.sources = {source}, .config = {.energy_price_per_kwh = 1}});
    watched.step(1);
    watched.step(1);
    const tv::analysis table = watched.result().to_analysis();
    CHECK(table.rows.empty());
    CHECK(watched.curves.empty());
    CHECK(table.headline.starts_with("There is no energy figure. "));
    CHECK(watched.log.messages.size() == (contains(table.headline, "did not advance") ? 0 : 1));
    return table.headline;
  };
  namespace fs = std::filesystem;
  powercap tree;
  CHECK(contains(headline({}), "No source was given."));
  CHECK(contains(headline(tv::rapl_source{tree.devices}), "No such file or directory"));
  CHECK(contains(headline(tv::rapl_source{tree.root}), "has no RAPL zone of a package"));
  CHECK(contains(headline(tv::nvml_source{.library = tree.folder / "absent.so"}), "be loaded"));
  tree.add("intel-rapl:0", "package-0", 0, 77);
  CHECK(contains(headline(tv::rapl_source{tree.root, true}), "no RAPL zone of the platform"));
  CHECK(contains(headline(tv::rapl_source{tree.root}), "did not advance in 2 s"));

  fs::permissions(tree.root + "/intel-rapl:0/energy_uj", fs::perms::none);
  const bool was_root = ::geteuid() == 0; // whom no permission holds back
  if (was_root && ::seteuid(65534) != 0) {
    SKIP("this process cannot give up being root");
  }
  const bool reachable = std::ifstream(tree.root + "/intel-rapl:0/name").good();
  CHECK(contains(headline(tv::rapl_source{tree.root}),
                 reachable ? "most kernels let only root read it" : "Permission denied"));
  REQUIRE((!was_root || ::seteuid(0) == 0));
}

TEST_CASE("energy: a source that dies, resets or is misread spoils no other figure") {
  dial sound;
  dial faulty{1e9};
  const run watched({.sources = {sound.joules("sound"), faulty.joules("faulty")}});
  const auto play = [&](const std::vector<std::optional<double>>& readings) {
    for (const std::optional<double>& value : readings) {
      *sound.value += 10;
      faulty.value = value;
      watched.step(1);
    }
  };
  play({1e9 + 4, 1e9 + 8});
  double followed = 0;
  SECTION("dies") {
    play({std::nullopt, std::numeric_limits<double>::quiet_NaN(), -1, std::nullopt});
    followed = 2;
    CHECK(watched.curves.at("energy.watts") == std::vector<double>{14, 14, 10, 10, 10});
  }
  SECTION("resets") {
    play({1, 5, 9, 13});
    followed = 5;
    CHECK(watched.curves.at("energy.watts") == std::vector<double>(5, 14));
  }
  SECTION("gives 0 for a while") {
    play({0, 0, 1e9 + 20, 1e9 + 24});
    followed = 3;
  }
  const tv::energy_result report = watched.result();
  CHECK(is(report.sources.at(0).joules, 60, measured));
  CHECK(is(report.total.joules, 60 + 4 * followed, estimated));
  CHECK(is(report.total.joules_per_step, 14, estimated));
  CHECK(watched.notes(tv::detail::text({"\"faulty\" was followed for ", followed, " s of 6 s"})));
  CHECK(watched.log.messages.size() == 1);
}

TEST_CASE("energy: sampled power is integrated, and that is an estimate") {
  dial sensor{50};
  dial model;
  const run watched({.sources = {tv::watts_source("wall", measured, sensor.callback()),
                                 tv::joules_source("model", estimated, model.callback())}});
  std::mt19937 random(1);
  double time = 0;
  while (time < 60) {
    const double taken = std::uniform_real_distribution(0.1, 0.9)(random);
    time += taken;
    sensor.value = 50 + 3 * time;
    model.value = 7 * time;
    watched.step(taken);
  }
  const double ramp = 50 * time + 1.5 * time * time;
  CHECK(is(watched.result().sources.at(0).joules, ramp, estimated));
  CHECK(is(watched.result().sources.at(1).joules, 7 * time, estimated));
  CHECK(watched.notes("integrated from samples of measured power"));
  CHECK(watched.notes("as its callback says"));

  sensor.value = std::nullopt;
  watched.step(1000);
  sensor.value = 10;
  watched.step(1000);
  watched.step(2);
  CHECK(is(watched.result().sources.at(0).joules, ramp + 20, estimated));
}

TEST_CASE("energy: NVML's counter is measured, and its power is the fallback") {
  const mock_driver driver;
  auto& millijoules = driver.at<unsigned long long>("mock_millijoules");
  millijoules = 9'000'000'000'000;
  driver.at<unsigned>("mock_milliwatts") = 75'500;
  {
    const run all({.sources = {tv::nvml_source{.library = MOCK_NVML}}});
    const run first({.sources = {tv::nvml_source{"GPU-c0ffee0", MOCK_NVML}}});
    const run second({.sources = {tv::nvml_source{"1|5", MOCK_NVML}}});
    const run none({.sources = {tv::nvml_source{"7", MOCK_NVML}}});
    CHECK(driver.at<int>("mock_users") == 3);
    millijoules += 700'250;
    all.step(2);
    CHECK(is(first.result().total.joules, 700.25, measured));
    CHECK(is(second.result().total.joules, 151, estimated));
    CHECK(is(all.result().total.joules, 851.25, estimated));
    CHECK(all.log.count("card 2 is left out") == 1);
    CHECK_FALSE(first.notes("card 2"));
    CHECK(none.notes("none of its 3 cards fits \"7\""));

    driver.at<int>("mock_status") = 15;
    millijoules = 0;
    first.step(1);
    all.step(1);
    CHECK(is(all.result().total.joules, 851.25, estimated));
    CHECK(first.log.count("nvmlDeviceGetTotalEnergyConsumption gave \"GPU is lost\"") == 1);
    CHECK(run({.sources = {tv::nvml_source{.library = MOCK_NVML}}}).notes("nvmlInit_v2 gave"));
  }
  CHECK(driver.at<int>("mock_users") == 0);
}

TEST_CASE("energy: concurrent requests share the joules") {
  const std::uint64_t began = nanoseconds;
  const auto at_300_watts = [began] { return 300e-9 * static_cast<double>(nanoseconds - began); };
  const run watched({.sources = {tv::joules_source("wall", measured, at_300_watts)}});
  {
    std::vector<std::jthread> threads(4);
    for (std::jthread& thread : threads) {
      thread = std::jthread([&] {
        const auto request = watched.debug.scope(0);
        for (int step = 0; step < 500; ++step) {
          wait(0.01);
          request.tokens(3);
          request.end_step();
        }
      });
    }
  }
  CHECK(is(watched.result().total.joules, 6000, measured));
  CHECK(is(watched.result().total.joules_per_step, 3, measured));
  CHECK(is(watched.result().total.joules_per_token, 1, measured));
}

TEST_CASE("energy: short steps do not each read the sources") {
  const auto reads_in_5_seconds = [](double answer_time, const tv::environmental_config& config) {
    dial meter;
    const auto slowly = [&] {
      wait(answer_time);
      return meter.callback()();
    };
    const run watched({.sources = {tv::joules_source("dial", measured, slowly)}}, config);
    for (int step = 0; step < 5000; ++step) {
      *meter.value += 0.25;
      watched.step(0.001);
    }
    const int reads = meter.reads;
    CHECK(is(watched.result().total.joules_per_step, 0.25, measured));
    for (const double joules : watched.curves.at("energy.joules_per_step")) {
      CHECK(joules == 0.25);
    }
    return reads;
  };
  CHECK(reads_in_5_seconds(0, {}) == 51);
  CHECK(reads_in_5_seconds(0.02, {}) == 4);
  CHECK(reads_in_5_seconds(0, {.monitoring_interval_secs = 1}) == 6);
}

TEST_CASE("energy: cost and CO2 come only from what the user gave") {
  dial meter;
  const auto after_2_kwh = [&](const tv::environmental_config& in_code,
                               const tv::environmental_config& in_file = {}) {
    const run watched({.sources = {meter.joules()}, .config = in_code}, in_file);
    *meter.value += 7.2e6;
    watched.debug.tokens(1000);
    watched.step(3600);
    return watched.result();
  };
  const auto says = [](const tv::energy_result& report, std::string_view part) {
    std::string all;
    for (const std::string& note : report.notes) {
      all += note;
    }
    return contains(all, part);
  };
  const tv::energy_result bare = after_2_kwh({.region = "EU-North"});
  CHECK((!bare.cost && !bare.co2_kg && !bare.facility_kwh));
  CHECK(says(bare, "energy_price_per_kwh was not given"));
  CHECK(says(bare, "region \"EU-North\" alone gives no intensity"));

  const tv::environmental_config given{.carbon_intensity_override = 400,
                                       .energy_price_per_kwh = 0.3};
  CHECK(is(after_2_kwh(given).cost, 0.6, estimated));
  CHECK(says(after_2_kwh(given), "pue was not given"));
  CHECK(says(after_2_kwh({.energy_price_per_kwh = 0.12}), "check that it is yours"));

  const tv::analysis table = after_2_kwh(given, {.pue = 1.5}).to_analysis();
  CHECK(table.headline == "The sources drew 7.2e+06 J in 3600 s (measured), 7.2e+06 J a step "
                          "(measured), 7200 J a token (measured), at a cost of 0.9 (estimated), "
                          "for 1.2 kg of CO2 (estimated).");
  using row = std::vector<tv::analysis::cell>;
  REQUIRE(table.rows.size() == 8);
  CHECK(table.rows[3] == row{"mean_power", 2000.0, "W", "measured", "all"});
  CHECK(table.rows[4] == row{"facility_energy", 3.0, "kWh", "estimated", "all"});

  CHECK_FALSE(after_2_kwh(given, {.enable_carbon_tracking = false}).co2_kg);
  CHECK_FALSE(after_2_kwh(given, {.include_scope2_emissions = false}).co2_kg);
  CHECK_FALSE(after_2_kwh(given, {.enable_sustainability_reporting = false}).cost);
  CHECK_FALSE(after_2_kwh(given, {.enable_efficiency_analysis = false}).total.joules_per_token);
  CHECK_FALSE(after_2_kwh(given, {.enable_energy_monitoring = false}).total.joules);
  CHECK(says(after_2_kwh({.include_scope3_emissions = true}), "scope3_emissions is set"));
  meter.reads = 0;
  after_2_kwh({.enable_energy_monitoring = false});
  CHECK(meter.reads == 0);

  CHECK(contains(tv::energy_profile{.config = {.pue = 0.5}}.problem(), "pue"));
  CHECK(contains(tv::energy_profile{.config = {.energy_price_per_kwh = -1}}.problem(), "price"));
}

TEST_CASE("energy: each threshold raises one finding, in the step that passes it") {
  dial meter;
  tv::environmental_config config{.carbon_intensity_override = 500,
                                  .carbon_alert_threshold = 2.5,
                                  .energy_alert_threshold = 5.5,
                                  .pue = 2};
  const auto findings = [&] {
    const run watched({.sources = {meter.joules()}}, config);
    for (int step = 0; step < 10; ++step) {
      *meter.value += 3.6e6;
      watched.step(1);
    }
    return watched.debug.snapshot().findings;
  };
  const std::vector<tv::finding> found = findings();
  REQUIRE(found.size() == 2);
  CHECK((found[0].kind == "carbon_alert" && found[0].step == 2));
  CHECK(found[0].measured("co2_kg") == 3);
  CHECK((found[1].kind == "energy_alert" && found[1].step == 5));
  CHECK(found[1].message ==
        "has come to 6 kWh (measured), past the energy_alert_threshold of 5.5.");
  config.carbon_intensity_override = std::nullopt;
  CHECK(findings().size() == 1);
  config.enable_environmental_alerts = false;
  CHECK(findings().empty());
}

TEST_CASE("energy: the recorded result includes what came after the last reading") {
  heard out;
  dial meter;
  {
    const debugger debug{on_stated_time({.sources = {meter.joules()}}), listener{&out}};
    meter.value = 5;
    wait(1);
    debug.end_step();
    meter.value = 8;
    debug.end_step();
  }
  CHECK(out.curves.at("energy.joules") == std::vector<double>{5});
  CHECK(contains(out.results.at(0).headline, "8 J in 1 s (measured), 4 J a step"));
}

TEST_CASE("energy: a replay judges the recorded joules, and not this computer's") {
  dial meter;
  const run again({.sources = {meter.joules()}}, {.energy_alert_threshold = 1});
  meter.value = 1e12;
  wait(100);
  const tv::run_state then{.recorded_at = 1};
  auto& stream = tv::detail::access::stream(again.debug);
  const tv::site gauge{"energy.joules", tv::role::scalar};
  tv::detail::playback::play(
      stream, tv::scalar_event{gauge, then, tv::scalar_kind::gauge, 7.2e6, tv::expect::nothing});
  tv::detail::playback::play(stream, tv::step_event{then, false});
  CHECK(again.debug.snapshot().findings.at(0).measured("kwh") == 2);
  CHECK_FALSE(again.result().total.joules);
}

TEST_CASE("energy: defaults that a file spells out ask for no feature") {
  const tv::environmental_config usual;
  const tv::environmental_config spelt{.energy_price_per_kwh = 0.12,
                                       .monitoring_interval_secs = 60};
  CHECK(+usual.energy_price_per_kwh == 0.12);
  CHECK(spelt.without_defaults() == usual);
  for (const double price : {0.12, 0.2}) {
    fixture::captured_log log;
    const tv::debug_config file{.environmental_monitoring_config = {.energy_price_per_kwh = price}};
    (void)tv::detail::groups_switched_off(file, tv::feature_group::none, log.sink());
    CHECK(log.count("Add tv::energy_profile") == (price == 0.12 ? 0 : 1));
  }
}
