"""Checks the attribution methods against Captum's, on the same networks.

The first is the fixed network of tests/analyze/attribution_test.cpp, and Captum's figures for it
are printed. The second is a pretrained language model. It needs torch, captum and transformers.
"""

import argparse
import ctypes
import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
import transformers
from captum import attr
from torch import Tensor

Model = Callable[[Tensor], Tensor]
CALLBACK = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_size_t, ctypes.c_void_p)


def address(tensor: Tensor | None) -> ctypes.c_void_p:
    return ctypes.c_void_p(None if tensor is None else tensor.data_ptr())


@dataclass
class Ours:
    bridge: ctypes.CDLL
    model: Model
    point: Tensor  # [1, rows, columns]
    baseline: Tensor

    def callback(self, work: Model) -> Any:
        def call(inputs: int, count: int, results: int) -> None:
            batch = torch.empty(count, *self.point.shape[1:])
            ctypes.memmove(batch.data_ptr(), inputs, batch.nbytes)
            out = work(batch).contiguous()
            ctypes.memmove(results, out.data_ptr(), out.nbytes)

        return CALLBACK(call)

    def gradient(self, batch: Tensor) -> Tensor:
        return torch.autograd.grad(self.model(batch.requires_grad_()).sum(), batch)[0]

    def __call__(self, method: str, groups: Tensor | None = None, samples: int = 0) -> Tensor:
        """Gives the values and the standard errors, as two rows."""
        features = self.point.numel() if groups is None else int(groups.max()) + 1
        out = torch.zeros(2, features, dtype=torch.float64)
        if not self.bridge.attribute(
            method.encode(),
            self.callback(self.model),
            self.callback(self.gradient),
            address(self.point),
            address(self.baseline),
            *map(ctypes.c_size_t, self.point.shape[1:]),
            address(groups),
            ctypes.c_size_t(samples),
            address(out),
        ):
            sys.exit(f"{method} was not computed")
        return out


def agrees(name: str, ours: Tensor, theirs: Tensor, both_sample: bool = False) -> bool:
    """Within 1e-4 of the largest value, and 4 standard errors of the difference."""
    values, errors = ours
    theirs = theirs.detach().flatten().double()
    errors = errors * (2**0.5 if both_sample else 1)
    gap = (values - theirs).abs()
    largest = theirs.abs().max()
    passed = bool((gap <= 1e-4 * largest + 4 * errors).all())
    sampled = f", {(gap / errors).max():.1f} standard errors" if errors.any() else ""
    print(f"{name}: off by {gap.max() / largest:.1e} of the largest value{sampled}")
    if len(theirs) <= 6:
        print("  Reference:", ", ".join(f"{value:.6f}" for value in theirs))
    print("  agrees" if passed else "  DIFFERS", flush=True)
    return passed


def weights(layer: int, outputs: int, inputs: int) -> Tensor:
    row, column = torch.arange(outputs).double()[:, None], torch.arange(inputs).double()
    return torch.sin(layer + 1.7 * row + 0.9 * column * (row + 1)).float()


def fixed_network(bridge: ctypes.CDLL) -> list[bool]:
    first, second = weights(1, 8, 6), weights(2, 2, 8)

    def model(batch: Tensor) -> Tensor:
        return torch.tanh(batch.flatten(1) @ first.T) @ second[1]

    x = torch.tensor([[[0.5, -1.0, 1.5], [0.25, 2.0, -0.75]]], requires_grad=True)
    base = torch.tensor([[[0.1, 0.2, -0.3], [0.0, 0.5, 0.25]]])
    ours = Ours(bridge, model, x, base)
    count = 100_000
    tunnel = attr.NoiseTunnel(attr.Saliency(model))
    exact = {
        "integrated_gradients": attr.IntegratedGradients(model).attribute(x, base),
        "gradient_times_input": attr.InputXGradient(model).attribute(x),
        "occlusion": attr.FeatureAblation(model).attribute(x, base),
        "windows": attr.Occlusion(model).attribute(x, (2, 2), baselines=base),
        "shapley_values": attr.ShapleyValues(model).attribute(x, base),
    }
    sampled = {
        "smooth_grad": tunnel.attribute(x, nt_samples=count, stdevs=0.3, abs=False),
        "gradient_shap": attr.GradientShap(model).attribute(x, base, n_samples=count, stdevs=0.3),
    }
    return [
        agrees(
            method,
            ours(method, samples=count if method in sampled else 2000),
            theirs,
            method in sampled,
        )
        for method, theirs in (exact | sampled).items()
    ]


def language_model(bridge: ctypes.CDLL, name: str) -> list[bool]:
    """The logit of the likeliest next token, by the embeddings of a prompt."""
    network = transformers.AutoModelForCausalLM.from_pretrained(name, attn_implementation="eager")
    network.eval().requires_grad_(False)
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    ids = tokenizer("The train to the coast leaves at nine", return_tensors="pt").input_ids
    seen = network(ids, output_attentions=True)
    readout = network.get_output_embeddings().weight[seen.logits[0, -1].argmax()]

    def model(batch: Tensor) -> Tensor:
        return network.base_model(inputs_embeds=batch).last_hidden_state[:, -1] @ readout

    table = network.get_input_embeddings().weight
    x = table[ids]
    base = table.mean(0).expand_as(x).contiguous()
    ours = Ours(bridge, model, x, base)
    tokens = ids.shape[1]
    quarters = (torch.arange(tokens) * 4 // tokens)[None, :, None].expand_as(x).contiguous()

    def by_quarter(method: Any) -> Tensor:
        values = method(model).attribute(x, base, feature_mask=quarters, perturbations_per_eval=4)
        return torch.stack([values[quarters == quarter][0] for quarter in range(4)])

    maps = torch.cat(seen.attentions).contiguous()
    product = torch.eye(tokens)
    for layer in maps:
        product = (layer.mean(0) + torch.eye(tokens)) / 2 @ product
    rolled = torch.zeros(2, tokens, dtype=torch.float64)
    bridge.rollout(address(maps), *map(ctypes.c_size_t, maps.shape[:3]), address(rolled))
    return [
        agrees("attention_rollout (against a matrix product)", rolled, product[-1]),
        agrees(
            "integrated_gradients",
            ours("integrated_gradients"),
            attr.IntegratedGradients(model).attribute(x, base),
        ),
        agrees("occlusion", ours("occlusion", quarters), by_quarter(attr.FeatureAblation)),
        agrees(
            "shapley_values", ours("shapley_values", quarters, 40), by_quarter(attr.ShapleyValues)
        ),
    ]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bridge", help="the library built from attribution_bridge.cpp")
    parser.add_argument("model", nargs="?", help="a causal language model on Hugging Face")
    arguments = parser.parse_args()
    bridge = ctypes.CDLL(arguments.bridge)
    bridge.attribute.restype = ctypes.c_bool
    torch.manual_seed(0)
    passed = fixed_network(bridge)
    if arguments.model:
        passed += language_model(bridge, arguments.model)
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
