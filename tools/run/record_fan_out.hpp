#pragma once

#include <vector>

#include <tensorvigil/io/candle_graph/records.hpp>

namespace tensorvigil::tool {

/// Gives each record to several sinks.
class record_fan_out : public detail::candle::record_sink {
public:
  std::vector<record_sink*> sinks;

  void add(const detail::candle::run_record& record) override {
    tell(record);
  }
  void add(const detail::candle::tensor_record& record) override {
    tell(record);
  }
  void add(const detail::candle::operation_record& record) override {
    tell(record);
  }
  void add(const detail::candle::gradient_record& record) override {
    tell(record);
  }
  void add(const detail::candle::value_record& record) override {
    tell(record);
  }
  void add(const detail::candle::edge_record& record) override {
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
