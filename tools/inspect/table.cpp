#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <optional>
#include <string>
#include <vector>

#include <tensorvigil/core/text.hpp>
#include <tensorvigil/os/text_width.hpp>

#include "console.hpp"
#include "inspect/inspection.hpp"

namespace tensorvigil::tool {
namespace {

using detail::text;
using detail::width_of;

using cells = std::array<std::string, 9>;
using widths = std::array<std::size_t, 9>;
constexpr std::size_t text_columns = 3;   // the others are numbers, and flush right
constexpr std::size_t widest_column = 72; // a longer name pushes its own row aside, and no other

std::string figure_text(std::optional<double> value) {
  return value ? text({*value}) : "-";
}

std::string counted(std::uint64_t count, const char* noun) {
  return text({count, " ", noun, count == 1 ? "" : "s"});
}

cells cells_of(const inspected_tensor& tensor) {
  const stored_tensor& stored = *tensor.stored;
  return {
      printable(stored.name),     std::string(stored.type_name()), detail::bracketed(stored.shape),
      figure_text(tensor.min),    figure_text(tensor.max),         figure_text(tensor.mean),
      figure_text(tensor.stddev), figure_text(tensor.l2_norm),     text({tensor.zero_count})};
}

std::string aligned(const cells& row, const widths& columns) {
  std::string line;
  for (std::size_t column = 0; column < row.size(); ++column) {
    const std::string& cell = row[column];
    const std::string gap(columns[column] - std::min(columns[column], width_of(cell)), ' ');
    detail::append(line,
                   {column == 0 ? "" : "  ", column < text_columns ? cell + gap : gap + cell});
  }
  return line;
}

std::string flags_of(const inspected_tensor& tensor) {
  std::string out;
  if (tensor.first_non_finite) {
    std::string words = tensor.nan_count != 0 ? text({tensor.nan_count, " NaN, "}) : "";
    words += tensor.inf_count != 0 ? text({tensor.inf_count, " Inf, "}) : "";
    out += "  " +
           styled(style::red, words + "first at " + detail::bracketed(*tensor.first_non_finite));
  }
  if (tensor.in_f16 != f16_fit::fits) {
    const bool overflows = tensor.in_f16 == f16_fit::overflows;
    out += "  " + styled(style::yellow, overflows ? "overflows f16" : "all zero in f16");
  }
  return out;
}

/// The file that a tensor is in, or the folder if the tensor is named after its file.
std::string origin_of(const stored_tensor& tensor) {
  const std::string file_name = tensor.name + ".npy";
  if (!tensor.file.ends_with(file_name)) {
    return tensor.file;
  }
  const std::string folder = tensor.file.substr(0, tensor.file.size() - file_name.size());
  return folder.empty() ? "./" : folder;
}

std::string rows_of(const std::vector<inspected_tensor>& tensors) {
  std::vector<cells> rows = {
      {"name", "dtype", "shape", "min", "max", "mean", "stddev", "l2 norm", "zeros"}};
  bool one_origin = true;
  for (const inspected_tensor& tensor : tensors) {
    rows.push_back(cells_of(tensor));
    one_origin = one_origin && origin_of(*tensor.stored) == origin_of(*tensors.front().stored);
  }
  widths columns = {};
  for (const cells& row : rows) {
    for (std::size_t column = 0; column < row.size(); ++column) {
      const std::size_t width = width_of(row[column]);
      columns[column] = std::max(columns[column], width <= widest_column ? width : 0);
    }
  }

  std::string out = styled(style::bold, aligned(rows.front(), columns)) + "\n";
  std::string origin;
  for (std::size_t index = 0; index < tensors.size(); ++index) {
    if (!one_origin && origin != origin_of(*tensors[index].stored)) {
      origin = origin_of(*tensors[index].stored);
      detail::append(out, {styled(style::faint, printable(origin) + ":"), "\n"});
    }
    detail::append(out, {aligned(rows[index + 1], columns), flags_of(tensors[index]), "\n"});
  }
  return out;
}

std::string totals_of(const inspection& result) {
  std::uint64_t values = 0;
  std::uint64_t non_finite = 0;
  std::uint64_t beyond_f16 = 0;
  for (const inspected_tensor& tensor : result.tensors) {
    values += tensor.stored->count;
    non_finite += tensor.first_non_finite ? 1U : 0U;
    beyond_f16 += tensor.in_f16 != f16_fit::fits ? 1U : 0U;
  }
  std::string findings;
  const auto mention = [&](std::uint64_t count, style look, const char* words) {
    if (count != 0) {
      detail::append(findings, {findings.empty() ? "" : ", ", styled(look, text({count, words}))});
    }
  };
  mention(non_finite, style::red, " with non-finite values");
  mention(beyond_f16, style::yellow, " outside the range of f16");
  mention(result.skipped.size(), style::yellow, " more not measured");
  mention(result.failures.size(), style::red, result.failures.size() == 1 ? " error" : " errors");
  return text({counted(result.tensors.size(), "tensor"), ", ", counted(values, "value"), ": ",
               findings.empty() ? styled(style::green, "all finite") : findings, ".\n"});
}

} // namespace

std::string as_table(const inspection& result) {
  if (result.tensors.empty() && result.skipped.empty() && !result.failures.empty()) {
    return {};
  }
  std::string out = result.tensors.empty() ? "" : rows_of(result.tensors);
  for (const stored_tensor* const tensor : result.skipped) {
    const std::string words =
        text({"Skipped ", detail::quoted{tensor->name}, " in ", detail::quoted{tensor->file}, " (",
              tensor->foreign.name, " ", detail::bracketed(tensor->shape),
              "): ", tensor->foreign.reason});
    detail::append(out, {styled(style::yellow, printable(words)), "\n"});
  }
  return text({out, out.empty() ? "" : "\n", totals_of(result)});
}

} // namespace tensorvigil::tool
