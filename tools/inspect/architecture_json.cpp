#include <concepts>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include <nlohmann/json.hpp>

#include <tensorvigil/io/escape.hpp>

#include "inspect/architecture.hpp"

namespace tensorvigil::tool {
namespace {

struct architecture_json {
  using json = nlohmann::ordered_json;

  static json of(const std::string& bytes) {
    return detail::escaped(bytes, detail::controls::keep);
  }

  static json of(std::integral auto count) {
    return count;
  }

  static json of(const axes& values) {
    return std::vector<std::int64_t>(values.begin(), values.end());
  }

  template <class Item>
  static json of(const std::optional<Item>& item) {
    return item ? of(*item) : json(nullptr);
  }

  template <class Item>
  static json of(const std::vector<Item>& items) {
    json out = json::array();
    for (const Item& item : items) {
      out.push_back(of(item));
    }
    return out;
  }

  static json of(const module_size& part) {
    return {{"name", of(part.name)},
            {"parameters", part.parameters},
            {"bytes", of(part.bytes)},
            {"dtypes", of(std::vector(part.dtypes.begin(), part.dtypes.end()))},
            {"buffer_values", part.buffer_values},
            {"buffer_bytes", of(part.buffer_bytes)}};
  }

  static json of(const tied_weight& tie) {
    return {{"name", of(tie.name)}, {"same_as", of(tie.same_as)}, {"count", tie.count}};
  }

  static json of(const odd_block& odd) {
    return {{"name", of(odd.name)}, {"difference", of(odd.difference)}};
  }

  static json of(const repeated_blocks& family) {
    return {{"pattern", of(family.pattern)},
            {"count", family.count},
            {"alike", family.alike},
            {"parameters_each", family.parameters_each},
            {"odd", of(family.odd)}};
  }

  static json of(const receptive_field& field) {
    return {{"size", of(field.size)}, {"jump", of(field.jump)}, {"depth", field.depth}};
  }

  static json of(const repeated_units& found) {
    return {{"name", of(found.name)},
            {"axis", found.axis},
            {"units", found.units},
            {"copies", found.copies},
            {"pair", {found.first, found.second}}};
  }

  static json of(const finding& found) {
    return {{"kind", found.kind},
            {"severity", name_of(found.severity)},
            {"site", of(found.site)},
            {"message", of(found.message)},
            {"advice", found.advice}};
  }

  static json of(const architecture_result& model) {
    return {{"schema", "tensorvigil/architecture/1"},
            {"tensors", model.tensors},
            {"total", of(model.total)},
            {"depth", of(model.depth)},
            {"width", of(model.width)},
            {"max_width", of(model.max_width)},
            {"receptive_field", of(model.field())},
            {"ties", of(model.ties)},
            {"blocks", of(model.blocks)},
            {"symmetry", of(model.symmetry)},
            {"findings", of(model.findings)},
            {"notes", of(model.notes)},
            {"buffers", of(model.buffers)},
            {"modules", of(model.modules)}};
  }
};

} // namespace

std::string as_json(const architecture_result& model) {
  return architecture_json::of(model).dump(1, ' ', true) + "\n";
}

} // namespace tensorvigil::tool
