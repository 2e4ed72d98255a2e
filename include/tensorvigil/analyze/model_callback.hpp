#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include <tensorvigil/analyze/model_values.hpp>
#include <tensorvigil/core/attributes.hpp>
#include <tensorvigil/core/axes.hpp>
#include <tensorvigil/core/text.hpp>

namespace tensorvigil {

/// Inputs for a model, dense and one after another. They last until the callback returns.
struct input_batch {
  std::span<const float> values;
  axes shape; ///< the number of inputs, then the shape of one

  [[nodiscard]] std::size_t size() const noexcept {
    return static_cast<std::size_t>(shape[0]);
  }

  [[nodiscard]] std::span<const float> operator[](std::size_t index) const noexcept {
    const std::size_t width = values.size() / size();
    return values.subspan(index * width, width);
  }
};

/// Gives the outputs of each input, such as its logits: always as many, and one input after
/// another.
using forward_callback = std::function<model_values(const input_batch&)>;

/// Gives the gradient of output number `target` with respect to each input, in the batch's shape.
using gradient_callback = std::function<model_values(const input_batch&, std::size_t target)>;

/// A model as an analysis calls it. An input's results must not depend on the rest of its batch,
/// and must repeat: switch off dropout and batch statistics.
struct model_callbacks {
  forward_callback forward = {};
  gradient_callback gradient = {};
  std::size_t batch_size = 64; ///< the most inputs in one call
};

namespace detail {

/// Runs inputs through a model a batch at a time, and checks what comes back. After the first
/// error it calls nothing more.
class checked_model {
public:
  /// The callbacks must outlive it. `shape` is that of one input.
  checked_model(const model_callbacks& model, const axes& shape) : model_(model), shape_(shape) {
    const view outline(this, dtype::f32, shape);
    width_ = static_cast<std::size_t>(outline.size());
    if (!outline.valid()) {
      fail(text({"The input cannot be read: ", describe(outline.error()), "."}));
    } else if (width_ == 0) {
      fail("The input is empty.");
    } else if (shape.size() == max_rank) {
      fail("The input has 8 axes, which leaves none for the batch.");
    } else if (model.batch_size == 0) {
      fail("`batch_size` must be at least 1.");
    }
  }

  /// For each i below `count`, in order: `fill(i, input)` writes every value of an input, and later
  /// `use(i, input, outputs)` receives its outputs. All are spans of floats. False on an error.
  bool forward(std::size_t count, const auto& fill, const auto& use) {
    return run(std::nullopt, count, fill, use);
  }

  /// The same with `use(i, input, gradient)`.
  bool gradient(std::size_t target, std::size_t count, const auto& fill, const auto& use) {
    return run(target, count, fill, use);
  }

  /// Keeps the first error. An empty text is none.
  void fail(std::string why) {
    if (error_.empty()) {
      error_ = std::move(why);
    }
  }

  /// A sentence, or empty.
  [[nodiscard]] const std::string& error() const noexcept {
    return error_;
  }

  /// How many inputs went to the callbacks.
  [[nodiscard]] std::uint64_t evaluations() const noexcept {
    return evaluations_;
  }

private:
  /// Inlined after the making of a message, which is cold, its loops would not be vectorised.
  TENSORVIGIL_NOINLINE bool run(std::optional<std::size_t> target, std::size_t count,
                                const auto& fill, const auto& use) {
    for (std::size_t first = 0; first < count && error_.empty(); first += model_.batch_size) {
      const std::size_t size = std::min(model_.batch_size, count - first);
      inputs_.resize(std::max(inputs_.size(), size * width_));
      const auto input = [&](std::size_t i) {
        return std::span<float>(inputs_.data() + i * width_, width_);
      };
      for (std::size_t i = 0; i < size; ++i) {
        fill(first + i, input(i));
      }
      const std::vector<float> results = evaluate(target, size);
      const std::size_t each = results.size() / size;
      for (std::size_t i = 0; i < size && error_.empty(); ++i) {
        use(first + i, std::span<const float>(input(i)),
            std::span<const float>(results.data() + i * each, each));
      }
    }
    return error_.empty();
  }

  std::vector<float> evaluate(std::optional<std::size_t> target, std::size_t size) {
    const char* const name = target ? "gradient" : "forward";
    if (target ? !model_.gradient : !model_.forward) {
      fail(text({"There is no ", name, " callback."}));
    }
    if (!error_.empty()) { // which `fill` may have set
      return {};
    }
    input_batch batch{{inputs_.data(), size * width_}, axes(size)};
    for (const std::int64_t extent : shape_) {
      batch.shape.push_back(extent);
    }
    evaluations_ += size;
    model_values got = call(batch, target);
    std::string fault = got.failure;
    if (fault.empty()) {
      fault = target ? misfit_of_gradient(got, batch) : misfit_of_outputs(got, size);
    }
    if (fault.empty()) {
      fault = non_finite_in(got.values, size, target ? shape_ : axes(outputs_));
    }
    if (!fault.empty()) {
      fail(text({"The ", name, " callback ", fault, "."}));
    }
    return std::move(got.values);
  }

  [[nodiscard]] model_values call(const input_batch& batch,
                                  std::optional<std::size_t> target) const {
#if defined(__cpp_exceptions) || defined(_CPPUNWIND)
    model_values thrown;
    try {
      return target ? model_.gradient(batch, *target) : model_.forward(batch);
    } catch (const std::exception& exception) {
      thrown.failure = text({"threw ", quoted{exception.what()}});
    } catch (...) {
      thrown.failure = "threw something that is not a std::exception";
    }
    return thrown;
#else
    return target ? model_.gradient(batch, *target) : model_.forward(batch);
#endif
  }

  static std::string misfit_of_gradient(const model_values& got, const input_batch& batch) {
    if (got.shape && *got.shape != batch.shape) {
      return text({"returned the shape ", *got.shape, " for a batch of the shape ", batch.shape});
    }
    if (got.values.size() != batch.values.size()) {
      return text({"returned ", got.values.size(), " values for a batch of the shape ", batch.shape,
                   ", which has ", batch.values.size()});
    }
    return {};
  }

  std::string misfit_of_outputs(const model_values& got, std::size_t size) {
    if (got.shape && !got.shape->empty() && std::cmp_not_equal((*got.shape)[0], size)) {
      return text({"returned the shape ", *got.shape, " for a batch of ", size,
                   "; the first axis must be the batch"});
    }
    const std::size_t count = got.values.size();
    if (outputs_ == 0 && count % size == 0) {
      outputs_ = count / size;
    }
    if (outputs_ == 0) {
      return text({"returned ", count, " values for a batch of ", size,
                   "; each input must have as many outputs, and at least one"});
    }
    if (count != size * outputs_) {
      return text({"returned ", count, " values for a batch of ", size, ", after ", outputs_,
                   " for each input before"});
    }
    return {};
  }

  static std::string non_finite_in(std::span<const float> values, std::size_t size,
                                   const axes& shape) {
    const std::optional<std::size_t> bad = first_non_finite(values);
    if (!bad) {
      return {};
    }
    const std::size_t each = values.size() / size;
    return text({"returned ", number_at(values, *bad), " at ", unravel(*bad % each, shape),
                 " for input ", *bad / each, " of a batch of ", size});
  }

  const model_callbacks& model_;
  axes shape_;
  std::size_t width_ = 0;
  std::size_t outputs_ = 0; ///< of one input; the first call tells
  std::vector<float> inputs_;
  std::uint64_t evaluations_ = 0;
  std::string error_;
};

} // namespace detail

} // namespace tensorvigil
