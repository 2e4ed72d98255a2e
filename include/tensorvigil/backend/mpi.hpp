#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include <mpi.h>

#include <tensorvigil/analyze/rank_check.hpp>

namespace tensorvigil {

/// A `rank_group` on a duplicate of a communicator, so that its messages never meet the host's, and
/// their errors never reach the host's handler. Making one is a collective.
class mpi_group {
public:
  explicit mpi_group(MPI_Comm communicator) : parts_(new parts) {
    parts& own = *parts_;
    int across = 0;
    if (!is_running()) {
      own.failure = "MPI is not running. Attach between MPI_Init and MPI_Finalize";
    } else if (communicator == MPI_COMM_NULL) {
      own.failure = "the communicator is MPI_COMM_NULL";
    } else if (!own.passes("MPI_Comm_test_inter", MPI_Comm_test_inter(communicator, &across))) {
      return;
    } else if (across != 0) {
      own.failure = "the communicator joins two groups. Merge them with MPI_Intercomm_merge";
    } else {
      own.open(communicator);
    }
  }

  [[nodiscard]] int rank() const noexcept {
    return parts_->rank;
  }
  [[nodiscard]] int size() const noexcept {
    return parts_->size;
  }

  rank_progress start(std::span<const std::byte> record) {
    parts& own = *parts_;
    if (own.failure.empty() && !is_running()) {
      own.failure = "MPI has been finalized";
    }
    if (own.failure.empty() && (record.size() == own.buffer.size() || own.retype(record.size()))) {
      own.buffer.assign(record.begin(), record.end());
      own.passes("MPI_Iallreduce", MPI_Iallreduce(MPI_IN_PLACE, own.buffer.data(), 1, own.type,
                                                  own.operation, own.communicator, &own.request));
    }
    return {.failure = own.failure};
  }

  rank_progress poll() {
    int done = 0;
    const bool sound =
        parts_->passes("MPI_Test", MPI_Test(&parts_->request, &done, MPI_STATUS_IGNORE));
    return {sound && done != 0, parts_->failure};
  }

  [[nodiscard]] std::span<const std::byte> merged() const noexcept {
    return parts_->buffer;
  }

private:
  static bool is_running() noexcept {
    int begun = 0;
    int over = 0;
    return MPI_Initialized(&begun) == MPI_SUCCESS && MPI_Finalized(&over) == MPI_SUCCESS &&
           begun != 0 && over == 0;
  }

  // NOLINTNEXTLINE(readability-non-const-parameter): MPI gives the signature
  static void merge(void* from, void* into, int* count, MPI_Datatype* type) {
    int bytes = 0;
    if (MPI_Type_size(*type, &bytes) == MPI_SUCCESS) {
      const auto size = static_cast<std::size_t>(bytes);
      for (std::size_t i = 0; std::cmp_less(i, *count); ++i) {
        merge_rank_records({static_cast<const std::byte*>(from) + i * size, size},
                           {static_cast<std::byte*>(into) + i * size, size});
      }
    }
  }

  struct parts {
    bool passes(const char* call, int status) {
      if (status != MPI_SUCCESS) {
        char words[MPI_MAX_ERROR_STRING] = {};
        int length = 0;
        const bool worded = MPI_Error_string(status, words, &length) == MPI_SUCCESS;
        failure = detail::text(
            {call, " failed with ", worded ? detail::fragment(detail::quoted{words}) : status});
      }
      return status == MPI_SUCCESS;
    }

    bool open(MPI_Comm given) {
      return passes("MPI_Comm_dup", MPI_Comm_dup(given, &communicator)) &&
             passes("MPI_Comm_set_errhandler",
                    MPI_Comm_set_errhandler(communicator, MPI_ERRORS_RETURN)) &&
             passes("MPI_Comm_rank", MPI_Comm_rank(communicator, &rank)) &&
             passes("MPI_Comm_size", MPI_Comm_size(communicator, &size)) &&
             passes("MPI_Op_create", MPI_Op_create(merge, 1, &operation));
    }

    /// A record is one element, or MPI might reduce it in pieces.
    bool retype(std::size_t bytes) {
      return (type == MPI_DATATYPE_NULL || passes("MPI_Type_free", MPI_Type_free(&type))) &&
             passes("MPI_Type_contiguous",
                    MPI_Type_contiguous(static_cast<int>(bytes), MPI_BYTE, &type)) &&
             passes("MPI_Type_commit", MPI_Type_commit(&type));
    }

    MPI_Comm communicator = MPI_COMM_NULL;
    MPI_Datatype type = MPI_DATATYPE_NULL;
    MPI_Op operation = MPI_OP_NULL;
    MPI_Request request = MPI_REQUEST_NULL;
    int rank = 0;
    int size = 1;
    std::vector<std::byte> buffer;
    std::string failure;
  };

  struct release {
    void operator()(parts* own) const noexcept {
      if (is_running()) {
        if (own->request != MPI_REQUEST_NULL) {
          return; // a collective cannot be cancelled, and may yet write to its buffer
        }
        if (own->type != MPI_DATATYPE_NULL) {
          MPI_Type_free(&own->type);
        }
        if (own->operation != MPI_OP_NULL) {
          MPI_Op_free(&own->operation);
        }
        if (own->communicator != MPI_COMM_NULL) {
          MPI_Comm_free(&own->communicator);
        }
      }
      delete own;
    }
  };

  std::unique_ptr<parts, release> parts_;
};

/// Joins the ranks of a communicator. Every one must call it, on the thread that ends the steps.
template <class Pipeline>
TENSORVIGIL_INLINE auto attach(Pipeline& debug, MPI_Comm communicator) {
  return detail::ranks::attach(debug, [&] { return mpi_group(communicator); });
}

} // namespace tensorvigil
