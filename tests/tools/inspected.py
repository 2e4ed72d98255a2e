"""What the tests of `inspect` share: NumPy as the oracle, and files that no library would write."""

import json
import struct

import numpy as np
import pytest


def inspect(tensorvigil, *arguments, status=0):
    """The tensors by name, in the order of the output."""
    found = json.loads(tensorvigil("inspect", "--json", *arguments, status=status).stdout)
    assert found["schema"] == "tensorvigil/inspect/1"
    by_name = {tensor["name"]: tensor for tensor in found["tensors"]}
    assert len(by_name) == len(found["tensors"])
    return by_name


def check_figures(found, array):
    values = array.astype(np.float64)
    finite = values[np.isfinite(values)]
    bad = np.argwhere(~np.isfinite(values))
    assert found["shape"] == list(array.shape)
    assert found["count"] == array.size
    assert found["nan_count"] == np.isnan(values).sum()
    assert found["inf_count"] == np.isinf(values).sum()
    assert found["zero_count"] == (values == 0).sum()
    assert found["first_non_finite"] == (bad[0].tolist() if len(bad) else None)
    assert found["l2_norm"] == pytest.approx(np.linalg.norm(finite), rel=1e-5, abs=0)
    if finite.size == 0:
        assert [found[key] for key in ("min", "max", "mean", "stddev")] == [None] * 4
        return
    assert (found["min"], found["max"]) == (finite.min(), finite.max())
    assert found["mean"] == pytest.approx(finite.mean(), rel=1e-6, abs=1e-5 * finite.std())
    assert found["stddev"] == pytest.approx(finite.std(), rel=1e-5, abs=0)


def sample(dtype, shape=(7, 33, 5), seed=0):
    values = np.random.default_rng(seed).normal(3, 20, shape)
    if np.dtype(dtype).kind in "ub":
        values = np.floor(np.abs(values))
    return np.asarray(values).astype(dtype)


def raw_npy(header, data=b"", version=1):
    length = struct.pack("<H" if version == 1 else "<I", len(header))
    return b"\x93NUMPY" + bytes([version, 0]) + length + header.encode() + data


def raw_safetensors(header, data=b""):
    text = (header if isinstance(header, str) else json.dumps(header)).encode()
    return struct.pack("<Q", len(text)) + text + data


def entry(begin, end, shape=(1,), dtype="F32"):
    return {"dtype": dtype, "shape": list(shape), "data_offsets": [begin, end]}
