"""The llama architecture in NumPy, with the names that tools/dump_activations.py gives."""

import numpy as np


def rotate(x, theta):
    """Turns each head's first half against its second. `x` is [head, token, size]."""
    half = x.shape[-1] // 2
    angles = np.outer(np.arange(x.shape[1]), theta ** (-np.arange(half) / half))
    first, second = x[..., :half], x[..., half:]
    cos, sin = np.cos(angles), np.sin(angles)
    return np.concatenate([first * cos - second * sin, second * cos + first * sin], axis=-1)


def attend(q, k, v, config):
    heads = config["num_attention_heads"]
    size = q.shape[-1] // heads
    q, k, v = (x.reshape(len(x), -1, size).swapaxes(0, 1) for x in (q, k, v))
    k, v = (x.repeat(heads // len(x), axis=0) for x in (k, v))
    scores = rotate(q, config["rope_theta"]) @ rotate(k, config["rope_theta"]).mT / np.sqrt(size)
    weights = np.tril(np.exp(scores - scores.max(axis=-1, keepdims=True)))
    mixed = weights / weights.sum(axis=-1, keepdims=True) @ v
    return mixed.swapaxes(0, 1).reshape(-1, heads * size)


def activations(config, weights, ids):
    found = {"input_ids": np.array([ids])}

    def keep(name, x):
        found[name] = np.ascontiguousarray(x[None], np.float32)
        return x

    def linear(name, x):
        return keep(name, x @ weights[f"{name}.weight"].T)

    def norm(name, x):
        rms = np.sqrt((x * x).mean(axis=-1, keepdims=True) + config["rms_norm_eps"])
        return keep(name, x / rms * weights[f"{name}.weight"])

    table = weights["model.embed_tokens.weight"]
    x = keep("model.embed_tokens", table[ids].astype(np.float64))
    for number in range(config["num_hidden_layers"]):
        layer = f"model.layers.{number}"
        y = norm(f"{layer}.input_layernorm", x)
        y = attend(*(linear(f"{layer}.self_attn.{each}_proj", y) for each in "qkv"), config)
        y = linear(f"{layer}.self_attn.o_proj", keep(f"{layer}.self_attn.o_proj.input", y))
        x = keep(f"{layer}.post_attention_layernorm.input", x + y)
        y = norm(f"{layer}.post_attention_layernorm", x)
        gate, up = linear(f"{layer}.mlp.gate_proj", y), linear(f"{layer}.mlp.up_proj", y)
        y = keep(f"{layer}.mlp.down_proj.input", gate / (1 + np.exp(-gate)) * up)
        x = keep(layer, x + linear(f"{layer}.mlp.down_proj", y))
    keep("lm_head", norm("model.norm", x).astype(np.float32) @ table.T)
    return found
