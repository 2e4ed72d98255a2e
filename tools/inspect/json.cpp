#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <nlohmann/json.hpp>

#include <tensorvigil/core/float_format.hpp>
#include <tensorvigil/core/text.hpp>
#include <tensorvigil/io/escape.hpp>

#include "inspect/inspection.hpp"

namespace tensorvigil::tool {
namespace {

using json = nlohmann::ordered_json;

std::string as_utf8(std::string_view bytes) {
  return detail::escaped(bytes, detail::controls::keep);
}

json figure(std::optional<double> value) {
  if (!value) {
    return nullptr;
  }
  // Finite doubles may have a norm that is too large for one.
  return is_finite(*value) ? json(*value) : json("Infinity");
}

json entry(const inspected_tensor& tensor) {
  json flags = json::array();
  if (tensor.first_non_finite) {
    flags.push_back("non_finite");
  }
  if (tensor.in_f16 != f16_fit::fits) {
    flags.push_back(tensor.in_f16 == f16_fit::overflows ? "f16_overflow" : "f16_underflow");
  }
  const stored_tensor& stored = *tensor.stored;
  return {{"name", as_utf8(stored.name)},
          {"shape", stored.shape},
          {"dtype", stored.type_name()},
          {"count", stored.count},
          {"nan_count", tensor.nan_count},
          {"inf_count", tensor.inf_count},
          {"zero_count", tensor.zero_count},
          {"l2_norm", figure(tensor.l2_norm)},
          {"min", figure(tensor.min)},
          {"max", figure(tensor.max)},
          {"mean", figure(tensor.mean)},
          {"stddev", figure(tensor.stddev)},
          {"file", as_utf8(stored.file)},
          {"first_non_finite", tensor.first_non_finite ? json(*tensor.first_non_finite) : json()},
          {"flags", flags}};
}

json entry(const stored_tensor* skipped) {
  return {{"name", as_utf8(skipped->name)},
          {"shape", skipped->shape},
          {"dtype", as_utf8(skipped->foreign.name)},
          {"file", as_utf8(skipped->file)},
          {"reason", skipped->foreign.reason}};
}

json entry(const failure& cause) {
  return {{"file", as_utf8(cause.file)},
          {"place", as_utf8(cause.place)},
          {"reason", as_utf8(cause.reason)}};
}

/// One item a line, for grep, and in ASCII, which cannot drive a terminal.
template <class Item>
std::string list(const std::vector<Item>& items) {
  std::string out = "[";
  for (const Item& item : items) {
    detail::append(out, {out.size() == 1 ? "\n" : ",\n", entry(item).dump(-1, ' ', true)});
  }
  return out + (items.empty() ? "]" : "\n]");
}

} // namespace

std::string as_json(const inspection& result) {
  return detail::text({R"({"schema":"tensorvigil/inspect/1","statistics_only":)",
                       result.statistics_only ? "true" : "false", R"(,"tensors":)",
                       list(result.tensors), R"(,"skipped":)", list(result.skipped),
                       R"(,"errors":)", list(result.failures), "}\n"});
}

} // namespace tensorvigil::tool
