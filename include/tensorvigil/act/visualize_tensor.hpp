#pragma once

#include <cstddef>
#include <cstdio>
#include <string>
#include <string_view>

#include <tensorvigil/act/parts/excuses.hpp>
#include <tensorvigil/act/parts/file_saver.hpp>
#include <tensorvigil/core/attributes.hpp>
#include <tensorvigil/core/concepts.hpp>
#include <tensorvigil/io/png_writer.hpp>
#include <tensorvigil/io/tensor_picture.hpp>

namespace tensorvigil::act {

/// Logs the finding and a heat map of its tensor, and saves one as `step-12_activation_fc1.png`.
struct visualize_tensor {
  static constexpr auto kind = policy_kind::action;
  static constexpr auto group = feature_group::visualization;

  std::string_view directory = "incidents";
  bool image = true;        ///< false leaves only the map in the log
  std::size_t rows = 16;    ///< of the map in the log, at most
  std::size_t columns = 64; ///< likewise

  [[nodiscard]] constexpr std::string_view problem() const noexcept {
    const bool sound = rows >= 1 && rows <= 1000 && columns >= 1 && columns <= 1000;
    return sound ? "" : "visualize_tensor: rows and columns must be from 1 to 1000.";
  }

  class state;
};

class visualize_tensor::state : public detail::file_saver {
public:
  explicit state(const visualize_tensor& settings)
      : directory_(settings.directory), rows_(settings.rows), columns_(settings.columns),
        image_(settings.image) {}

  TENSORVIGIL_COLD void on_finding(const finding& found, incident& now) {
    now.announce();
    const tensor_data* const tensor = detail::tensor_or_excuse(found, now, "drawn");
    if (tensor == nullptr) {
      return;
    }
    const std::string name = detail::text({detail::quoted{found.site}});
    if (detail::outline_of(*tensor).size() == 0) {
      now.log(severity::info, name + " was not drawn: it is empty.");
      return;
    }
    const bool values = !privacy_.applies(
        now, "visualize_tensor marks only the non-finite values and saves no image");
    const detail::tensor_picture map(*tensor, rows_, columns_);
    now.log(found.severity, detail::text({name, " ", tensor->layout().shape,
                                          ", with its last axis across:", map.text_map(values)}));
    if (values && image_) {
      const std::string png =
          detail::png_file(detail::tensor_picture(*tensor, side / 2, side / 2).image(side));
      write({"a picture of " + name, directory_, detail::file_stem(found), ".png", png.size()}, now,
            [&](std::FILE* out) {
              return std::fwrite(png.data(), 1, png.size(), out) == png.size();
            });
    }
  }

private:
  static constexpr std::size_t side = 512;

  std::string directory_;
  std::size_t rows_;
  std::size_t columns_;
  bool image_;
  detail::privacy_notice privacy_;
};

} // namespace tensorvigil::act
