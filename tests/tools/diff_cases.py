"""The sides of a diff, written from NumPy arrays as the docs say, and a small language model."""

import base64
import json

import numpy as np
import traces
from safetensors.numpy import save_file


def normal(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape).astype(np.float32)


def safetensors(path, tensors, ordered=True):
    metadata = {"order": json.dumps(list(tensors))} if ordered else None
    save_file({name: np.array(each, order="C") for name, each in tensors.items()}, path, metadata)
    return path


def dump(folder, rows):
    """A row is a name, the values, and the rest of its line in the index."""
    folder.mkdir()
    lines = [{"schema": "tensorvigil/dump/1"}]
    for number, (name, values, more) in enumerate(rows):
        np.save(folder / f"{number}.npy", values)
        lines.append(
            {"name": name, "role": "activation", "step": 0, "file": f"{number}.npy"} | more
        )
    (folder / "index.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))
    return folder


def mapping(path, tensors, **more):
    path.write_text(json.dumps({"schema": "tensorvigil/mapping/1", "tensors": tensors} | more))
    return path


def scramble(x):
    for _ in range(2):
        x = (x ^ x >> 32 ^ 1) * np.uint64(0x9E3779B97F4A7C15)
    return x ^ x >> 29


def fingerprint(values):
    """Of finite values, as docs/traces.md defines it."""
    flat = np.asarray(values, np.float64).ravel()
    p = np.arange(flat.size, dtype=np.uint64)
    r = scramble(p // 64)
    e = scramble(~((r >> 32) % 512 + p % 64))
    weights = (7 / 8 + e % 2**24 / 2**26) * np.where((r ^ e) >> 63, -1, 1)
    sums = np.bincount((((r >> 48) + p) % 64).astype(int), flat * weights, 64)
    exponent = int(np.frexp(np.abs(sums).max())[1]) - 30
    whole = np.rint(np.ldexp(sums, -exponent)).astype("<i4")
    return {"sums": base64.b64encode(whole.tobytes()).decode(), "exponent": exponent}


def trace(path, tensors, fingerprints=True):
    lines = [
        traces.tensor(0, name, values)
        | ({"fingerprint": fingerprint(values)} if fingerprints else {})
        for name, values in tensors.items()
    ]
    return traces.write(path, lines)


def q8_0(x):
    blocks = x.reshape(-1, 32)
    scale = (np.abs(blocks).max(axis=1, keepdims=True) / 127).astype(np.float16).astype(x.dtype)
    return (np.rint(blocks / scale) * scale).reshape(x.shape)


def rotate(x, interleaved):
    tokens, half = x.shape[0], 16
    heads = x.reshape(tokens, -1, 2 * half)
    angle = (np.arange(tokens)[:, None, None] * 1e4 ** (-np.arange(half) / half)).astype(x.dtype)
    first, second = (
        (np.s_[..., 0::2], np.s_[..., 1::2])
        if interleaved
        else (np.s_[..., :half], np.s_[..., half:])
    )
    out = np.empty_like(heads)
    out[first] = heads[first] * np.cos(angle) - heads[second] * np.sin(angle)
    out[second] = heads[first] * np.sin(angle) + heads[second] * np.cos(angle)
    return out


def language_model(dtype=np.float32, operand=lambda x: x, bug=None, seed=0):
    """The activations of 12 layers, in order. As in a trained model, an early layer writes values
    thousands of times the rest into the first token, and the last takes them out again. `operand`
    rounds both factors of each projection. `bug` is in layer 5."""
    random = np.random.default_rng(seed)
    tokens, width, out = 10, 128, {}
    x = random.normal(size=(tokens, width)).astype(np.float32).astype(dtype)
    massive = np.zeros((tokens, width), dtype)
    massive[0, [7, 90]] = 6000, -2500

    def project(values, weight):
        return operand(values) @ operand(weight).T

    def norm(values, epsilon=1e-5):
        return values / np.sqrt((values * values).mean(axis=1, keepdims=True) + dtype(epsilon))

    for layer in range(12):
        here = bug if layer == 5 else None
        weights = random.normal(size=(6, width, width)) / width**0.5
        wq, wk, wv, wo, up, down = weights.astype(np.float32).astype(dtype)
        wk, wv = (wv, wk) if here == "swap" else (wk, wv)
        h = norm(x, 1e-4 if here == "epsilon" else 1e-5)
        q, k, v = project(h, wq), project(h, wk), project(h, wv)
        rq, rk = (rotate(each, here == "rotary") for each in (q, k))
        scores = np.einsum("thd,shd->hts", rq, rk) / dtype(32**0.5)
        odds = np.tril(np.exp(scores - scores.max(axis=2, keepdims=True)))
        shares = odds / odds.sum(axis=2, keepdims=True)
        mixed = np.einsum("hts,shd->thd", shares, v.reshape(tokens, -1, 32)).reshape(tokens, width)
        attended = project(mixed, wo.T.copy() if here == "transpose" else wo)
        x = x + attended
        x = x + project(np.maximum(project(norm(x), up), 0), down)
        if layer == 1:
            x = x + massive
        if layer == 11:
            x = x - massive
        named = {"norm": h, "q": q, "k": k, "v": v, "mixed": mixed, "attention": attended, "out": x}
        out |= {f"layers.{layer}.{name}": each.astype(np.float32) for name, each in named.items()}
    return out
