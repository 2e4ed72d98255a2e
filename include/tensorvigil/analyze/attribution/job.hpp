#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <tensorvigil/analyze/attribution/features.hpp>
#include <tensorvigil/analyze/attribution/random.hpp>
#include <tensorvigil/analyze/attribution/result.hpp>
#include <tensorvigil/analyze/attribution/slice.hpp>
#include <tensorvigil/analyze/attribution/task.hpp>

namespace tensorvigil::detail::attributing {

using floats = std::span<const float>;

enum class callback : std::uint8_t { forward, gradient };

/// What every method starts from: a task that was checked and read, and the output at its input.
/// Any error goes to `model`.
class job {
public:
  explicit job(const attribution_task& given)
      : task(given), model(given.model, given.input->shape()), random(given.seed) {
    input = read(*task.input, "The input");
    model.fail(objection_to_groups(task.groups, input.size()));
    if (!sound()) {
      return;
    }
    features = feature_map(task.groups, input.size());
    result.shape = task.groups.empty() ? task.input->shape() : axes(features.size());
    result.feature_names = task.feature_names;
    if (!task.feature_names.empty() && task.feature_names.size() != features.size()) {
      model.fail(text({"`feature_names` has ", task.feature_names.size(), " entries for ",
                       features.size(), " features."}));
    }
    choose_target();
  }

  [[nodiscard]] bool sound() const noexcept {
    return model.error().empty();
  }

  /// Reads `baseline`. False on an error.
  bool use_baseline() {
    result.notes.emplace_back(task.baseline ? "Against the given baseline."
                                            : "Against a baseline of zeros.");
    baseline =
        task.baseline ? read(*task.baseline, "The baseline") : std::vector<float>(input.size());
    return sound();
  }

  /// Prepares `draw_baseline`, with the background if there is one. False on an error.
  bool use_background() {
    if (!task.background) {
      return use_baseline();
    }
    const view& all = *task.background;
    if (!all.valid()) {
      model.fail(text({"The background cannot be read: ", describe(all.error()), "."}));
    } else if (all.rank() == 0 || all.size() == 0 ||
               without_first(all.shape()) != task.input->shape()) {
      model.fail(text({"The background has the shape ", all.shape(),
                       ", and must hold inputs of the shape ", task.input->shape(),
                       " along its first axis."}));
    } else if (task.background_size == 0U) {
      model.fail("The size of the background must be at least 1.");
    } else {
      const auto rows = static_cast<std::size_t>(all.shape()[0]);
      background_size_ = std::min(rows, task.background_size.value_or(rows));
      result.notes.push_back(
          text({"Against ", background_size_, " of the ", rows, " inputs of the background."}));
    }
    return sound();
  }

  /// Makes `baseline` a random input of the background, if there is one.
  void draw_baseline() {
    if (background_size_ != 0) {
      const auto rows = static_cast<std::size_t>(task.background->shape()[0]);
      const std::size_t row = random.below(background_size_) * rows / background_size_;
      baseline.resize(input.size());
      read_floats(slice(*task.background, row), baseline);
      if (const auto bad = first_non_finite(baseline)) {
        refuse_value(text({"Input ", row, " of the background"}), baseline, *bad);
      }
    }
  }

  /// The target's value at a point. Empty without a forward callback, or on an error.
  std::optional<double> output_at(floats point) {
    std::optional<double> out;
    if (task.model.forward) {
      model.forward(1, copy_of{point},
                    [&](std::size_t, floats, floats outputs) { out = outputs[target]; });
    }
    return out;
  }

  /// Fills a model's input with a fixed point.
  struct copy_of {
    floats point;

    void operator()(std::size_t /*index*/, std::span<float> to) const noexcept {
      std::copy(point.begin(), point.end(), to.begin());
    }
  };

  const attribution_task& task;
  checked_model model;
  random_source random;
  std::vector<float> input;
  std::vector<float> baseline;
  feature_map features;
  std::size_t target = 0;
  attribution_result result;

private:
  /// Has as many values as the input, also on an error.
  std::vector<float> read(const view& tensor, std::string_view what) {
    const axes& shape = task.input->shape();
    if (!tensor.valid()) {
      model.fail(text({what, " cannot be read: ", describe(tensor.error()), "."}));
      return input;
    }
    if (tensor.shape() != shape) {
      model.fail(text({what, " has the shape ", tensor.shape(), ", and the input ", shape, "."}));
      return input;
    }
    std::vector<float> values = floats_of(tensor);
    if (const auto bad = first_non_finite(values)) {
      refuse_value(what, values, *bad);
    }
    return values;
  }

  void refuse_value(std::string_view what, floats values, std::size_t position) {
    model.fail(text({what, " has ", number_at(values, position), " at ",
                     unravel(position, task.input->shape()), "."}));
  }

  void choose_target() {
    target = task.target.value_or(0);
    if (task.model.forward) {
      model.forward(1, copy_of{input}, [&](std::size_t, floats, floats outputs) {
        const auto largest = std::max_element(outputs.begin(), outputs.end()) - outputs.begin();
        target = task.target.value_or(static_cast<std::size_t>(largest));
        if (target < outputs.size()) {
          result.output = outputs[target];
        } else {
          model.fail(text({"`target` is ", target, ", and the model's outputs end at ",
                           outputs.size() - 1, "."}));
        }
      });
    }
    result.target = target;
  }

  std::size_t background_size_ = 0;
};

/// Runs `work(job&)`, which fills the job's result, if the task has what the method needs.
inline attribution_result attribute(std::string_view method, callback needed,
                                    const attribution_task& task, const auto& work) {
  if (needed == callback::forward && !task.model.forward) {
    return unavailable(method, "It needs a forward callback.");
  }
  if (needed == callback::gradient && !task.model.gradient) {
    return unavailable(method, "It needs a gradient callback.");
  }
  if (!task.input) {
    return unavailable(method, "It needs an `input`.");
  }
  if (!task.target && !task.model.forward) {
    return unavailable(method, "It needs a `target`, or a forward callback to find the largest.");
  }
  job running(task);
  if (running.sound()) {
    work(running);
  }
  const std::vector<double>& values = running.result.values;
  if (!std::all_of(values.begin(), values.end(), [](double each) { return is_finite(each); })) {
    running.model.fail("The inputs are too large for f32: the attributions are not finite.");
  }
  attribution_result out =
      running.sound() ? std::move(running.result) : failed(method, running.model.error());
  out.method = method;
  out.evaluations = running.model.evaluations();
  if (out.computed()) {
    out.notes.insert(out.notes.begin(),
                     text({"Output ", axes(running.target), " at ", quoted{task.name},
                           ". Evaluations of the model: ", out.evaluations, "."}));
  }
  return out;
}

} // namespace tensorvigil::detail::attributing
