#pragma once

#include <cstddef>
#include <functional>
#include <initializer_list>
#include <optional>
#include <random>
#include <string>
#include <vector>

#include <tensorvigil/analyze/made_by.hpp>
#include <tensorvigil/probe.hpp>

namespace faults {

namespace tv = tensorvigil;

/// A small transformer with a cache and a router. It takes two tokens a step, and tells its probe
/// of every op.
class decoder {
public:
  static constexpr std::size_t slots = 32;

  /// What the kernels are like.
  struct build {
    bool half = false;         ///< activations are stored in f16
    bool casts_inside = false; ///< a product rounds its input to f16
    bool half_norm = false;    ///< a norm's variance is kept in f16
    bool naive_router = false; ///< it does not subtract the largest logit
    bool lone_padding = false; ///< a padding token does not even attend to itself
  };

  /// What comes in one step.
  struct tokens {
    bool padded = false; ///< the first is padding; the kernel for that skips what is masked
    std::size_t channel = 0;
    float embedded = 0; ///< these three are added to the second token, in that channel
    float gated = 0;
    float projected = 0;
    float router_shift = 0; ///< is added to all of its logits
  };

  decoder(std::size_t width, unsigned seed, build kernels, tv::probe probe);

  /// Gives the last token's output.
  std::vector<float> step(const tokens& given);

  /// Leaves a NaN in the second layer's keys or values.
  void soil_cache(bool keys, std::size_t slot);

private:
  struct tensor {
    std::string name;
    std::size_t rows = 0;
    std::size_t columns = 0;
    tv::input_kind kind = tv::input_kind::value;
    std::vector<float> values = {};
    std::vector<tv::float16> halves = {}; ///< the same, if they are stored so

    float operator()(std::size_t row, std::size_t column) const {
      return values[row * columns + column % columns];
    }
    [[nodiscard]] tv::view view() const;
  };

  struct layer {
    std::string name;
    tensor query, key, value, gate, up, down, router;
    tensor keys, values;
  };

  using formula = std::function<float(std::size_t, std::size_t)>;

  tensor weight(std::string name, std::size_t rows);
  tensor op(std::string name, tv::op_type type, std::initializer_list<const tensor*> inputs,
            std::size_t columns, const formula& value);
  tensor norm(std::string name, const tensor& x);
  tensor linear(std::string name, const tensor& x, const tensor& matrix, float extra = 0);
  tensor attend(layer& block, const tensor& x);
  tensor route(const layer& block, const tensor& x);
  tensor feed_forward(const layer& block, const tensor& x);
  void write(tensor& cache, const tensor& rows);

  std::size_t width_;
  std::mt19937 random_;
  build kernels_;
  tv::probe probe_;
  std::vector<layer> layers_;
  std::vector<bool> attended_; // for each slot that is filled
  tokens now_;
};

} // namespace faults
