#pragma once

#include <algorithm>
#include <cstddef>
#include <iterator>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <tensorvigil/analyze/architecture_analysis/member.hpp>
#include <tensorvigil/io/tensor_file/natural_order.hpp>

namespace tensorvigil::detail::structure {

/// A numbered module's tensors, by the rest of their names.
using block = std::map<std::string_view, const member*>;
using block_family = std::map<std::string_view, block, natural_order>;

/// A number is a part of a name, as in "h.3.", or ends one, as in "layers_3/".
inline std::map<std::string, block_family, natural_order> families_of(std::span<const member> all) {
  std::map<std::string, block_family, natural_order> out;
  for (const member& each : all) {
    const std::string_view name = each.name;
    for (auto end = name.find_first_of(separators, 1); end != std::string_view::npos;
         end = name.find_first_of(separators, end + 1)) {
      const std::size_t digits = name.find_last_not_of("0123456789", end - 1) + 1;
      if (digits != end && (digits == 0 || matches(".|/|_", name.substr(digits - 1, 1)))) {
        out[text({name.substr(0, digits), "*"})][name.substr(0, end)][name.substr(end + 1)] = &each;
      }
    }
  }
  return out;
}

/// A quantizer picks a type for each tensor, so those do not make blocks differ.
inline std::string_view type_to_compare(const member& tensor) noexcept {
  return tensor.quantized ? "quantized" : std::string_view(tensor.type);
}

inline std::string signature_of(const block& tensors) {
  std::string out;
  for (const auto& [name, tensor] : tensors) {
    append(out, {quoted{name}, tensor->shape, type_to_compare(*tensor)});
  }
  return out;
}

/// Of two blocks whose signatures differ.
inline std::string difference_of(const block& odd, const block& usual) {
  std::string first;
  std::size_t count = 0;
  const auto add = [&](std::initializer_list<fragment> parts) {
    first = count++ == 0 ? text(parts) : first;
  };
  for (const auto& [name, tensor] : usual) {
    const auto found = odd.find(name);
    if (found == odd.end()) {
      add({"lacks ", quoted{name}});
    } else if (const member& own = *found->second;
               own.shape != tensor->shape || type_to_compare(own) != type_to_compare(*tensor)) {
      add({"has ", quoted{name}, " as ", own.type, " ", own.shape, ", not ", tensor->type, " ",
           tensor->shape});
    }
  }
  for (const auto& [name, tensor] : odd) {
    if (!usual.contains(name)) {
      add({"also has ", quoted{name}});
    }
  }
  return count > 1 ? text({first, ", and differs in ", count - 1, " more of its tensors"}) : first;
}

inline repeated_blocks compare_blocks(const std::string& pattern, const block_family& family) {
  repeated_blocks out{pattern, family.size()};
  std::map<std::string, std::size_t> votes;
  const block* usual = &family.begin()->second;
  for (const auto& [name, tensors] : family) {
    if (const std::size_t alike = ++votes[signature_of(tensors)]; alike > out.alike) {
      out.alike = alike;
      usual = &tensors;
    }
  }
  bool composite = false; // unlike the single layers of a sequence, which differ all the time
  for (const auto& [name, tensor] : *usual) {
    out.parameters_each += tensor->is_buffer() ? 0 : tensor->count;
    composite = composite || name.find_first_of(separators) != std::string_view::npos;
  }
  const std::string signature = signature_of(*usual);
  for (const auto& [name, tensors] : family) {
    if (signature_of(tensors) != signature) {
      const bool inside = name != family.begin()->first && name != family.rbegin()->first;
      out.odd.push_back({std::string(name), difference_of(tensors, *usual),
                         composite && inside && out.alike >= 3 && out.alike + 1 == out.count});
    }
  }
  return out;
}

/// The outermost families in which at least two blocks, and half of all, are alike.
inline std::vector<repeated_blocks> find_blocks(std::span<const member> all) {
  std::vector<repeated_blocks> found;
  for (const auto& [pattern, family] : families_of(all)) {
    if (const repeated_blocks each = compare_blocks(pattern, family);
        each.alike >= 2 && 2 * each.alike >= each.count) {
      found.push_back(each);
    }
  }
  std::vector<repeated_blocks> out;
  std::ranges::copy_if(found, std::back_inserter(out), [&](const repeated_blocks& inner) {
    return std::ranges::none_of(found, [&](const repeated_blocks& outer) {
      const std::size_t stem = outer.pattern.size() - 1;
      return inner.pattern.compare(0, stem, outer.pattern, 0, stem) == 0 &&
             inner.pattern[stem] >= '0' && inner.pattern[stem] <= '9';
    });
  });
  return out;
}

} // namespace tensorvigil::detail::structure
