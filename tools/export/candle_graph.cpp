#include "export/candle_graph.hpp"

#include <array>
#include <cstdint>
#include <cstdio>
#include <memory>
#include <string>
#include <string_view>

#include <tensorvigil/io/candle_graph/writer.hpp>

#include "console.hpp"
#include "output_file.hpp"
#include "run/inputs.hpp"
#include "run/reading.hpp"

namespace tensorvigil::tool {
namespace {

/// Holds text on disk. The run is described first, but is known only once all has been read.
class spool {
public:
  void write(std::string_view text) {
    if (!file_ || std::fwrite(text.data(), 1, text.size(), file_.get()) != text.size()) {
      fail();
    }
    empty_ = false;
  }

  void copy_to(output_file& out) {
    if (!file_ || std::fseek(file_.get(), 0, SEEK_SET) != 0) {
      fail();
    }
    std::array<char, 65'536> block{};
    while (std::feof(file_.get()) == 0 && std::ferror(file_.get()) == 0) {
      out.write({block.data(), std::fread(block.data(), 1, block.size(), file_.get())});
    }
    if (std::ferror(file_.get()) != 0) {
      fail();
    }
  }

  [[nodiscard]] bool empty() const noexcept {
    return empty_;
  }

private:
  struct closer {
    void operator()(std::FILE* file) const noexcept {
      std::fclose(file);
    }
  };

  [[noreturn]] static void fail() {
    throw refusal(detail::system_reason("A temporary file cannot be used: "));
  }

  std::unique_ptr<std::FILE, closer> file_{std::tmpfile()};
  bool empty_ = true;
};

class record_writer : public detail::candle::record_sink {
public:
  record_writer(int version, bool as_lines) : version_(version), as_lines_(as_lines) {}

  void add(const detail::candle::run_record& record) override {
    run_ = record;
  }
  void add(const detail::candle::tensor_record& record) override {
    put(record, 0);
  }
  void add(const detail::candle::operation_record& record) override {
    put(record, 1);
  }
  void add(const detail::candle::gradient_record& record) override {
    put(record, 2);
  }
  void add(const detail::candle::value_record& record) override {
    put(record, 3);
  }
  void add(const detail::candle::edge_record& record) override {
    put(record, 4);
  }

  void write(output_file& out) {
    std::string run;
    detail::candle::encode(run, run_, version_, as_lines_);
    if (as_lines_) {
      out.write(run + '\n');
      parts_[0].records.copy_to(out);
      return;
    }
    out.write(detail::text({R"({"schema":")", detail::candle::candle_graph_schemas[version_ - 1],
                            "\",\n\"run\":", run}));
    for (part& each : parts_) {
      if (!each.records.empty()) {
        out.write(detail::text({",\n\"", each.array, "\":[\n"}));
        each.records.copy_to(out);
        out.write("]");
      }
    }
    out.write("}\n");
  }

private:
  struct part {
    std::string_view array;
    spool records;
  };

  template <class Record>
  void put(Record record, std::size_t place) {
    constexpr detail::candle::record_names names = detail::candle::names_of<Record>;
    // Of two gradients in one step the greater id decides, so ids must sort as they came.
    const std::string number = std::to_string(++count_);
    const std::string id = 'e' + std::string(15 - number.size(), '0') + number;
    record.event_id = record.event_id.empty() ? id : record.event_id;

    part& into = parts_[as_lines_ ? 0 : place];
    into.array = names.array;
    text_ = as_lines_ || into.records.empty() ? "" : ",\n";
    detail::candle::encode(text_, record, version_, as_lines_);
    into.records.write(text_ += as_lines_ ? "\n" : "");
  }

  int version_;
  bool as_lines_;
  detail::candle::run_record run_;
  std::array<part, 5> parts_;
  std::uint64_t count_ = 0;
  std::string text_;
};

} // namespace

void export_candle_graph(const export_options& options) {
  output_file out(options.output, options.traces.paths);
  record_writer records(options.candle_version.value_or(3), !options.output.ends_with(".json"));
  reading traces(options.traces, load_settings(options.traces), {.records = &records});
  traces.advance(false);
  records.write(out);
  out.commit();
  for (const std::string& caveat : traces.verdict().caveats) {
    warn(caveat);
  }
}

} // namespace tensorvigil::tool
