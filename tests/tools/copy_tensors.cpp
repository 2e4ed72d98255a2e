// copy_tensors INPUT FOLDER REORDER_BYTES: writes each stored tensor's row-major blocks as
// NAME.npy.

#include <cstdio>
#include <string>
#include <vector>

#include <tensorvigil/io/npy_writer.hpp>
#include <tensorvigil/io/tensor_files.hpp>

namespace tv = tensorvigil;

int main(int argc, char** argv) {
  const std::vector<std::string> arguments(argv, argv + argc);
  const tv::tensor_listing listing = tv::list_tensors(std::vector{arguments.at(1)});
  for (const tv::stored_tensor& tensor : listing.tensors) {
    std::FILE* const file =
        std::fopen((arguments.at(2) + "/" + tensor.name + ".npy").c_str(), "wb");
    if (file == nullptr) {
      return 2;
    }
    const tv::stored_values values(tensor, std::stoull(arguments.at(3)));
    const bool written = tv::write_npy(file, values);
    std::fclose(file);
    if (!written) {
      std::puts(values.error().value_or(tv::failure{}).message().c_str());
      return 1;
    }
  }
  return listing.failures.empty() ? 0 : 2;
}
