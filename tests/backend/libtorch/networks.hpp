#pragma once

#include <cstdint>
#include <limits>

#include <torch/nn.h>

// The networks that the LibTorch tests and benchmark train.
namespace networks {

namespace nn = torch::nn;

struct cnn : nn::Module {
  nn::Conv2d conv1 = register_module("conv1", nn::Conv2d(1, 16, 3));
  nn::BatchNorm2d norm = register_module("norm", nn::BatchNorm2d(16));
  nn::Conv2d conv2 = register_module("conv2", nn::Conv2d(16, 32, 3));
  nn::Linear fc1 = register_module("fc1", nn::Linear(32 * 5 * 5, 128));
  nn::Linear fc2 = register_module("fc2", nn::Linear(128, 10));

  /// Logits, of images of 1 x 28 x 28.
  torch::Tensor forward(const torch::Tensor& images) {
    torch::Tensor x = torch::max_pool2d(norm(conv1(images)).relu_(), 2);
    x = torch::max_pool2d(torch::relu(conv2(x)), 2).flatten(1);
    return fc2(torch::dropout(torch::relu(fc1(x)), 0.1, is_training()));
  }
};

/// A causal language model.
struct transformer : nn::Module {
  transformer(std::int64_t words, std::int64_t width, std::int64_t layers)
      : tokens(register_module("tokens", nn::Embedding(words, width))),
        places(register_module("places", nn::Embedding(128, width))),
        encoder(register_module(
            "encoder",
            nn::TransformerEncoder(
                nn::TransformerEncoderLayer(
                    nn::TransformerEncoderLayerOptions(width, 4).dim_feedforward(4 * width)),
                layers))),
        head(register_module("head", nn::Linear(width, words))) {}

  /// `ids` are length x batch. `padding`, if given, is batch x length.
  torch::Tensor forward(const torch::Tensor& ids, const torch::Tensor& padding = {}) {
    const std::int64_t length = ids.size(0);
    const torch::Tensor causal =
        torch::full({length, length}, -std::numeric_limits<float>::infinity()).triu(1);
    return head(encoder(tokens(ids) + places(torch::arange(length)).unsqueeze(1), causal, padding));
  }

  nn::Embedding tokens;
  nn::Embedding places;
  nn::TransformerEncoder encoder;
  nn::Linear head;
};

} // namespace networks
