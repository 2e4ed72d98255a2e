// save_tensors FOLDER: has act::save_tensor write every dtype, strided views and hostile names.
// test_inspect_library.py knows the values.

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include <tensorvigil/act/save_tensor.hpp>
#include <tensorvigil/backend/raw.hpp>
#include <tensorvigil/pipeline/pipeline.hpp>

namespace tv = tensorvigil;

namespace {

/// Finds fault with every tensor, so that integers are saved too.
struct every_tensor {
  static constexpr auto kind = tv::policy_kind::detector;
  static constexpr tv::need needs = tv::need::non_finite;

  static void on_tensor(const tv::tensor_event& event, tv::reporter& report) {
    report.raise({.kind = "seen", .site = std::string(event.site.name), .role = event.site.role});
  }
};

using saver = tv::pipeline<tv::backend::raw, tv::on<every_tensor, tv::act::save_tensor>>;

/// A pipeline for each tensor, so that no limit on the rate of findings applies.
void save(const std::string& folder, std::string_view name, const tv::view& tensor) {
  saver debug{tv::act::save_tensor{folder}, tv::log_sink{}};
  debug.activation(name, tensor);
}

template <class T>
void save_zero_to_five(const std::string& folder) {
  std::array<T, 6> values = {};
  for (std::size_t i = 0; i < values.size(); ++i) {
    if constexpr (requires { T::nearest(0.0); }) {
      values[i] = T::nearest(static_cast<double>(i));
    } else {
      values[i] = static_cast<T>(i);
    }
  }
  save(folder, tv::name_of(tv::dtype_of<T>), tv::view(values.data(), {2, 3}));
}

template <class... T>
void save_each(const std::string& folder) {
  (save_zero_to_five<T>(folder), ...);
}

} // namespace

int main(int argc, char** argv) {
  if (argc != 2) {
    return 2;
  }
  const std::string root = argv[1];
  save_each<double, float, tv::float16, tv::bfloat16, tv::float8_e4m3fn, tv::float8_e5m2,
            std::int8_t, std::int16_t, std::int32_t, std::int64_t, std::uint8_t, std::uint16_t,
            std::uint32_t, std::uint64_t, bool>(root + "/dtypes");

  const float ramp[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11};
  const std::string views = root + "/views";
  save(views, "transposed", tv::view(ramp, {4, 3}, {1, 4}));
  save(views, "reversed", tv::view(ramp + 11, {6}, {-2}));
  save(views, "broadcast", tv::view(ramp, {2, 3}, {0, 1}));
  save(views, "scalar", tv::view(ramp + 7, {}));
  save(views, "empty", tv::view(ramp, {0, 3}));

  using namespace std::string_literals;
  const std::string names[] = {
      "../../up", root + "/absolute",    "..", R"(..\up)", "a\0b"s, "\x1b[2J\n", "\xff\xfe",
      "",         std::string(5000, 'n')};
  for (const std::string& name : names) {
    save(root + "/deep/names", name, tv::view(ramp, {12}));
  }
}
