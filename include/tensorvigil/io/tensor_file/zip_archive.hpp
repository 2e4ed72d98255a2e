#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

// Otherwise miniz takes zlib's names, which a host may be using.
#ifndef MINIZ_NO_ZLIB_COMPATIBLE_NAMES
#define MINIZ_NO_ZLIB_COMPATIBLE_NAMES
#endif
#include <miniz.h>

#include <tensorvigil/core/text.hpp>
#include <tensorvigil/io/failure.hpp>
#include <tensorvigil/io/tensor_file/byte_source.hpp>
#include <tensorvigil/io/tensor_file/crc32.hpp>
#include <tensorvigil/io/tensor_file/input_file.hpp>

// miniz reads the directory and inflates. Members are streamed apart from its archive object, which
// threads cannot share.
namespace tensorvigil::detail {

struct zip_member {
  std::string name = {};
  std::uint64_t header = 0; ///< where its local header starts
  std::uint64_t data = 0;   ///< and where that ends
  std::uint64_t packed_size = 0;
  std::uint64_t size = 0;
  std::uint32_t crc = 0;
  bool deflated = false;

  [[nodiscard]] std::string place() const {
    return text({"member ", quoted{name}});
  }
};

/// Reads a member from its start. The read that reaches its end checks the size and the checksum.
class zip_member_reader {
public:
  zip_member_reader(const found_file& archive, const zip_member& member)
      : input_(archive), member_(&member) {
    if (member.deflated && mz_inflateInit2(&stream_, -MZ_DEFAULT_WINDOW_BITS) != MZ_OK) {
      fail("there is no memory to inflate it.");
    }
  }
  zip_member_reader(const zip_member_reader&) = delete;
  zip_member_reader& operator=(const zip_member_reader&) = delete;
  ~zip_member_reader() {
    mz_inflateEnd(&stream_);
  }

  bool read(std::span<std::byte> out) {
    if (!member_->deflated) {
      input_.read(member_->data + given_, out);
    } else if (inflate_into(out) != out.size()) {
      fail(text({"it inflates to less than the ", member_->size, " bytes that it claims."}));
    }
    sum_.add(out);
    given_ += out.size();
    if (given_ == member_->size) {
      std::byte surplus[1];
      if (member_->deflated && inflate_into(surplus) != 0) {
        fail(text({"it inflates to more than the ", member_->size, " bytes that it claims."}));
      } else if (sum_.value() != member_->crc) {
        fail("its CRC does not match: the data is corrupt.");
      }
    }
    return !error();
  }

  [[nodiscard]] const std::optional<failure>& error() const noexcept {
    return input_.error() ? input_.error() : error_;
  }

private:
  /// Gives the number of bytes made.
  std::size_t inflate_into(std::span<std::byte> out) {
    stream_.next_out = reinterpret_cast<unsigned char*>(out.data());
    stream_.avail_out = static_cast<unsigned>(out.size());
    while (stream_.avail_out != 0 && !ended_ && !error()) {
      if (stream_.avail_in == 0) {
        packed_ = input_.text_at(member_->data + taken_,
                                 std::min(member_->packed_size - taken_, chunk_bytes / 8));
        taken_ += packed_.size();
        stream_.next_in = reinterpret_cast<const unsigned char*>(packed_.data());
        stream_.avail_in = static_cast<unsigned>(packed_.size());
      }
      const int status = mz_inflate(&stream_, MZ_NO_FLUSH);
      ended_ = status == MZ_STREAM_END;
      if (!ended_ && status != MZ_OK) {
        fail("its compressed data is corrupt or cut short.");
      }
    }
    return out.size() - stream_.avail_out;
  }

  void fail(std::string reason) {
    error_ = error_.value_or(failure{input_.found().path, member_->place(), std::move(reason)});
  }

  input_file input_;
  const zip_member* member_;
  mz_stream stream_ = {};
  std::string packed_;
  std::uint64_t taken_ = 0;
  std::uint64_t given_ = 0;
  bool ended_ = false;
  crc32_sum sum_;
  std::optional<failure> error_;
};

inline byte_source bytes_of(found_file archive, zip_member member) {
  return [archive = std::move(archive), member = std::move(member)](
             std::uint64_t offset, std::uint64_t size, const chunk_sink& sink) {
    zip_member_reader reader(archive, member);
    const auto fill = [&](std::span<std::byte> chunk) { return reader.read(chunk); };
    if (pump(offset, fill, [](std::span<std::byte> /*skipped*/) {})) {
      pump(size, fill, sink);
    }
    return reader.error();
  };
}

/// Completes a member from its entry in the directory. Gives what is wrong with it, if anything.
inline std::string locate_member(input_file& input, const mz_zip_archive_file_stat& entry,
                                 zip_member& member) {
  if (entry.m_is_encrypted != 0) {
    return "it is encrypted.";
  }
  if (entry.m_method != 0 && entry.m_method != MZ_DEFLATED) {
    return text({"its compression method is ", entry.m_method, "; stored and deflate are read."});
  }
  member.header = entry.m_local_header_ofs;
  member.packed_size = entry.m_comp_size;
  member.size = entry.m_uncomp_size;
  member.crc = entry.m_crc32;
  member.deflated = entry.m_method == MZ_DEFLATED;

  // 30 bytes, which end in the lengths of the two fields that follow them.
  const std::string local = input.text_at(member.header, 30);
  if (local.size() != 30 || !local.starts_with("PK\3\4")) {
    return text({"it has no header at byte ", member.header, "."});
  }
  member.data =
      member.header + 30 + little_endian(local.substr(26, 2)) + little_endian(local.substr(28, 2));
  const std::uint64_t file_size = input.found().size;
  if (member.data > file_size || member.packed_size > file_size - member.data) {
    return "it runs past the end of the file.";
  }
  constexpr std::uint64_t best_ratio = 1032; // deflate needs two bits for a match of 258 bytes
  if (member.deflated ? member.size / best_ratio > member.packed_size
                      : member.size != member.packed_size) {
    return text({"it claims ", member.size, " bytes, which its ", member.packed_size,
                 " in the archive cannot hold."});
  }
  return {};
}

/// How miniz reads an archive's directory.
struct zip_directory_reader {
  input_file* input;
  mz_zip_archive zip = {};

  static std::size_t read(void* opaque, mz_uint64 at, void* buffer, std::size_t size) {
    auto& [file, archive] = *static_cast<zip_directory_reader*>(opaque);
    // miniz 3.1 takes the placeholder of a zip64 offset for an offset of 4 GiB, and so refuses what
    // Python writes between 2 and 4 GiB. Once it has found the directory, it is told of no end to
    // the file. `locate_member` checks the true offsets.
    if (at != 0 && at == archive.m_central_directory_file_ofs) {
      archive.m_archive_size = ~mz_uint64{0};
    }
    const bool within = at <= file->found().size && size <= file->found().size - at;
    return within && file->read(at, {static_cast<std::byte*>(buffer), size}) ? size : 0;
  }
};

/// Lists the files in an archive, in the order in which they lie.
inline std::optional<failure> read_zip_directory(input_file& input, std::vector<zip_member>& out) {
  const std::string& path = input.found().path;
  zip_directory_reader reader{&input};
  mz_zip_archive& zip = reader.zip;
  zip.m_pIO_opaque = &reader;
  zip.m_pRead = zip_directory_reader::read;
  const auto broken = [&] {
    return input.error().value_or(failure{path, "the zip directory",
                                          text({"the file is truncated or corrupt (",
                                                mz_zip_get_error_string(zip.m_last_error), ")."})});
  };
  if (mz_zip_reader_init(&zip, input.found().size, MZ_ZIP_FLAG_DO_NOT_SORT_CENTRAL_DIRECTORY) ==
      0) {
    return broken();
  }
  const std::unique_ptr<mz_zip_archive, mz_bool (*)(mz_zip_archive*)> open(&zip, mz_zip_reader_end);

  for (mz_uint index = 0; index < mz_zip_reader_get_num_files(&zip); ++index) {
    mz_zip_archive_file_stat entry = {};
    if (mz_zip_reader_file_stat(&zip, index, &entry) == 0) {
      return broken();
    }
    // The entry's own copy of the name is cut short.
    const mz_uint room = mz_zip_reader_get_filename(&zip, index, nullptr, 0);
    zip_member member{std::string(room, '\0')};
    mz_zip_reader_get_filename(&zip, index, member.name.data(), room);
    member.name.pop_back();
    if (const std::string problem = locate_member(input, entry, member); !problem.empty()) {
      return input.error().value_or(failure{path, member.place(), problem});
    }
    if (!member.name.ends_with('/')) {
      out.push_back(std::move(member));
    }
  }

  // Members that share their bytes are how a small archive comes to hold petabytes.
  std::sort(out.begin(), out.end(),
            [](const zip_member& a, const zip_member& b) { return a.header < b.header; });
  for (std::size_t i = 1; i < out.size(); ++i) {
    if (out[i].header < out[i - 1].data + out[i - 1].packed_size) {
      return failure{path, out[i].place(), text({"it overlaps ", out[i - 1].place(), "."})};
    }
  }
  return std::nullopt;
}

} // namespace tensorvigil::detail
