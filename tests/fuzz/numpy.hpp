#pragma once

#include <cstddef>
#include <cstdio>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <tensorvigil/io/npy_writer.hpp>
#include <tensorvigil/io/tensor_files.hpp>

#include "stored_tensors.hpp"
#include "target.hpp"

// .npy files, and zip archives of them.
namespace fuzz::numpy {

inline std::string array(char version, const std::string& dictionary, std::size_t bytes) {
  return std::string("\x93NUMPY") + version + '\0' +
         little_endian(dictionary.size(), version == 1 ? 2 : 4) + dictionary +
         counting_bytes(bytes);
}

inline std::string archive(const std::vector<std::pair<std::string, std::string>>& members,
                           mz_uint level, mz_uint flags = 0) {
  mz_zip_archive zip = {};
  mz_zip_writer_init_heap_v2(&zip, 0, 0, flags);
  for (const auto& [name, bytes] : members) {
    mz_zip_writer_add_mem(&zip, name.c_str(), bytes.data(), bytes.size(), level);
  }
  void* data = nullptr;
  std::size_t size = 0;
  require(mz_zip_writer_finalize_heap_archive(&zip, &data, &size) != 0, "miniz writes an archive");
  const std::string out(static_cast<const char*>(data), size);
  mz_free(data);
  mz_zip_writer_end(&zip);
  return out;
}

inline inputs seeds() {
  const inputs arrays = {
      array(1, "{'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }  \n", 24),
      array(2, "{'descr': '>i2', 'fortran_order': True, 'shape': (3L, 5L, 4L)}", 120),
      array(3, R"({"shape": (), "descr": ">f8", "fortran_order": True})", 8),
      array(1, "{'descr':'|b1','fortran_order':True,'shape':(1,2,1,1,1,1,1,2,1,3)}", 12),
      array(1, "{'descr':'<u8','fortran_order':True,'shape':(1073741824,0,1073741824)}", 0),
      array(1, "{'descr': [('a\\'', '<f4', (2,))], 'fortran_order': False, 'shape': (1,)}", 8)};
  inputs all = arrays;
  for (const mz_uint level : {0U, 6U}) {
    all.push_back(archive({{"a.npy", arrays[0]}, {"b/", ""}, {"b/c", arrays[1]}}, level));
    all.push_back(archive({{"a.npy", arrays[2]}}, level, MZ_ZIP_FLAG_WRITE_ZIP64));
  }
  all.push_back(archive({{"__MACOSX/a.npy", ""}, {"model/data.pkl", "\x80\x02"}}, 0));
  return all;
}

inline void require_copy(const std::string& path, const tensorvigil::stored_tensor& tensor) {
  const auto copies = list_and_read(path);
  require(copies.size() == 1 && copies[0].type == tensor.type, "a copy has the same type");
  require(values_of(copies[0]) == values_of(tensor), "a copy has the same values");
}

inline void run(std::string_view input) {
  const auto tensors = list_and_read(scratch_file("input", input));
  if (!input.starts_with("\x93NUMPY") || tensors.empty() || !tensors[0].type) {
    return;
  }
  // Few changes to an archive get past its checksums, so an array is put into a sound one.
  const mz_uint level = input.size() % 2;
  require_copy(scratch_file("copy.npz", archive({{"a.npy", std::string(input)}}, level)),
               tensors[0]);

  const std::string path = scratch_path("copy.npy");
  std::FILE* const file = std::fopen(path.c_str(), "wb");
  require(file != nullptr && write_npy(file, tensorvigil::stored_values(tensors[0])),
          "what was read can be written");
  std::fclose(file);
  require_copy(path, tensors[0]);
}

} // namespace fuzz::numpy
