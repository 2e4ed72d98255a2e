// Trains a network on the digits, with each rank on its own share, and one fault if asked:
//
//   mpirun -n 4 data_parallel DIGITS FOLDER FAULT [OPTION...]
//
// Each rank leaves FOLDER/rank-N.jsonl, and FOLDER/rank-N.txt with what it saw live.

#include <algorithm>
#include <chrono>
#include <csignal>
#include <fstream>
#include <limits>
#include <memory>
#include <random>
#include <set>
#include <string>
#include <thread>
#include <vector>

#include <xtensor/core/xmath.hpp>

#include <tensorvigil/act/stop_execution.hpp>
#include <tensorvigil/backend/mpi.hpp>
#include <tensorvigil/backend/raw.hpp>
#include <tensorvigil/collect/trace.hpp>
#include <tensorvigil/pipeline/guard.hpp>
#include <tensorvigil/pipeline/pipeline.hpp>

#include "network.hpp"

namespace {

namespace tv = tensorvigil;
using digits::matrix;
using namespace std::chrono_literals;

/// Stops for what is serious, so that a straggler's run goes on.
struct stop_if_serious {
  static constexpr auto kind = tv::policy_kind::action;
  static constexpr bool essential = true;

  static void on_finding(const tv::finding& found, tv::incident& now) {
    if (found.severity >= tv::severity::high) {
      now.stop();
    }
  }
};

using debugger =
    tv::pipeline<tv::backend::raw, tv::on<tv::detect::non_finite, tv::act::stop_execution>,
                 tv::on<tv::rank_check, stop_if_serious>, tv::collect::trace>;

constexpr int culprit = 2;
constexpr int fault_step = 20;
constexpr int steps = 120;

tv::view view_of(const matrix& values) {
  return {values.data(), {values.shape(0), values.shape(1)}};
}

class trainer {
public:
  trainer(debugger& debug, int rank, int ranks, std::string fault)
      : debug_(debug), rank_(rank), ranks_(ranks), fault_(std::move(fault)) {}

  void find_gradients(const digits::batch& data, int step) {
    step_ = step;
    if (fault_ == "stillborn" && rank_ == culprit) {
      std::raise(SIGKILL);
    }
    digits::batch batch = data.rows(chosen_rows(data.size()));
    if (strikes("nan")) {
      batch.pixels(3, 5) = std::numeric_limits<float>::quiet_NaN();
    }
    debug_.activation("input", view_of(batch.pixels));
    const matrix hidden = digits::relu(first_.forward(batch.pixels));
    const matrix logits = second_.forward(hidden);
    debug_.activation("logits", view_of(logits));
    const auto rows = static_cast<float>(batch.size());
    debug_.loss(-xt::sum(digits::log_softmax(logits) * batch.targets)() / rows);
    const matrix error = (digits::softmax(logits) - batch.targets) / rows;
    first_.backward(digits::relu_backward(hidden, second_.backward(error)));
  }

  void update() {
    if (strikes("killed")) {
      std::raise(SIGKILL);
    }
    if (strikes("hung")) {
      std::this_thread::sleep_for(100s);
    }
    std::vector order = {&first_.weight, &first_.bias, &second_.weight, &second_.bias};
    std::vector reduced = order;
    if (strikes("order")) {
      std::swap(reduced[1], reduced[3]); // both have ten values, so MPI does not notice
    }
    for (digits::parameter* const each : reduced) {
      if (fault_ != "unreduced" || step_ < fault_step || each != &second_.bias) {
        average(*each);
      }
    }
    for (digits::parameter* const each : order) {
      debug_.gradient(each->name, view_of(each->gradient));
      each->update(strikes("rate") ? 0.011F : 0.01F, step_);
      debug_.parameter(each->name, view_of(each->value));
    }
    // As a sharded optimiser would hold it: unequal parts of Adam's running mean.
    const auto share = [&](int rank) {
      return static_cast<std::size_t>(640 * rank * rank / ranks_ / ranks_);
    };
    debug_.parameter("fc1.moment", tv::view(first_.weight.mean.data() + share(rank_),
                                            {share(rank_ + 1) - share(rank_)}));
  }

  double accuracy(const digits::batch& data) {
    return digits::accuracy(second_.forward(digits::relu(first_.forward(data.pixels))),
                            data.targets);
  }

  [[nodiscard]] const matrix& moment() const {
    return first_.weight.mean;
  }

private:
  [[nodiscard]] bool strikes(const char* fault) const {
    return fault_ == fault && rank_ == culprit && step_ == fault_step;
  }

  std::vector<std::size_t> chosen_rows(std::size_t count) {
    const auto waiting = debug_.time_activity(tv::activity_kind::input, "loader");
    if (fault_ == "slow" && rank_ == culprit && step_ >= fault_step) {
      std::this_thread::sleep_for(20ms);
    }
    const auto ranks = static_cast<std::size_t>(ranks_);
    std::vector<std::size_t> rows(16);
    for (std::size_t& row : rows) {
      row = sampler_() % (count / ranks) * ranks + static_cast<std::size_t>(rank_);
    }
    return rows;
  }

  void average(digits::parameter& each) {
    matrix& gradient = each.gradient;
    if (strikes("shape") && &each == &second_.weight) {
      gradient.reshape({100, 1}); // as many values, so MPI does not notice this either
    }
    const auto waiting =
        debug_.time_collective({each.name, "all_reduce", view_of(gradient).layout()});
    MPI_Allreduce(MPI_IN_PLACE, gradient.data(), static_cast<int>(gradient.size()), MPI_FLOAT,
                  MPI_SUM, MPI_COMM_WORLD);
    gradient.reshape(each.value.shape());
    gradient /= static_cast<float>(ranks_);
  }

  debugger& debug_;
  int rank_;
  int ranks_;
  std::string fault_;
  int step_ = 0;
  std::mt19937 weights_{fault_ == "seed" && rank_ == culprit ? 2U : 1U};
  std::mt19937 sampler_{static_cast<unsigned>(rank_)};
  digits::linear first_{"fc1", digits::pixel_count, 10, weights_};
  digits::linear second_{"fc2", 10, digits::class_count, weights_};
};

void train(const std::vector<std::string>& arguments) {
  const std::set<std::string> options(arguments.begin() + 4, arguments.end());
  int rank = 0;
  int ranks = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  const digits::dataset data = digits::load(arguments[1]);
  const std::string stem = arguments[2] + "/rank-" + std::to_string(rank);
  const std::string trace = stem + ".jsonl";

  debugger debug{
      tv::collect::trace{trace},
      tv::rank_check{.check_every = options.contains("sparse") ? 8U : 1U, .sharded = "*.moment"}};
  using watch_type = tv::rank_watch<tv::mpi_group>;
  std::unique_ptr<watch_type> watch;
  if (options.contains("unattached")) {
    debug.run_info("rank", rank);
    debug.run_info("world_size", ranks);
    debug.run_info("sharded", "*.moment");
  } else {
    watch.reset(new watch_type(tv::attach(debug, MPI_COMM_WORLD))); // NOLINT(modernize-make-unique)
  }

  trainer model(debug, rank, ranks, arguments[3]);
  int step = 0;
  for (; step < steps; ++step) {
    model.find_gradients(data.training, step);
    if (options.contains("early") && watch->check().stop) {
      break;
    }
    model.update();
    if (debug.end_step().stop && watch) {
      break;
    }
  }

  std::ofstream out(stem + ".txt");
  out.precision(17);
  out << "step " << step << "\naccuracy " << model.accuracy(data.held_out) << "\nmoment";
  for (const float value : model.moment()) {
    out << ' ' << value;
  }
  for (const tv::finding& found : debug.snapshot().findings) {
    out << '\n'
        << found.kind << ' ' << found.step << ' ' << found.measured("rank").value_or(-1) << ' '
        << found.site;
  }
  if (const auto sharded = debug.get<tv::rank_check>().result().sharded; !sharded.empty()) {
    out << "\nsharded " << sharded[0].stats.count << ' ' << sharded[0].stats.stddev().value_or(-1);
  }
}

} // namespace

int main(int count, char** arguments) {
  MPI_Init(&count, &arguments);
  if (count >= 4) {
    train({arguments, arguments + count});
  }
  MPI_Finalize();
  return count >= 4 ? 0 : 2;
}
