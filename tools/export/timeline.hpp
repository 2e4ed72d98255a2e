#pragma once

#include <cstdint>
#include <initializer_list>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <tensorvigil/core/text.hpp>

#include "commands.hpp"
#include "export/lane.hpp"
#include "output_file.hpp"

namespace tensorvigil::tool::exporting {

/// A file in the Trace Event Format. A run is a process, and a track is one or more threads. Times
/// are in nanoseconds, names are any bytes, and `args` are the members of a JSON object.
class timeline {
public:
  struct track {
    std::uint32_t run = 0;
    std::string name;

    auto operator<=>(const track&) const = default;
  };

  explicit timeline(const export_options& options);

  /// Slices may overlap in any way, and come in any order.
  void slice(const track& where, interval when, std::string_view name, std::string_view args);
  void instant(const track& where, std::uint64_t time, std::string_view name,
               std::string_view args);
  /// `value` is finite.
  void counter(std::uint32_t run, std::uint64_t time, std::string_view name, double value);
  void name_run(std::uint32_t run, std::string_view name);
  void commit();

private:
  struct thread {
    std::uint64_t id = 0;
    lane slices = {};
  };

  void add_thread(const track& where, std::vector<thread>& threads);
  void write(char phase, std::uint32_t run, std::string_view name,
             std::initializer_list<detail::fragment> members);

  output_file file_;
  std::map<track, std::vector<thread>> tracks_;
  std::uint64_t last_id_ = 0;
  bool empty_ = true;
};

} // namespace tensorvigil::tool::exporting
