#pragma once

// Which parts of an input a model's output is due to.

#include <tensorvigil/analyze/attribution/gradients.hpp>
#include <tensorvigil/analyze/attribution/interpret.hpp>
#include <tensorvigil/analyze/attribution/occlusion.hpp>
#include <tensorvigil/analyze/attribution/rollout.hpp>
#include <tensorvigil/analyze/attribution/sampled_gradients.hpp>
#include <tensorvigil/analyze/attribution/shapley.hpp>
