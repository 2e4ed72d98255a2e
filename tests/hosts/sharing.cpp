// One pipeline, shared in the ways that real programs share one. Each mode writes in FOLDER.
//
//   sharing FOLDER flags          with files that were built with other flags
//   sharing FOLDER narrow_flags   the same, but the file for a wider CPU is not called
//   sharing FOLDER library PATH   with a shared library, which may have been linked as well
//   sharing FOLDER fork           with child processes

#include <atomic>
#include <cstdio>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

#include <dlfcn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <tensorvigil/io/trace_reader.hpp>

#include "hosts/checklist.hpp"
#include "hosts/engine.hpp"
#include "hosts/library.hpp"
#include "support/poison.hpp"

namespace tv = tensorvigil;

namespace {

using fixture::clean;
using hosts::checklist;
using hosts::debugger;

/// For each run of a trace, its events in words.
struct transcript : tv::trace_listener {
  std::vector<std::string> runs;
  std::string problems;

  explicit transcript(const std::string& path) {
    if (const auto failed = tv::read_trace(path, *this)) {
      problems += failed->message();
    }
  }

  void on_run(const tv::trace_header& /*header*/) override {
    runs.emplace_back();
  }
  void on_warning(const tv::failure& what) override {
    problems += what.message();
  }
  void on_fact(const tv::fact_event& event) override {
    runs.back().append(event.key).append("=").append(event.value).append(";");
  }
  void on_tensor(const tv::tensor_event& event) override {
    runs.back().append(event.site.name).append(event.faulty() ? "!;" : ";");
  }
  void on_op(const tv::op_event& event) override {
    runs.back().append(event.op.type).append("(");
    for (const std::string_view input : event.op.inputs) {
      runs.back().append(input).append(",");
    }
    runs.back().append(");");
  }
  void on_activity(const tv::activity_event& event) override {
    runs.back().append(event.activity.name).append("@").append(event.activity.device).append(";");
  }
  void on_finding(const tv::finding& found) override {
    runs.back().append("found ").append(found.site).append(";");
  }

  [[nodiscard]] std::string text() const {
    std::string all = problems;
    for (const std::string& run : runs) {
      all.append("[").append(run).append("]");
    }
    return all;
  }
};

/// The site of the finding that a call throws, if it does.
std::string blamed_by(const auto& call) {
  try {
    call();
  } catch (const tv::finding_error& error) {
    return error.found().site;
  }
  return "";
}

void share_with_engine(checklist& check, const std::string& path,
                       decltype(hosts::plain_step)* step) {
  {
    const debugger debug{tv::collect::trace{path}, hosts::no_log()};
    check.holds("a sound step raises no alarm", !step(debug, clean.data(), 1).alarm);
  }
  check.same("the trace", transcript(path).text(),
             "[model=tiny;layers=1;dropout=0.25;fc.weight@;x@cuda:0;"
             "a linear layer with a long name(x,fc.weight,);relu();fc;fc.weight;fc.weight;]");

  using enum fixture::poison;
  for (const fixture::poison value : {nan, positive_infinity, negative_infinity}) {
    const debugger debug{tv::collect::trace{path}, hosts::no_log()};
    const auto first = debug.scope("first");
    const auto second = debug.scope("second");
    check.same("a bad tensor", blamed_by([&] { step(first, fixture::poisoned(value).data(), 1); }),
               "fc");
    check.same("a bad loss",
               blamed_by([&] { step(second, clean.data(), fixture::as_double(value)); }), "loss");
  }
}

std::string sites_of(const debugger& debug) {
  std::string all;
  for (const tv::site_record& site : debug.snapshot().sites) {
    all.append(site.name).append(" ").append(std::to_string(site.probes)).append(";");
  }
  return all;
}

void share_with_library(checklist& check, const std::string& folder, const char* file) {
  void* const handle = ::dlopen(file, RTLD_NOW | RTLD_LOCAL);
  if (handle == nullptr) {
    check.same("dlopen", ::dlerror(), "");
    return;
  }
  const hosts::library& library =
      *reinterpret_cast<decltype(open_library)*>(::dlsym(handle, "open_library"))();

  for (const tv::simd::level which : {tv::simd::level::scalar, tv::simd::best_level()}) {
    check.holds("a level can be forced", tv::simd::force_level(which));
    check.same("the library's level", name_of(library.active_level()), name_of(which));
  }

  const std::string paths[] = {folder + "/program.jsonl", folder + "/library.jsonl"};
  std::unique_ptr<debugger> pipelines[] = {
      std::make_unique<debugger>(tv::collect::trace{paths[0]}, hosts::no_log()),
      std::unique_ptr<debugger>(library.make(paths[1].c_str()))};
  for (const auto& debug : pipelines) {
    debug->activation("shared", clean);
    library.step(*debug, *debug, clean.data());
    check.same("the library's exception",
               blamed_by([&] { library.step(*debug, *debug, fixture::poisoned().data()); }),
               "inner");
  }
  // The first pipeline outlives the library, so it must have kept nothing that lay there.
  check.same("the sites of the library's pipeline", sites_of(*pipelines[1]), "shared 3;inner 2;");
  pipelines[1].reset();
  ::dlclose(handle);
  pipelines[0]->end_step();
  check.same("the sites", sites_of(*pipelines[0]), "shared 3;inner 2;");
  check.same("the findings", hosts::findings_of(pipelines[0]->snapshot()), "non_finite inner 0;");
  pipelines[0].reset();
  for (const std::string& path : paths) {
    check.same("the trace", transcript(path).text(),
               "[shared;shared;from=the library;inner;shared;from=the library;inner!;"
               "found inner;]");
  }
}

/// Finds a fault, ends the pipeline and exits. An alarm ends a child that waits for a lock.
[[noreturn]] void be_child(std::optional<debugger>& debug) {
  ::alarm(20);
  const auto request = debug->scope("child");
  const bool found =
      blamed_by([&] { request.activation("child", fixture::poisoned()); }) == "child";
  debug->get<tv::collect::trace>().flush();
  ::_exit(found ? 0 : 1);
}

bool ends_well(::pid_t child) {
  int status = -1;
  return ::waitpid(child, &status, 0) == child && status == 0;
}

void fork_between_steps(checklist& check, const std::string& path) {
  std::optional<debugger> debug(std::in_place, tv::collect::trace{path}, hosts::no_log());
  [[maybe_unused]] const auto nothing_to_pause = tv::pipeline<tv::backend::raw>().pause();
  debug->activation("before", clean); // still in the buffer when it is copied
  debug->end_step();
  const ::pid_t idle = ::fork();
  if (idle == 0) {
    debug.reset();
    ::_exit(0);
  }
  const ::pid_t busy = ::fork();
  if (busy == 0) {
    be_child(debug);
  }
  check.holds("a child that only ends the pipeline", ends_well(idle));
  check.holds("a child finds its fault", ends_well(busy));
  debug->activation("after", clean);
  check.same("the parent's findings", hosts::findings_of(debug->snapshot()), "");
  debug.reset();
  check.same("the trace", transcript(path).text(), "[before;after;][child!;found child;]");
}

/// A child's step before its first write is in the trace, or else counted as lost.
void fork_after(checklist& check, const std::string& path, bool a_fact) {
  std::optional<debugger> debug(std::in_place, tv::collect::trace{path}, hosts::no_log());
  if (a_fact) {
    debug->run_info("model", "m");
  } else {
    debug->activation("open", clean);
  }
  const ::pid_t child = ::fork();
  if (child == 0) {
    for (const char* const name : {"first", "second"}) {
      debug->activation(name, clean);
      debug->end_step();
    }
    const bool lost = debug->get<tv::collect::trace>().lines_lost() != 0;
    debug.reset();
    ::_exit(lost == a_fact ? 1 : 0);
  }
  check.holds("a child counts what it loses, and only that", ends_well(child));
  debug.reset();
  check.same("the child's run", transcript(path).runs.back(),
             a_fact ? "model=m;first;second;" : "second;");
}

std::size_t count_in(std::string_view text, std::string_view part) {
  std::size_t count = 0;
  for (auto at = text.find(part); at != std::string_view::npos; at = text.find(part, at + 1)) {
    ++count;
  }
  return count;
}

void fork_beside_a_thread(checklist& check, const std::string& path) {
  constexpr std::size_t children = 50;
  std::optional<debugger> debug(std::in_place, tv::collect::trace{path}, hosts::no_log());
  std::atomic<std::size_t> probes = 0;
  std::atomic<bool> done = false;
  std::thread prober([&] {
    for (; !done; ++probes) {
      debug->activation("thread", clean);
      debug->end_step();
    }
  });
  for (std::size_t forks = 0; forks < children && (forks == 0 || check.passed()); ++forks) {
    for (const std::size_t seen = probes; probes == seen;) {
      std::this_thread::yield();
    }
    const ::pid_t child = [&] {
      const auto paused = debug->pause();
      return ::fork();
    }();
    if (child == 0) {
      be_child(debug);
    }
    check.holds("a child finds its fault", ends_well(child));
  }
  done = true;
  prober.join();
  debug.reset();

  const transcript trace(path);
  check.same("the trace's problems", trace.problems, "");
  check.same("the runs", std::to_string(trace.runs.size()), std::to_string(1 + children));
  check.same("the thread's probes, in all runs", std::to_string(count_in(trace.text(), "thread;")),
             std::to_string(probes));
  check.same("the children's findings", std::to_string(count_in(trace.text(), "found child;")),
             std::to_string(children));
}

} // namespace

int main(int argc, char** argv) {
  const std::string_view mode = argc > 2 ? argv[2] : "";
  const std::string folder = argc > 2 ? argv[1] : "";
  checklist check;
  if (mode == "flags" || mode == "narrow_flags") {
    share_with_engine(check, folder + "/plain.jsonl", hosts::plain_step);
    share_with_engine(check, folder + "/fast.jsonl", hosts::fast_step);
    if (mode == "flags") {
      share_with_engine(check, folder + "/wide.jsonl", hosts::wide_step);
    }
  } else if (mode == "library" && argc == 4) {
    share_with_library(check, folder, argv[3]);
  } else if (mode == "fork") {
    fork_between_steps(check, folder + "/steps.jsonl");
    fork_after(check, folder + "/fact.jsonl", true);
    fork_after(check, folder + "/probe.jsonl", false);
    fork_beside_a_thread(check, folder + "/thread.jsonl");
  } else {
    std::fputs("Usage: sharing FOLDER flags|narrow_flags|fork|library [PATH]\n", stderr);
    return 2;
  }
  return check.conclude();
}
