#include "decoder.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <list>
#include <utility>

namespace faults {
namespace {

constexpr float infinity = std::numeric_limits<float>::infinity();

float to_half(float value) {
  return static_cast<float>(static_cast<double>(tv::float16::nearest(value)));
}

float sum_over(std::size_t count, const auto& term) {
  float sum = 0;
  for (std::size_t i = 0; i < count; ++i) {
    sum += term(i);
  }
  return sum;
}

} // namespace

tv::view decoder::tensor::view() const {
  return halves.empty() ? tv::view(values.data(), {rows, columns})
                        : tv::view(halves.data(), {rows, columns});
}

decoder::decoder(std::size_t width, unsigned seed, build kernels, tv::probe probe)
    : width_(width), random_(seed), kernels_(kernels), probe_(probe) {
  for (const std::string name : {"0.", "1."}) {
    const auto cache = [&](const char* what) {
      return tensor{name + what, slots, width, tv::input_kind::cache,
                    std::vector<float>(slots * width)};
    };
    layers_.push_back({name, weight(name + "wq", width), weight(name + "wk", width),
                       weight(name + "wv", width), weight(name + "w_gate", width),
                       weight(name + "w_up", width), weight(name + "w_down", width),
                       weight(name + "w_router", 4), cache("key_cache"), cache("value_cache")});
  }
}

void decoder::soil_cache(bool keys, std::size_t slot) {
  tensor& cache = keys ? layers_[1].keys : layers_[1].values;
  cache.values[slot * width_ + random_() % width_] = std::numeric_limits<float>::quiet_NaN();
}

decoder::tensor decoder::weight(std::string name, std::size_t rows) {
  tensor out{std::move(name), rows, width_, tv::input_kind::weight,
             std::vector<float>(rows * width_)};
  std::normal_distribution<float> normal(0, 1 / std::sqrt(static_cast<float>(width_)));
  std::ranges::generate(out.values, [&] { return normal(random_); });
  return out;
}

decoder::tensor decoder::op(std::string name, tv::op_type type,
                            std::initializer_list<const tensor*> inputs, std::size_t columns,
                            const formula& value) {
  tensor out{std::move(name), 2, columns};
  for (std::size_t i = 0; i < out.rows * columns; ++i) {
    const float exact = value(i / columns, i % columns);
    out.values.push_back(kernels_.half ? to_half(exact) : exact);
    if (kernels_.half) {
      out.halves.push_back(tv::float16::nearest(exact));
    }
  }
  std::list<tv::view> views;
  std::vector<tv::op_input> told;
  told.reserve(inputs.size());
  for (const tensor* input : inputs) {
    told.push_back({input->name, views.emplace_back(input->view()), input->kind});
  }
  probe_.activation(out.name, out.view(), tv::made_by(type, told, {.intermediate = true}));
  return out;
}

decoder::tensor decoder::norm(std::string name, const tensor& x) {
  const auto count = static_cast<float>(width_);
  const auto kept = [&](float value) { return kernels_.half_norm ? to_half(value) : value; };
  return op(std::move(name), "layer_norm", {&x}, width_, [&](std::size_t row, std::size_t column) {
    const float mean = sum_over(width_, [&](std::size_t i) { return x(row, i); }) / count;
    const float squares = sum_over(
        width_, [&](std::size_t i) { return kept((x(row, i) - mean) * (x(row, i) - mean)); });
    return (x(row, column) - mean) / std::sqrt(kept(squares / count) + 1e-5F);
  });
}

decoder::tensor decoder::linear(std::string name, const tensor& x, const tensor& matrix,
                                float extra) {
  return op(std::move(name), "linear", {&x, &matrix}, matrix.rows,
            [&](std::size_t row, std::size_t column) {
              const float sum = sum_over(width_, [&](std::size_t i) {
                return (kernels_.casts_inside ? to_half(x(row, i)) : x(row, i)) * matrix(column, i);
              });
              return sum + (row == 1 && column == now_.channel ? extra : 0);
            });
}

void decoder::write(tensor& cache, const tensor& rows) {
  std::ranges::copy(rows.values, &cache.values[(attended_.size() - 2) * width_]);
  probe_.activation(cache.name, rows.view(), {.intermediate = true});
}

decoder::tensor decoder::attend(layer& block, const tensor& x) {
  const tensor query = linear(block.name + "q", x, block.query);
  write(block.keys, linear(block.name + "k", x, block.key));
  write(block.values, linear(block.name + "v", x, block.value));

  tensor mask{"mask", 2, slots, tv::input_kind::value, std::vector<float>(2 * slots, -infinity)};
  for (std::size_t row = 0; row < 2; ++row) {
    const std::size_t own = attended_.size() - 2 + row;
    for (std::size_t slot = 0; slot <= own; ++slot) {
      const bool sees = attended_[own] ? attended_[slot] : slot == own && !kernels_.lone_padding;
      mask.values[row * slots + slot] = sees ? 0 : -infinity;
    }
  }
  const auto skipped = [&](std::size_t row, std::size_t slot) {
    return now_.padded && mask(row, slot) != 0;
  };
  const tensor scores =
      op(block.name + "scores", "linear", {&query, &block.keys}, slots, [&](auto row, auto slot) {
        const auto term = [&](std::size_t i) { return query(row, i) * block.keys(slot, i); };
        return skipped(row, slot) ? 0 : sum_over(width_, term) / static_cast<float>(width_);
      });
  const tensor masked =
      op(block.name + "masked", "add", {&scores, &mask}, slots,
         [&](auto row, auto slot) { return scores(row, slot) + mask(row, slot); });
  const tensor probabilities =
      op(block.name + "probabilities", "softmax", {&masked}, slots, [&](auto row, auto slot) {
        return std::exp(masked(row, slot)) /
               sum_over(slots, [&](std::size_t i) { return std::exp(masked(row, i)); });
      });
  return op(block.name + "mixed", "matmul", {&probabilities, &block.values}, width_,
            [&](auto row, auto column) {
              return sum_over(slots, [&](std::size_t slot) {
                const bool left_out = skipped(row, slot) && probabilities(row, slot) == 0;
                return left_out ? 0 : probabilities(row, slot) * block.values(slot, column);
              });
            });
}

decoder::tensor decoder::route(const layer& block, const tensor& x) {
  const tensor logits = linear(block.name + "logits", x, block.router);
  const tensor raw =
      op(block.name + "raw_weights", "exp", {&logits}, 4, [&](auto row, auto expert) {
        const float shift = row == 1 ? now_.router_shift : 0;
        const float largest =
            *std::max_element(&logits.values[4 * row], &logits.values[4 * row] + 4);
        return std::exp(logits(row, expert) + shift -
                        (kernels_.naive_router ? 0 : largest + shift));
      });
  const tensor total = op(block.name + "total", "sum", {&raw}, 1, [&](auto row, auto /*column*/) {
    return sum_over(4, [&](std::size_t i) { return raw(row, i); });
  });
  return op(block.name + "weights", "div", {&raw, &total}, 4,
            [&](auto row, auto expert) { return raw(row, expert) / total(row, 0); });
}

decoder::tensor decoder::feed_forward(const layer& block, const tensor& x) {
  const tensor weights = route(block, x);
  const bool last = &block == &layers_.back();
  const tensor gate = linear(block.name + "gate", x, block.gate, last ? now_.gated : 0);
  const tensor up = linear(block.name + "up", x, block.up, last ? now_.gated : 0);
  const tensor gated = op(block.name + "gated", "mul", {&gate, &up}, width_, [&](auto row, auto i) {
    return std::max(gate(row, i), 0.F) * up(row, i);
  });
  const tensor routed =
      op(block.name + "routed", "mul", {&gated, &weights}, width_,
         [&](auto row, auto i) { return gated(row, i) * (1 + weights(row, i) / 8); });
  return linear(block.name + "down", routed, block.down, last ? now_.projected : 0);
}

std::vector<float> decoder::step(const tokens& given) {
  now_ = given;
  attended_.insert(attended_.end(), {!given.padded, true});
  tensor x = op("embedded", "embedding", {}, width_, [&](auto row, auto column) {
    const float outlier = row == 1 && column == given.channel ? given.embedded : 0;
    return std::normal_distribution<float>()(random_) + outlier;
  });
  const auto add = [&](std::string name, const tensor& change) {
    x = op(std::move(name), "add", {&x, &change}, width_,
           [&](auto row, auto i) { return x(row, i) + change(row, i); });
  };
  for (layer& block : layers_) {
    add(block.name + "attended", attend(block, norm(block.name + "norm1", x)));
    add(block.name + "out", feed_forward(block, norm(block.name + "norm2", x)));
  }
  probe_.end_step();
  return {x.values.begin() + static_cast<std::ptrdiff_t>(width_), x.values.end()};
}

} // namespace faults
