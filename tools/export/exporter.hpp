#pragma once

#include <memory>

#include "commands.hpp"
#include "run/assessment.hpp"
#include "run/rows.hpp"

namespace tensorvigil::tool::exporting {

/// One format. It takes the rows as they are read, and the findings at the end. Destroyed before
/// that, it leaves no file.
class exporter : public row_sink {
public:
  virtual void finish(const assessment& verdict) = 0;
};

std::unique_ptr<exporter> csv_exporter(const export_options& options);
std::unique_ptr<exporter> dot_exporter(const export_options& options);
std::unique_ptr<exporter> perfetto_exporter(const export_options& options);
std::unique_ptr<exporter> tensorboard_exporter(const export_options& options);

} // namespace tensorvigil::tool::exporting
