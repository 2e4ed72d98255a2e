#include "export/timeline.hpp"

#include <cstddef>

#include "export/json_values.hpp"

namespace tensorvigil::tool::exporting {
namespace {

using detail::text;

constexpr std::size_t max_threads_per_track = 32;
/// A viewer takes the thread whose id is a process's for its main one.
constexpr std::uint64_t first_thread_id = 1'000'000;

std::string microseconds(std::uint64_t nanoseconds) {
  return text({nanoseconds / 1000, ".", std::to_string(1000 + nanoseconds % 1000).substr(1)});
}

} // namespace

timeline::timeline(const export_options& options)
    : file_(options.output, options.traces.paths), last_id_(first_thread_id) {
  file_.write(R"({"displayTimeUnit":"ns","traceEvents":[)");
}

void timeline::slice(const track& where, interval when, std::string_view name,
                     std::string_view args) {
  std::vector<thread>& threads = tracks_[where];
  for (std::size_t i = 0; i < max_threads_per_track; ++i) {
    if (i == threads.size()) {
      add_thread(where, threads);
    }
    if (threads[i].slices.take(when)) {
      write('X', where.run, name,
            {R"("tid":)", threads[i].id, R"(,"ts":)", microseconds(when.start), R"(,"dur":)",
             microseconds(when.end - when.start), R"(,"args":{)", args, "}"});
      return;
    }
  }
  // An asynchronous slice may overlap anything, but is shown apart, among those of its name.
  const std::string pair = text({R"("cat":)", json_string(where.name), R"(,"id":")", ++last_id_,
                                 R"(","tid":)", threads[0].id, R"(,"ts":)"});
  write('b', where.run, name, {pair, microseconds(when.start), R"(,"args":{)", args, "}"});
  write('e', where.run, name, {pair, microseconds(when.end)});
}

void timeline::instant(const track& where, std::uint64_t time, std::string_view name,
                       std::string_view args) {
  std::vector<thread>& threads = tracks_[where];
  if (threads.empty()) {
    add_thread(where, threads);
  }
  write('i', where.run, name,
        {R"("tid":)", threads[0].id, R"(,"ts":)", microseconds(time), R"(,"s":"t","args":{)", args,
         "}"});
}

void timeline::counter(std::uint32_t run, std::uint64_t time, std::string_view name, double value) {
  write('C', run, name,
        {R"("ts":)", microseconds(time), R"(,"args":{"value":)", json_number(value), "}"});
}

void timeline::name_run(std::uint32_t run, std::string_view name) {
  write('M', run, "process_name", {R"("args":{"name":)", json_string(name), "}"});
}

void timeline::commit() {
  file_.write("\n]}\n");
  file_.commit();
}

void timeline::add_thread(const track& where, std::vector<thread>& threads) {
  threads.push_back({.id = ++last_id_});
  const std::string name =
      threads.size() == 1 ? where.name : text({where.name, " (", threads.size(), ")"});
  write('M', where.run, "thread_name",
        {R"("tid":)", last_id_, R"(,"args":{"name":)", json_string(name), "}"});
}

void timeline::write(char phase, std::uint32_t run, std::string_view name,
                     std::initializer_list<detail::fragment> members) {
  std::string event =
      text({std::exchange(empty_, false) ? "\n" : ",\n", R"({"ph":")", std::string_view(&phase, 1),
            R"(","name":)", json_string(name), R"(,"pid":)", std::uint64_t{run} + 1, ","});
  detail::append(event, members);
  file_.write(event += '}');
}

} // namespace tensorvigil::tool::exporting
