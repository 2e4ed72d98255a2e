#pragma once

#include <deque>
#include <string>

#include <tensorvigil/collect/flow/frame.hpp>
#include <tensorvigil/report/file.hpp>
#include <tensorvigil/report/json_writer.hpp>

namespace tensorvigil::report {

/// An array of the frames.
inline std::string to_json(const std::deque<gradient_frame>& frames) {
  return detail::reporting::json_writer::write(frames).dump(2) + '\n';
}

inline std::string to_json(const gradient_flow_summary& summary) {
  return detail::reporting::json_writer::write(summary).dump(2) + '\n';
}

} // namespace tensorvigil::report
