#pragma once

// The pipeline, its presets and the usual actions. The trace, the dump, the prompt, hooks, the
// analyses and the engines have headers of their own.

#include <tensorvigil/act/abort_process.hpp>
#include <tensorvigil/act/analyze_tensor.hpp>
#include <tensorvigil/act/log_tensor.hpp>
#include <tensorvigil/act/log_warning.hpp>
#include <tensorvigil/act/save_tensor.hpp>
#include <tensorvigil/act/stop_execution.hpp>
#include <tensorvigil/act/throw_exception.hpp>
#include <tensorvigil/act/visualize_tensor.hpp>
#include <tensorvigil/analyze/made_by.hpp>
#include <tensorvigil/backend/raw.hpp>
#include <tensorvigil/collect/debug_info.hpp>
#include <tensorvigil/collect/fingerprints.hpp>
#include <tensorvigil/collect/gradient_flow.hpp>
#include <tensorvigil/config/debug_config.hpp>
#include <tensorvigil/pipeline/overhead_budget.hpp>
#include <tensorvigil/pipeline/pipeline.hpp>
#include <tensorvigil/pipeline/presets.hpp>
#include <tensorvigil/probe.hpp>
#include <tensorvigil/simd/level.hpp>
#include <tensorvigil/stat/scan.hpp>
#include <tensorvigil/stat/summarize.hpp>
