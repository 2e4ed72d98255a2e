// A backend, a detector, an action and a collector of your own.

#include <cstdio>
#include <string>
#include <vector>

#include <tensorvigil/tensorvigil.hpp>

namespace tv = tensorvigil;

namespace {

struct matrix {
  std::vector<float> values;
  int rows;
  int columns;
};

struct matrix_backend {
  static constexpr auto kind = tv::policy_kind::backend;

  static tv::view read(const matrix& m) {
    return {m.values.data(), {m.rows, m.columns}};
  }
};

struct too_large {
  static constexpr auto kind = tv::policy_kind::detector;
  static constexpr tv::need needs = tv::need::extrema;

  double limit = 65504;

  void on_tensor(const tv::tensor_event& event, tv::reporter& report) const {
    if (const auto largest = event.stats.abs_max(); largest && *largest > limit) {
      report.raise({.kind = "too_large",
                    .site = std::string(event.site.name),
                    .role = event.site.role,
                    .message = "is beyond the limit."});
    }
  }
};

struct page_someone {
  static constexpr auto kind = tv::policy_kind::action;

  static void on_finding(const tv::finding& found, tv::incident& now) {
    std::printf("paging about %s\n", found.site.c_str());
    now.stop();
  }
};

struct loss_curve {
  static constexpr auto kind = tv::policy_kind::collector;

  std::vector<double> losses;

  void on_scalar(const tv::scalar_event& event) {
    if (event.kind == tv::scalar_kind::loss) {
      losses.push_back(event.value);
    }
  }
};

} // namespace

int main() {
  tv::pipeline<matrix_backend, tv::on<too_large, tv::act::log_warning, page_someone>, loss_curve>
      debug{too_large{.limit = 100}};

  debug.loss(0.7);
  const tv::verdict verdict = debug.activation("scores", matrix{{1, 2, 3, 400}, 2, 2});
  return verdict.stop && debug.get<loss_curve>().losses.size() == 1 ? 0 : 1;
}
