#pragma once

#include <vector>

#include <tensorvigil/io/candle_graph/records.hpp>

namespace tensorvigil::tool {

/// Gives each record to several sinks.
class record_fan_out : public runtime::record_sink {
public:
  std::vector<record_sink*> sinks;

  void add(const runtime::run_record& record) override {
    tell(record);
  }
  void add(const runtime::tensor_record& record) override {
    tell(record);
  }
  void add(const runtime::operation_record& record) override {
    tell(record);
  }
  void add(const runtime::gradient_record& record) override {
    tell(record);
  }
  void add(const runtime::value_record& record) override {
    tell(record);
  }
  void add(const runtime::edge_record& record) override {
    tell(record);
  }

private:
  void tell(const auto& record) {
    for (record_sink* sink : sinks) {
      sink->add(record);
    }
  }
};

} // namespace tensorvigil::tool
