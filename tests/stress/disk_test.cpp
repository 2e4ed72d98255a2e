#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <limits>
#include <set>
#include <sstream>
#include <string>
#include <system_error>
#include <utility>
#include <vector>

#include <sched.h>
#include <sys/mount.h>
#include <unistd.h>

#include <catch2/catch_test_macros.hpp>
#include <nlohmann/json.hpp>

#include <tensorvigil/act/save_incident.hpp>
#include <tensorvigil/collect/dump.hpp>
#include <tensorvigil/collect/trace.hpp>
#include <tensorvigil/tensorvigil.hpp>

#include "stress/trace_census.hpp"
#include "support/captured_log.hpp"
#include "support/npy_file.hpp"
#include "support/scratch_directory.hpp"

namespace tv = tensorvigil;
namespace fs = std::filesystem;

namespace {

/// A small file system on a folder, which no other process sees.
class small_disk {
public:
  small_disk(std::string folder, const std::string& options) : folder_(std::move(folder)) {
    if (unshare(CLONE_NEWNS) != 0 ||
        mount("none", "/", nullptr, MS_REC | MS_PRIVATE, nullptr) != 0 ||
        mount("none", folder_.c_str(), "tmpfs", 0, options.c_str()) != 0) {
      FAIL("This takes a mount namespace: " << std::strerror(errno));
    }
  }

  small_disk(const small_disk&) = delete;
  small_disk& operator=(const small_disk&) = delete;

  ~small_disk() {
    umount2(folder_.c_str(), MNT_DETACH);
  }

  void resize(const std::string& options) const {
    REQUIRE(mount("none", folder_.c_str(), "tmpfs", MS_REMOUNT, options.c_str()) == 0);
  }

private:
  std::string folder_;
};

/// Permissions do not bind root, so root acts as another user while this lasts.
class ordinary_user {
public:
  ordinary_user() {
    constexpr uid_t nobody = 65534;
    REQUIRE((own_ != 0 || seteuid(nobody) == 0));
  }

  ordinary_user(const ordinary_user&) = delete;
  ordinary_user& operator=(const ordinary_user&) = delete;

  ~ordinary_user() {
    [[maybe_unused]] const int status = seteuid(own_);
  }

private:
  uid_t own_ = geteuid();
};

/// The folder, and those in it.
void set_writable(const fixture::scratch_directory& folder, bool writable) {
  const auto change = writable ? fs::perm_options::add : fs::perm_options::remove;
  fs::permissions(folder / "", fs::perms::owner_write, change);
  for (const auto& entry : fs::directory_iterator(folder / "")) {
    if (entry.is_directory()) {
      fs::permissions(entry, fs::perms::owner_write, change);
    }
  }
}

/// A program that uses everything that writes files. Each of its rounds is a fault and a sound
/// step.
class host {
public:
  fixture::captured_log log;
  tv::pipeline<tv::backend::raw,
               tv::on<tv::detect::non_finite, tv::act::save_tensor, tv::act::save_incident>,
               tv::collect::trace, tv::collect::dump>
      debug;

  explicit host(const fixture::scratch_directory& folder, std::uint64_t trace_bytes = 1U << 30U)
      : debug(log.sink(), tv::limits{.max_actions_per_minute = 9999},
              tv::collect::trace{.path = folder / "run.jsonl", .max_bytes = trace_bytes},
              tv::act::save_tensor{folder / "saved"}, tv::act::save_incident{folder / "incidents"},
              tv::collect::dump{folder / "dump"}),
        folder_(folder) {
    faulty_[5] = std::numeric_limits<float>::infinity();
  }

  void run(unsigned rounds) {
    for (unsigned round = 0; round < rounds; ++round, ++rounds_) {
      CHECK(debug.activation("x", faulty_).alarm);
      debug.end_step();
      debug.end_step();
    }
    debug.get<tv::collect::trace>().flush();
    CHECK(!debug.status().stop); // this call logs what the trace has to say
  }

  /// Each file is counted as saved and is whole, or is counted as failed and has left nothing.
  void check_files() {
    const auto& tensors = debug.get<tv::act::save_tensor>();
    const auto& bundles = debug.get<tv::act::save_incident>();
    const auto& dump = debug.get<tv::collect::dump>();
    CHECK(debug.snapshot().findings.size() == rounds_);
    CHECK(tensors.saved() + tensors.failed() == rounds_);
    CHECK(bundles.saved() + bundles.failed() == rounds_);
    CHECK(dump.saved() + dump.lost() == rounds_);

    CHECK(entries_in("saved").size() == tensors.saved());
    CHECK(entries_in("incidents").size() == bundles.saved());
    for (const std::string& name : folder_.files()) {
      CAPTURE(name);
      const bool whole =
          !name.ends_with(".npy") ||
          fixture::contents_of(folder_ / name) == fixture::npy_file("<f4", "(3000, )", faulty_);
      CHECK(whole);
    }
    for (const std::string& bundle : entries_in("incidents")) {
      check_bundle("incidents/" + bundle + "/");
    }
    check_dump(dump.saved());
  }

  /// The lines that were read and those that are counted as lost make up the run.
  void check_trace() {
    const std::uint64_t lost = debug.get<tv::collect::trace>().lines_lost();
    const stress::trace_census read(folder_ / "run.jsonl");
    CHECK(read.error == stress::no_error);
    CHECK(read.warnings == 0);
    CHECK(read.tensors + read.steps.size() + lost >= 3 * rounds_);
    CHECK(read.tensors + read.steps.size() + lost <= 6 * rounds_); // with findings and contexts
  }

  [[nodiscard]] std::vector<std::size_t> complaints() const {
    return {log.count("The trace "), log.count("Could not save \"x\""),
            log.count("Could not save the incident"), log.count("The dump ends")};
  }

private:
  [[nodiscard]] std::set<std::string> entries_in(const std::string& name) const {
    std::set<std::string> names;
    std::error_code absent;
    for (const auto& entry : fs::directory_iterator(folder_ / name, absent)) {
      names.insert(entry.path().filename().string());
    }
    return names;
  }

  void check_bundle(const std::string& bundle) const {
    CAPTURE(bundle);
    const auto description =
        nlohmann::json::parse(fixture::contents_of(folder_ / (bundle + "incident.json")));
    CHECK(description.at("output").contains("file") ==
          fs::exists(folder_ / (bundle + "output.npy")));
    CHECK(fs::file_size(folder_ / (bundle + "reproduce.py")) ==
          tv::detail::reproduce_script.size());
  }

  void check_dump(std::uint64_t saved) const {
    std::set<std::string> listed = {"index.jsonl"};
    std::istringstream index(fixture::contents_of(folder_ / "dump/index.jsonl"));
    for (std::string line; std::getline(index, line);) {
      listed.insert(nlohmann::json::parse(line).value("file", "index.jsonl"));
    }
    CHECK(listed.size() == saved + 1);
    std::set<std::string> present = entries_in("dump");
    present.insert("index.jsonl");
    CHECK(present == listed);
  }

  const fixture::scratch_directory& folder_;
  std::vector<float> faulty_ = std::vector<float>(3000, 1.5F);
  std::uint64_t rounds_ = 0;
};

const std::vector<std::size_t> once_each = {1, 1, 1, 1};

} // namespace

TEST_CASE("the host goes on wherever the disk fills, and files are whole", "[disk]") {
  // One page more each time, so that each write in turn is the first to fail.
  for (int kilobytes = 4; kilobytes <= 200; kilobytes += 4) {
    CAPTURE(kilobytes);
    const fixture::scratch_directory folder;
    const small_disk disk(folder / "", "size=" + std::to_string(kilobytes) + "k");
    host program(folder);
    program.run(30);
    program.check_files();
    program.check_trace();
    CHECK(program.complaints() == once_each);
    CHECK(program.debug.get<tv::collect::trace>().lines_lost() != 0);

    const std::uint64_t tensors = program.debug.get<tv::act::save_tensor>().saved();
    const std::uint64_t bundles = program.debug.get<tv::act::save_incident>().saved();
    disk.resize("size=4m");
    program.run(2);
    program.check_files();
    program.check_trace();
    CHECK(program.complaints() == once_each);
    CHECK(program.debug.get<tv::act::save_tensor>().saved() == tensors + 2);
    CHECK(program.debug.get<tv::act::save_incident>().saved() == bundles + 2);
    const stress::trace_census read(folder / "run.jsonl");
    CHECK(read.gaps != 0);
    CHECK(read.steps.back() == 63);
    CHECK(read.faults.size() == 32);
  }
}

TEST_CASE("the host goes on when the disk has room for no more files", "[disk]") {
  for (int files = 2; files <= 20; ++files) {
    CAPTURE(files);
    const fixture::scratch_directory folder;
    const small_disk disk(folder / "", "nr_inodes=" + std::to_string(files));
    host program(folder, 100'000); // so that the trace needs new files too
    program.run(30);
    program.check_files();
    program.check_trace();
    CHECK(program.complaints() == once_each);
  }
}

TEST_CASE("the host goes on in a folder that is read-only, or becomes so", "[read-only]") {
  const ordinary_user user;
  for (const unsigned sound_rounds : {0U, 3U}) {
    CAPTURE(sound_rounds);
    const fixture::scratch_directory folder;
    set_writable(folder, sound_rounds != 0);
    host program(folder, 100'000);
    program.run(sound_rounds);
    set_writable(folder, false);
    program.run(30);
    program.check_files();
    CHECK(program.complaints() == once_each);
    CHECK(program.log.count("Permission denied") == 4);
    CHECK(program.debug.get<tv::act::save_tensor>().failed() == 30);
    CHECK(program.debug.get<tv::act::save_incident>().failed() == 30);
    CHECK(program.debug.get<tv::collect::dump>().lost() == 30);

    set_writable(folder, true);
    program.run(1);
    program.check_files();
    program.check_trace();
    CHECK(program.debug.get<tv::act::save_tensor>().failed() == 30);
    CHECK(stress::trace_census(folder / "run.jsonl").steps.back() == 2 * sound_rounds + 61);
  }
}
