#pragma once

#include <algorithm>
#include <charconv>
#include <cstddef>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include <tensorvigil/core/analysis.hpp>
#include <tensorvigil/core/privacy.hpp>
#include <tensorvigil/core/text.hpp>

// An analysis is made with no pipeline at hand, so any of its figures may be a tensor's value.
// These give it as `limits::statistics_only` may show it.
namespace tensorvigil::detail {

inline void blur(double& figure) noexcept {
  figure = is_finite(figure) ? blurred(figure, 4).value_or(0) : figure;
}

/// The length of the quoted name, the index in brackets, the word or the mark that begins a text.
inline std::size_t token_length(std::string_view rest) noexcept {
  std::size_t end = 1;
  if (rest.front() == '"') {
    while (end < rest.size() && rest[end] != '"') {
      end += rest[end] == '\\' ? 2U : 1U;
    }
    return std::min(end + 1, rest.size());
  }
  end = rest.find_first_not_of("0123456789, ", 1);
  if (rest.front() == '[' && end < rest.size() && rest[end] == ']') {
    return end + 1;
  }
  const std::string_view word = rest.substr(0, rest.find_first_of(" \n\t\"[](),;:=%"));
  return std::max<std::size_t>(word.size() - (word.ends_with('.') ? 1 : 0), 1);
}

/// Blurs each word that is a number, but for that of a step, which would then name another.
inline void blur(std::string& sentences) {
  std::string out;
  for (std::string_view rest = sentences; !rest.empty();) {
    const std::string_view token = rest.substr(0, token_length(rest));
    const char* const begin = &token.front();
    const char* const end = begin + token.size();
    double figure = 0;
    const bool numeric = std::from_chars(begin, end, figure).ptr == end && is_finite(figure);
    const bool names_step = (out.ends_with("step ") || out.ends_with("Step ")) &&
                            token.find_first_not_of("0123456789") == std::string_view::npos;
    blur(figure);
    append(out, {numeric && !names_step ? fragment(figure) : fragment(token)});
    rest.remove_prefix(token.size());
  }
  sentences = std::move(out);
}

inline void blur(finding& found) {
  blur(found.message);
  blur(found.advice);
  for (measurement& each : found.evidence) {
    blur(each.value);
  }
}

inline void blur(analysis::cell& cell) {
  if (auto* const figure = std::get_if<double>(&cell)) {
    blur(*figure);
  } else if (auto* const words = std::get_if<std::string>(&cell);
             words != nullptr && words->find(' ') != std::string::npos) { // one word is a name
    blur(*words);
  }
}

template <class Item>
void blur(std::vector<Item>& items) {
  for (Item& each : items) {
    blur(each);
  }
}

inline void blur(analysis& result) {
  blur(result.headline);
  blur(result.notes);
  blur(result.rows);
  blur(result.findings);
}

} // namespace tensorvigil::detail
