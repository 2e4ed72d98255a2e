#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <vector>

#include <tensorvigil/analyze/gradient_check.hpp>

#include "support/tensors.hpp"

namespace fixture {

enum class unit : std::uint8_t { tanh, relu, relu_on_kink, max_of_pairs };

enum class slip : std::uint8_t {
  none,
  doubled,
  a_tenth_more,
  sign,
  zero,
  transposed,
  row,
  derivative
};

/// A hidden layer, a linear one and a squared error. Every stored value is rounded to `type`, and
/// sums are taken in double. A slip spoils the gradient of the first weights.
class small_network {
public:
  static constexpr std::size_t inputs = 12;
  static constexpr std::size_t hidden = 8;
  static constexpr std::size_t batch = 6;

  small_network(tv::dtype type, unit kind, std::uint64_t seed) : type_(type), kind_(kind) {
    oracle::random_source random(seed);
    const auto draw = [&](std::size_t count, double deviation) {
      numbers out(count);
      for (double& value : out) {
        value = rounded(deviation * static_cast<double>(random.bell()));
      }
      return out;
    };
    x_ = draw(batch * inputs, 1);
    targets_ = draw(batch, 1);
    w_ = stored(draw(hidden * inputs, 0.3));
    b_ = stored(draw(hidden, kind == unit::relu_on_kink ? 0 : 0.1));
    v_ = stored(draw(hidden, 0.4));
    if (kind == unit::relu_on_kink) {
      std::fill_n(x_.begin(), 2 * inputs, 0.0); // with no bias, two examples give exactly 0
    }
  }

  double loss() {
    const numbers w = loaded(w_);
    const numbers b = loaded(b_);
    const numbers v = loaded(v_);
    double sum = 0;
    for (std::size_t n = 0; n < batch; ++n) {
      double z[hidden];
      for (std::size_t j = 0; j < hidden; ++j) {
        z[j] = b[j];
        for (std::size_t i = 0; i < inputs; ++i) {
          z[j] += w[j * inputs + i] * x_[n * inputs + i];
        }
        z[j] = rounded(z[j]);
      }
      double y = 0;
      for (std::size_t j = 0; j < hidden; ++j) {
        const double rival = kind_ == unit::max_of_pairs ? z[j ^ 1U] : 0;
        const bool wins = z[j] > rival || (kind_ == unit::max_of_pairs && z[j] == rival);
        outputs_[n][j] = kind_ == unit::tanh ? rounded(std::tanh(z[j])) : std::max(z[j], rival);
        winners_[n][j] = wins ? 1 : 0;
        y += v[j] * outputs_[n][j];
      }
      misses_[n] = rounded(rounded(y) - targets_[n]);
      sum += misses_[n] * misses_[n] / 2;
    }
    return sum / batch;
  }

  tv::gradient_check<> backward(slip mistake = slip::none) {
    loss();
    const numbers v = loaded(v_);
    numbers dw(hidden * inputs);
    numbers db(hidden);
    numbers dv(hidden);
    for (std::size_t n = 0; n < batch; ++n) {
      for (std::size_t j = 0; j < hidden; ++j) {
        const double dy = misses_[n] / batch;
        const double out = outputs_[n][j];
        double slope = kind_ == unit::tanh ? 1 - out * out : winners_[n][j];
        double weight = v[j];
        if (kind_ == unit::max_of_pairs) {
          weight += v[j ^ 1U];
          slope /= winners_[n][j] + winners_[n][j ^ 1U];
        }
        dv[j] += dy * out;
        db[j] += rounded(dy * weight * slope);
        const double dz = rounded(dy * weight * (mistake == slip::derivative ? 1 : slope));
        for (std::size_t i = 0; i < inputs; ++i) {
          dw[mistake == slip::transposed ? i * hidden + j : j * inputs + i] +=
              dz * x_[n * inputs + i];
        }
      }
    }
    spoil(dw, mistake);
    tv::gradient_check check;
    const auto add = [&](const char* name, bytes& value, const numbers& slopes, tv::axes shape) {
      check.add(name, tv::mutable_view(value.data(), type_, shape),
                tv::view(stored(slopes).data(), type_, shape));
    };
    add("w", w_, dw, {hidden, inputs});
    add("b", b_, db, {hidden});
    add("v", v_, dv, {hidden});
    return check;
  }

private:
  using numbers = std::vector<double>;
  using bytes = std::vector<std::byte>;

  static void spoil(numbers& dw, slip mistake) {
    constexpr double factors[] = {1, 2, 1.1, -1, 0, 1, 1, 1};
    for (double& value : dw) {
      value *= factors[static_cast<int>(mistake)];
    }
    if (mistake == slip::row) {
      std::fill_n(dw.end() - inputs, inputs, 0.0);
    }
  }

  [[nodiscard]] std::uint64_t encoded(double value) const {
    switch (type_) {
    case tv::dtype::f32:
      return std::bit_cast<std::uint32_t>(static_cast<float>(value));
    case tv::dtype::f16:
      return tv::float16::nearest(value).bits;
    case tv::dtype::bf16:
      return tv::bfloat16::nearest(value).bits;
    default:
      return std::bit_cast<std::uint64_t>(value);
    }
  }

  [[nodiscard]] double decoded(const void* address) const {
    std::uint64_t bits = 0;
    tv::detail::decode(type_, static_cast<const std::byte*>(address), 1, &bits);
    return std::bit_cast<double>(bits);
  }

  [[nodiscard]] double rounded(double value) const {
    const std::uint64_t bits = encoded(value);
    return decoded(&bits);
  }

  [[nodiscard]] bytes stored(const numbers& values) const {
    bytes out(values.size() * size_of(type_));
    for (std::size_t i = 0; i < values.size(); ++i) {
      const std::uint64_t bits = encoded(values[i]);
      std::memcpy(&out[i * size_of(type_)], &bits, size_of(type_));
    }
    return out;
  }

  [[nodiscard]] numbers loaded(const bytes& values) const {
    numbers out(values.size() / size_of(type_));
    for (std::size_t i = 0; i < out.size(); ++i) {
      out[i] = decoded(&values[i * size_of(type_)]);
    }
    return out;
  }

  tv::dtype type_;
  unit kind_;
  numbers x_;
  numbers targets_;
  bytes w_;
  bytes b_;
  bytes v_;
  double outputs_[batch][hidden] = {};
  double winners_[batch][hidden] = {};
  double misses_[batch] = {};
};

} // namespace fixture
