#pragma once

#include <string_view>

namespace tensorvigil::detail {

/// The reproduce.py of every bundle. It is fixed, so that no text of a user's becomes code.
// clang-format off
inline constexpr std::string_view reproduce_script = R"python(#!/usr/bin/env python3
"""Recomputes the op of the incident.json beside it, in NumPy.

Exits with 0 if the fault reproduces, 1 if it does not, and 2 if the op cannot be recomputed.
"""

import json
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

Array = Any
FOLDER = Path(__file__).parent
# The bits of the significand, the least exponent of a normal number, and the largest value.
FORMATS = {
    "f32": (24, -126, 3.4028234663852886e38),
    "bf16": (8, -126, 3.3895313892515355e38),
    "f16": (11, -14, 65504.0),
    "f8_e5m2": (3, -14, 57344.0),
    "f8_e4m3fn": (4, -6, 448.0),
}
FUNCTIONS: dict[str, Callable[[Array], Array]] = {
    "to|tocopy|typeas|cast|castlike|cpy|dup|cont|autocastto.*": lambda x: x,
    "reciprocal": lambda x: 1 / x,
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "square|sqr": np.square,
    "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "silu": lambda x: x / (1 + np.exp(-x)),
    "relu": lambda x: np.maximum(x, 0),
    "softsign": lambda x: x / (1 + abs(x)),
    "atan": np.arctan,
    **{f: getattr(np, f) for f in ("log", "log2", "log10", "log1p", "exp", "exp2", "expm1")},
    **{f: getattr(np, f) for f in ("sqrt", "sinh", "cosh", "tanh")},
}


class UnableError(Exception):
    """The bundle or this script lacks what it takes."""


def load(entry: dict[str, Any]) -> Array:
    if "file" not in entry:
        raise UnableError(f"{entry['name']!a} is absent: {entry['absent']!a}")
    return np.load(FOLDER / Path(entry["file"]).name, allow_pickle=False)


def rounded(x: Array, dtype: str) -> Array:
    if dtype not in FORMATS:
        return x
    bits, least, largest = FORMATS[dtype]
    unit = np.maximum(np.frexp(x)[1] - 1, least) - (bits - 1)
    x = np.ldexp(np.rint(np.ldexp(x, -unit)), unit)
    return np.where(abs(x) > largest, np.nan if dtype == "f8_e4m3fn" else x * np.inf, x)


class Op:
    """Works in doubles, and rounds its inputs and each of its steps to `inside`."""

    def __init__(self, op: dict[str, Any], shape: list[int], inside: str, shift: bool) -> None:
        self.op, self.shape, self.inside, self.shift = op, shape, inside, shift
        self.name = op["type"].replace("_", "").lower()
        self.ggml = op["type"].isupper()
        self.count = len(op["inputs"])

    def q(self, x: Array) -> Array:
        return rounded(x, self.inside)

    def arg(self, position: int) -> Array:
        x = load(self.op["inputs"][position])
        return x if x.dtype == bool else self.q(x.astype(np.float64))

    def setting(self, name: str, default: Any = None) -> Any:
        text = self.op["attributes"].get(name)
        return default if text is None else json.loads(re.sub(r"\.(?!\d)", ".0", text.lower()))

    def beside(self, b: Array, a: Array) -> Array:
        """ggml broadcasts by repeating the whole of an axis."""
        if not self.ggml:
            return b
        b = np.array(b, ndmin=a.ndim)
        return np.tile(b, [n // m for n, m in zip(a.shape, b.shape, strict=True)])

    def product(self, a: Array, b: Array) -> Array:
        """a @ b.T, where a group of a's matrices may share one of b's."""
        for axis in range(-min(a.ndim, b.ndim), -2):
            b = np.repeat(b, max(a.shape[axis] // b.shape[axis], 1), axis)
        return self.q(a @ (np.swapaxes(b, -1, -2) if b.ndim > 1 else b))

    def total(self, x: Array, axes: tuple[int, ...]) -> Array:
        """A partial sum that overflows stays infinite."""
        for axis in axes:
            partial = self.q(np.cumsum(x, axis))
            lost = np.where(np.isinf(partial), partial, 0).sum(axis, keepdims=True)
            x = self.q(x.sum(axis, keepdims=True)) + lost
        return x

    def mean(self, x: Array, axes: tuple[int, ...], less: float = 0) -> Array:
        return self.q(self.total(x, axes) / (np.prod([x.shape[i] for i in axes]) - less))

    def reduced(self, x: Array) -> tuple[int, ...]:
        given = self.setting("dim", self.setting("axes"))
        if given is None and self.count > 1:
            given = self.arg(1)
        if np.size(given) == 0 or (given is None and np.prod(self.shape) == 1):
            return tuple(range(x.ndim))
        return tuple(int(i) for i in np.ravel(-1 if given is None else given))

    def masked(self, x: Array, position: int) -> Array:
        if self.setting("max_bias", 0) or self.setting("logit_softcap", 0):
            raise UnableError("it has slopes or a cap")
        if self.count <= position:
            return x
        mask = self.arg(position)
        if mask.dtype == bool:
            return np.where(mask, x, -np.inf)
        if self.ggml and min(mask.ndim, x.ndim) > 1:
            mask = mask[..., : x.shape[-2], :]  # its rows may be padded
        return self.q(x + self.beside(mask, x))

    def softmax(self, x: Array, log: bool = False) -> Array:
        axis = self.setting("dim", self.setting("axis", -1))
        x = self.q(x - x.max(axis, keepdims=True)) if self.shift else x
        powers = self.q(np.exp(x))
        total = self.total(powers, (axis,))
        return x - np.log(total) if log else powers / total

    def attention(self) -> Array:
        query, key, value = (self.arg(i) for i in range(3))
        scores = self.product(query, key) * self.setting("scale", query.shape[-1] ** -0.5)
        if self.setting("is_causal"):
            scores = np.where(np.tri(*scores.shape[-2:]) > 0, scores, -np.inf)
        weights = self.q(self.softmax(self.masked(scores, 3)))
        out = self.product(weights, np.swapaxes(value, -1, -2))
        return np.swapaxes(out, -2, -3) if self.ggml and out.ndim > 2 else out

    def normalised(self, x: Array, centred: bool) -> Array:
        axes = tuple(range(-np.size(self.setting("normalized_shape", 0)), 0))
        x = self.q(x - self.mean(x, axes)) if centred else x
        epsilon = self.setting("eps", self.setting("epsilon", 1e-5))
        x = self.q(x / self.q(np.sqrt(self.q(self.mean(self.q(x * x), axes) + epsilon))))
        x = self.q(x * self.arg(1)) if self.count > 1 else x
        return x + self.arg(2) if self.count > 2 else x

    def convolution(self, x: Array, weight: Array) -> Array:
        rank, groups = weight.ndim - 2, self.setting("groups", 1)
        if self.ggml or self.setting("transposed"):
            raise UnableError("this script has no such convolution")
        pad, stride, gap = (
            np.resize(self.setting(name, usual), rank)
            for name, usual in (("padding", 0), ("stride", 1), ("dilation", 1))
        )
        x = np.pad(x, [(0, 0), (0, 0), *zip(pad, pad, strict=True)])
        reach = (np.array(weight.shape[2:]) - 1) * gap + 1
        x = np.lib.stride_tricks.sliding_window_view(x, reach, tuple(range(-rank, 0)))
        x = x[(..., *(slice(None, None, step) for step in (*stride, *gap)))]
        shared = ([1, *range(-rank, 0)], [1, *range(-rank, 0)])
        parts = zip(np.split(x, groups, 1), np.split(weight, groups), strict=True)
        out = self.q(np.concatenate([np.tensordot(*pair, shared) for pair in parts], -1))
        return np.moveaxis(out + (self.arg(2) if self.count > 2 else 0), -1, 1)

    def compute(self) -> Array:
        def named(pattern: str) -> bool:
            return re.fullmatch(pattern, self.name) is not None

        arg, q, setting = self.arg, self.q, self.setting
        if named("copy"):
            return np.broadcast_to(arg(self.count - 1), self.shape)
        x = arg(0)
        for pattern, function in FUNCTIONS.items():
            if named(pattern):
                return function(x)
        if named("add1?|r?sub|subtract"):
            x, y = (arg(1), x) if named("rsub") else (x, self.beside(arg(1), x))
            return x + (1 if named("add1?") else -1) * q(setting("alpha", 1) * y)
        if named("mul|multiply|div|divide|truedivide"):
            return (np.multiply if named("mul.*") else np.divide)(x, self.beside(arg(1), x))
        if named("pow"):
            return x ** arg(1)
        if named("scale"):
            return q(x * (arg(1) if self.count > 1 else setting("scale", 1))) + setting("bias", 0)
        if named("swiglu"):
            gate, up = (x, arg(1)) if self.count > 1 else np.split(x, 2, -1)
            gate, up = (up, gate) if setting("op_params", [0, 0])[1] else (gate, up)
            return q(gate / (1 + np.exp(-gate))) * up
        if named("mulmat"):
            return self.product(arg(1), x)
        if named("linear"):
            return self.product(x, arg(1)) + (arg(2) if self.count > 2 else 0)
        if named("b?mm|mv|dot|matmul"):
            return x @ arg(1)
        if named("addmm|baddbmm"):
            return setting("beta", 1) * x + setting("alpha", 1) * q(arg(1) @ arg(2))
        if named("gemm"):
            x, y = x.T if setting("transA") else x, arg(1)
            y = y.T if setting("transB", x.shape[1] != y.shape[0]) else y
            bias = setting("beta", 1) * arg(2) if self.count > 2 else 0
            return setting("alpha", 1) * q(x @ y) + bias
        if named("conv|conv.d|convolution"):
            return self.convolution(x, arg(1))
        if named("(log)?softmax"):
            return self.softmax(self.masked(q(x * setting("scale", 1)), 1), named("log.*"))
        if named("attention|scaleddotproduct.*attention(forcpu)?|flashattnext"):
            return self.attention()
        if named(".*rmsnorm(alization)?|simplifiedlayernormalization"):
            return self.normalised(x, centred=False)
        if named("(native)?layernorm(alization)?") or (self.ggml and named("norm")):
            return self.normalised(x, centred=True)
        if named("(reduce)?(sum|mean)|sumrows"):
            return (self.mean if named(".*mean") else self.total)(x, self.reduced(x))
        if named("var|std"):
            axes = self.reduced(x)
            less = setting("correction", setting("unbiased", 1))
            variance = self.mean(q(q(x - self.mean(x, axes)) ** 2), axes, less)
            return np.sqrt(variance) if named("std") else variance
        if named("norm|linalgvectornorm|reducel2") and setting("ord", setting("p", 2)) == 2:
            return np.sqrt(self.total(q(x * x), self.reduced(x)))
        raise UnableError("this script does not know it")


def agree(ours: Array, theirs: Array, dtype: str) -> bool:
    """Where the values are not finite, or else what they are. Kernels differ on NaN and Inf."""
    finite = np.isfinite(theirs)
    if not finite.all():
        return bool((np.isfinite(ours) == finite).all())
    tolerance = max(2.0 ** (3 - FORMATS.get(dtype, (53,))[0]), 2.0**-7)
    return bool((abs(ours - theirs) <= tolerance * abs(theirs).max(initial=0)).all())


def reproduce(incident: dict[str, Any]) -> int:
    if "op" not in incident:
        raise UnableError("the engine did not say which op it was")
    op, output = incident["op"], incident["output"]
    theirs, dtype = load(output).astype(np.float64), output["dtype"]
    mechanism = incident["finding"].get("cause", {}).get("mechanism")
    if np.isfinite(theirs).all() and mechanism != "absorbed_infinity":
        raise UnableError("its output is finite, and the finding is not about this one call")
    for each in op["inputs"] if str(mechanism).startswith("bad_") else []:
        if "file" in each and np.array_equal(load(each), theirs, equal_nan=True):
            raise UnableError(f"what is at fault is its input {each['name']!a}, made earlier")
    print(f"The op {op['type']!a} gave {np.sum(~np.isfinite(theirs))} non-finite values.")
    ways = [("f64", True, f"with its result in {dtype}"), (dtype, True, f"in {dtype} throughout")]
    ways += [("f16", True, "if it works in f16 inside")]
    ways += [(dtype, False, "if the softmax does not subtract each row's maximum")]
    for inside, shift, how in ways:
        ours = rounded(Op(op, output["shape"], inside, shift).compute(), dtype)
        if agree(np.reshape(ours, theirs.shape), theirs, dtype):
            if inside == "f64" and np.isfinite(theirs).all() and sound(op):
                break  # exact arithmetic on sound inputs gives the same
            print(f"The fault reproduces, {how}.")
            return 0
    print("The fault does not reproduce. Suspect the kernel, or a setting that was not recorded.")
    return 1


def sound(op: dict[str, Any]) -> bool:
    return all(np.isfinite(load(each)).all() for each in op["inputs"] if "file" in each)


def main() -> int:
    try:
        incident = json.loads((FOLDER / "incident.json").read_text(encoding="utf-8"))
        with np.errstate(all="ignore"):
            return reproduce(incident)
    except (UnableError, OSError, ValueError, TypeError, LookupError) as error:
        print(f"The op cannot be recomputed: {error}.")
        return 2


if __name__ == "__main__":
    sys.exit(main())
)python";
// clang-format on

} // namespace tensorvigil::detail
