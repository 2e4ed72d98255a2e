"""Writes traces from NumPy arrays, going only by docs/traces.md."""

import json
import struct

import numpy as np

BEGAN = 1_790_000_000_000_000


def header(run="a", segment=1, **more):
    return {
        "kind": "header",
        "schema": "tensorvigil/trace/1",
        "run": run,
        "segment": segment,
        "began": BEGAN,
        "sampling_rate": 1,
        "statistics_only": False,
        "detectors": [],
    } | more


def bits(magnitude):
    return struct.unpack("<Q", struct.pack("<d", magnitude))[0]


def magnitude_bins(magnitudes):
    low, high = float(magnitudes.min()), float(magnitudes.max())
    shift = next(s for s in range(64) if (bits(high) >> s) - (bits(low) >> s) < 1024)
    places = (magnitudes.view(np.int64) >> shift) - (bits(low) >> shift)
    return {"low": low, "high": high, "counts": np.bincount(places).tolist()}


def tensor(step, site, values, role="activation", histogram=False, **more):
    array = np.asarray(values, dtype=np.float64)
    flat = array.ravel()
    finite = flat[np.isfinite(flat)]
    kinds = {"nan": np.isnan(flat), "+inf": np.isposinf(flat), "-inf": np.isneginf(flat)}
    mean = float(finite.mean()) if finite.size else 0.0
    line = {
        "kind": "tensor",
        "step": step,
        "site": site,
        "role": role,
        "dtype": "f32",
        "shape": list(array.shape),
        "non_finite": {k: [int(at.sum()), int(at.argmax())] for k, at in kinds.items() if at.any()},
        "zeros": int((flat == 0).sum()),
        "min": float(finite.min()) if finite.size else None,
        "max": float(finite.max()) if finite.size else None,
        "mean": mean,
        "m2": float(((finite - mean) ** 2).sum()),
        "abs_sum": float(np.abs(finite).sum()),
    }
    if histogram:
        sides = {"negative": -finite[finite < 0], "positive": finite[finite > 0]}
        line["histogram"] = {"zeros": line["zeros"]} | {
            name: magnitude_bins(side) for name, side in sides.items() if side.size
        }
    return line | more


def scalar(step, site, value, is_="custom", **more):
    return {"kind": "scalar", "step": step, "site": site, "is": is_, "value": value} | more


def loss(step, value, **more):
    return scalar(step, "loss", value, "loss", **more)


def end_step(step, **more):
    return {"kind": "step", "step": step, "time": (step + 1) * 1_000_000} | more


def write(path, lines, **header_keys):
    """A whole trace of one run, with its header and its end."""
    with path.open("w", encoding="utf-8") as file:
        for part in ([header(**header_keys), {"kind": "context"}], lines):
            file.writelines(json.dumps(line, separators=(",", ":")) + "\n" for line in part)
        file.write('{"kind":"end","step":0,"time":0}\n')
    return path


def analysis(number, kind, headline, step=0, **more):
    line = {"kind": "analysis", "id": number, "step": step, "type": kind, "headline": headline}
    return line | more


def failed_check(number, site, **more):
    found = {"type": "wrong_gradient", "severity": "high", "site": site, "role": "gradient"}
    return analysis(
        number,
        "gradient_check",
        f"{site} is wrong.",
        notes=["Evaluations: 40"],
        columns=["parameter", "error", "count"],
        rows=[[site, 0.5, 1234567], *([f"w{i}", None, i] for i in range(11))],
        rows_left_out=3,
        findings=[found | {"message": "has the wrong sign."}],
        **more,
    )


def overflow():
    """An input that grows tenfold a step, until a product cannot hold it."""
    cause = {"mechanism": "hidden_cast", "op": "MUL_MAT", "input": "x", "row": [1]}
    for step in range(4):
        yield tensor(step, "x", [[1, 2], [3, 10.0 ** (step + 2)]])
        if step < 3:
            yield tensor(step, "y", [[1, 2], [3, 4]])
            yield end_step(step)
    yield tensor(3, "y", [[1, 2], [np.inf] * 2], cause=cause | {"scale_exponent": -2})
