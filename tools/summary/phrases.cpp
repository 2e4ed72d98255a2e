#include "summary/phrases.hpp"

#include <tensorvigil/core/grown_to.hpp>
#include <tensorvigil/os/text_width.hpp>

#include "console.hpp"

namespace tensorvigil::tool::phrases {
namespace {

constexpr std::size_t max_characters = 48;

bool begins_character(char byte) {
  return (static_cast<unsigned char>(byte) & 0xc0U) != 0x80U;
}

/// A long name loses its beginning, since layers differ at the end.
std::string fitted(const std::string& given) {
  std::string cell = printable(given);
  if (static_cast<std::size_t>(std::ranges::count_if(cell, begins_character)) <= max_characters) {
    return cell;
  }
  std::size_t start = cell.size();
  for (std::size_t kept = 3; kept < max_characters;) {
    kept += begins_character(cell[--start]) ? 1U : 0U;
  }
  return cell.replace(0, start, "...");
}

} // namespace

std::string line(std::initializer_list<fragment> parts) {
  return printable(text(parts)) + '\n';
}

std::string heading(std::string_view title) {
  return '\n' + styled(style::bold, printable(title)) + '\n';
}

std::string counted(std::uint64_t count, std::string_view noun) {
  const char* const plural = noun.ends_with('o') ? "es" : "s";
  return text({count, " ", noun, count == 1 ? "" : plural});
}

std::string in_quotes(const std::string& name) {
  return text({quoted{name}});
}

std::string origin(const std::optional<std::string>& scope, std::uint32_t run, bool joint,
                   const assessment& verdict) {
  const std::string request = scope ? " of request " + in_quotes(*scope) : "";
  const std::string file =
      run < verdict.run_files.size() ? ", " + in_quotes(verdict.run_files[run]) : "";
  if (const std::optional<std::uint32_t> rank = verdict.rank_of(run)) {
    return text({request, joint ? "" : text({" on rank ", *rank}), verdict.jobs > 1 ? file : ""});
  }
  return text(
      {request, verdict.runs > 1 ? text({" in start ", run + 1, " of ", verdict.runs, file}) : ""});
}

std::string table(std::string_view indent, const std::vector<std::vector<std::string>>& rows) {
  std::vector<std::size_t> widths;
  for (const auto& row : rows) {
    for (std::size_t column = 0; column < row.size(); ++column) {
      std::size_t& width = detail::grown_to(widths, column);
      width = std::max(width, detail::width_of(fitted(row[column])));
    }
  }
  std::string out;
  for (const auto& row : rows) {
    std::string cells(indent);
    for (std::size_t column = 0; column + 1 < row.size(); ++column) {
      const std::string cell = fitted(row[column]);
      cells.append(cell).append(widths[column] - detail::width_of(cell) + 2, ' ');
    }
    out += line({cells, row.empty() ? "" : row.back()});
  }
  return out;
}

} // namespace tensorvigil::tool::phrases
