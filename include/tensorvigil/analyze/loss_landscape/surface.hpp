#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <functional>
#include <list>
#include <numeric>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include <tensorvigil/analyze/gradient_check/subject.hpp>
#include <tensorvigil/analyze/model_values.hpp>

namespace tensorvigil::detail::surveying {

using vector = std::vector<double>;

inline double dot(const vector& a, const vector& b) noexcept {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
}

inline double norm_of(const vector& values) noexcept {
  return std::sqrt(dot(values, values));
}

struct named_parameter {
  std::string name;
  std::optional<mutable_view> tensor;
};

/// The user's callbacks at points around the parameters, which are taken as one long vector. After
/// the first error it calls nothing more, and gives zeros. Destruction puts their bits back.
class surface {
public:
  std::string error;
  std::uint64_t evaluations = 0;
  std::list<differencing::subject> parameters;
  std::size_t size = 0;

  surface(const std::function<double()>& loss, const std::function<model_values()>& gradient)
      : loss_(loss), gradient_(gradient) {}

  void add(const named_parameter& given) {
    if (const std::string obstacle = obstacle_to(given.tensor); !obstacle.empty()) {
      fail({"The parameter ", quoted{given.name}, " cannot be moved: ", obstacle, "."});
      return;
    }
    const vector& values = parameters.emplace_back(*given.tensor).values();
    if (!std::ranges::all_of(values, [](double value) { return is_finite(value); })) {
      fail({"The parameter ", quoted{given.name}, " is not finite."});
    }
    addresses_.push_back(given.tensor->data());
    size += values.size();
  }

  /// At `step` times a direction, which may be empty for the parameters as they were. `where` ends
  /// the message of an error.
  double loss(const vector& along, double step, const char* where) {
    double out = 0;
    call("loss", along, step, where, [&] {
      out = loss_();
      return is_finite(out) ? "" : text({"returned ", out});
    });
    return error.empty() ? out : 0;
  }

  vector gradient(const vector& along, double step, const char* where) {
    vector out(size);
    call("gradient", along, step, where, [&]() -> std::string {
      const model_values got = gradient_();
      if (!got.failure.empty()) {
        return got.failure;
      }
      if (got.values.size() != size) {
        return text({"returned ", got.values.size(), " values for ", size, " parameters"});
      }
      if (const std::optional<std::size_t> at = first_non_finite(got.values)) {
        return text({"returned ", number_at(got.values, *at), " as value ", *at});
      }
      std::ranges::copy(got.values, out.begin());
      return {};
    });
    return out;
  }

  void fail(std::initializer_list<fragment> words) {
    error = error.empty() ? text(words) : error;
  }

private:
  [[nodiscard]] std::string obstacle_to(const std::optional<mutable_view>& tensor) const {
    if (!tensor || !tensor->valid()) {
      return std::string(tensor ? describe(tensor->error()) : not_in_host_memory);
    }
    if (tensor->type() > dtype::bf16) {
      return text({"it is ", name_of(tensor->type()), ", and not f64, f32, f16 or bf16"});
    }
    if (tensor->size() != 0 && std::ranges::count(addresses_, tensor->data()) != 0) {
      return "it shares its memory with another. Add a tied weight once";
    }
    return differencing::elements_are_apart(*tensor) ? "" : "its strides overlap";
  }

  void move(const vector& along, double step) {
    std::size_t next = 0;
    for (const differencing::subject& each : parameters) {
      for (std::size_t i = 0; i < each.size() && !along.empty(); ++i) {
        if (!is_finite(each.store(i, each.values()[i] + step * along[next++]))) {
          fail({"A parameter overflowed its dtype when it was moved. Lower `radius`."});
        }
      }
    }
  }

  /// `evaluate` gives what went wrong, worded to follow "the callback".
  void call(const char* callback, const vector& along, double step, const char* where,
            const std::function<std::string()>& evaluate) {
    move(along, step);
    if (!error.empty()) {
      return;
    }
    ++evaluations;
    std::string fault;
#if defined(__cpp_exceptions) || defined(_CPPUNWIND)
    try {
      fault = evaluate();
    } catch (const std::exception& exception) {
      fault = text({"threw ", quoted{exception.what()}});
    } catch (...) {
      fault = "threw something that is not a std::exception";
    }
#else
    fault = evaluate();
#endif
    if (!fault.empty()) {
      fail({"The ", callback, " callback ", fault, ", ", where});
    }
  }

  const std::function<double()>& loss_;
  const std::function<model_values()>& gradient_;
  std::vector<const std::byte*> addresses_;
};

} // namespace tensorvigil::detail::surveying
