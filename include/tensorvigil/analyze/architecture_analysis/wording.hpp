#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include <tensorvigil/analyze/architecture_analysis/result.hpp>
#include <tensorvigil/core/text.hpp>

namespace tensorvigil {

namespace detail::structure {

inline std::string grouped(std::uint64_t count) {
  std::string out = text({count});
  for (std::size_t end = out.size(); end > 3; end -= 3) {
    out.insert(end - 3, ",");
  }
  return out;
}

inline std::string bytes_text(std::optional<std::uint64_t> bytes) {
  return bytes ? grouped(*bytes) + " bytes" : "an unknown number of bytes";
}

inline std::string dtypes_of(const module_size& part) {
  std::string out;
  for (const std::string& type : part.dtypes) {
    append(out, {out.empty() ? "" : "+", type});
  }
  return out;
}

inline std::string repeats_text(const repeated_units& found) {
  return text({"has ", found.copies, " of its ", found.units,
               found.axis == 0 ? " rows" : " columns", " identical to another, such as ",
               found.first, " and ", found.second});
}

inline void add_block_findings(architecture_result& out) {
  for (const repeated_blocks& family : out.blocks) {
    if (family.odd.empty() || !family.odd.front().suspect) {
      continue;
    }
    finding& found = out.findings.emplace_back(
        finding{"odd_block", severity::low, family.odd.front().name, role::parameter});
    found.message = text({"is unlike the ", family.alike, " other blocks of ",
                          quoted{family.pattern}, ": it ", family.odd.front().difference, "."});
    found.advice = "Unless that is meant, look at how this block was built, converted or saved.";
    found.add_evidence("blocks", static_cast<double>(family.count));
  }
}

/// One for all the weights, as one initialiser is the likely cause. The share is that at which
/// `detect::duplicate_units` speaks; a table's unused rows stay below it.
inline void add_symmetry_finding(architecture_result& out) {
  const auto affected = std::ranges::count_if(
      out.symmetry, [](const repeated_units& each) { return each.share() > 0.25; });
  if (affected == 0) {
    return;
  }
  const repeated_units& worst = out.symmetry.front();
  finding& found = out.findings.emplace_back(
      finding{"unbroken_symmetry", severity::medium, worst.name, role::parameter});
  found.message = repeats_text(worst) + ".";
  found.message += affected > 1 ? text({" Other weights like it: ", affected - 1, "."}) : "";
  found.advice = "Initialise it at random. Units that are alike in and out stay alike in training.";
  found.add_evidence("copies", static_cast<double>(worst.copies));
  found.add_evidence("units", static_cast<double>(worst.units));
  found.add_evidence("weights", static_cast<double>(affected));
}

inline std::string headline_of(const architecture_result& model) {
  std::string out = model.tensors == 0 ? "No parameter was seen."
                                       : text({"Tensors: ", grouped(model.tensors), "."});
  if (const std::optional<module_size>& all = model.total) {
    out = text({grouped(all->parameters), " parameters in ", bytes_text(all->bytes),
                all->frozen != 0 ? ", of which " + grouped(all->frozen) + " are frozen." : "."});
    if (all->buffer_values != 0) {
      append(out, {" Buffers hold ", grouped(all->buffer_values), " more values in ",
                   bytes_text(all->buffer_bytes), "."});
    }
  }
  return out;
}

/// A sentence for each of the first few items.
template <class Item>
void add_notes(std::vector<std::string>& notes, const std::vector<Item>& items, const char* noun,
               const auto& sentence) {
  constexpr std::size_t most = 4;
  for (std::size_t i = 0; i < std::min(items.size(), most); ++i) {
    notes.push_back(sentence(items[i]));
  }
  if (items.size() > most) {
    notes.push_back(text({"More ", noun, ": ", items.size() - most, "."}));
  }
}

inline std::vector<std::string> notes_of(const architecture_result& model) {
  std::vector<std::string> out;
  if (model.depth && model.width && model.max_width) {
    out.push_back(text({"Layers with a weight matrix or kernel: ", *model.depth,
                        ". Their commonest width is ", *model.width, ", and the largest ",
                        *model.max_width, "."}));
  }
  if (const std::optional<receptive_field> field = model.field()) {
    out.push_back(text({"The receptive field is ", field->size, " with a stride of ", field->jump,
                        ", at window ", field->depth,
                        field->layer.empty() ? "." : text({", ", quoted{field->layer}, "."})}));
  }
  add_notes(out, model.ties, "ties", [](const tied_weight& tie) {
    return text({quoted{tie.name}, tie.by_storage ? " shares the storage" : " has the values",
                 " of ", quoted{tie.same_as}, ", so its ", grouped(tie.count), " count once."});
  });
  add_notes(out, model.blocks, "repeated blocks", [](const repeated_blocks& family) {
    std::string words =
        text({quoted{family.pattern}, ": ", family.alike, " of ", family.count,
              " blocks are alike, with ", grouped(family.parameters_each), " parameters each."});
    for (std::size_t i = 0; i < std::min<std::size_t>(family.odd.size(), 2); ++i) {
      append(words, {" ", quoted{family.odd[i].name}, " ", family.odd[i].difference, "."});
    }
    return words;
  });
  add_notes(out, model.symmetry, "weights with identical units", [](const repeated_units& each) {
    return text({quoted{each.name}, " ", repeats_text(each), "."});
  });
  out.insert(out.end(), model.notes.begin(), model.notes.end());
  return out;
}

} // namespace detail::structure

inline analysis architecture_result::to_analysis() const {
  namespace structure = detail::structure;
  analysis out{"architecture", structure::headline_of(*this), structure::notes_of(*this)};
  out.columns = {"module", "parameters", "bytes", "dtypes", "buffer_values", "buffer_bytes"};
  out.findings = findings;
  std::vector<module_size> outermost_first = modules;
  std::ranges::sort(outermost_first, [](const module_size& a, const module_size& b) {
    return std::tie(a.level, b.parameters, a.name) < std::tie(b.level, a.parameters, b.name);
  });
  const auto cell = [](std::optional<std::uint64_t> count) {
    return count ? analysis::cell(static_cast<double>(*count)) : analysis::cell();
  };
  out.rows.reserve(modules.size());
  for (const module_size& each : outermost_first) {
    out.rows.push_back({each.name, cell(each.parameters), cell(each.bytes),
                        structure::dtypes_of(each), cell(each.buffer_values),
                        cell(each.buffer_bytes)});
  }
  return out;
}

} // namespace tensorvigil
