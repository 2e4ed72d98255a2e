"""`inspect` on GGUF, against the gguf package's writer and its own dequantization."""

import json
import random
import struct

import gguf
import numpy as np
import pytest
from gguf import GGMLQuantizationType as Type
from inspected import check_figures, inspect, sample


def write(path, tensors, alignment=None):
    """`tensors` has an array for each name, or its blocks and their type."""
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_array("words", ["a", "bc"])
    writer.add_array("nested", [[1, 2], [3]])
    writer.add_float64("number", 0.5)
    if alignment:
        writer.add_custom_alignment(alignment)
    for name, value in tensors.items():
        blocks, stored = value if isinstance(value, tuple) else (value, None)
        writer.add_tensor(name, blocks, raw_dtype=stored)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


def random_blocks(stored, rows, blocks_in_a_row):
    size = gguf.GGML_QUANT_SIZES[stored][1]
    return np.random.default_rng(0).integers(0, 256, (rows, blocks_in_a_row * size), np.uint8)


def text(value):
    return struct.pack("<Q", len(value)) + value


def raw_entry(name=b"w", extents=(4,), stored=Type.F32, offset=0):
    return text(name) + struct.pack(f"<I{len(extents)}QIQ", len(extents), *extents, stored, offset)


def raw(*entries, keys=(), version=3, data=bytes(32), counts=None):
    counts = counts or (len(entries), len(keys))
    header = b"GGUF" + struct.pack("<IQQ", version, *counts) + b"".join((*keys, *entries))
    return header + bytes(-len(header) % 32) + data


@pytest.mark.parametrize("alignment", [None, 256])
def test_plain_types(tensorvigil, tmp_path, alignment):
    types = {"f32": "f4", "f16": "f2", "f64": "f8", "i8": "i1", "i32": "i4", "i64": "i8"}
    arrays = {name: sample(code) for name, code in types.items()}
    found = inspect(tensorvigil, write(tmp_path / "plain.gguf", arrays, alignment))
    assert list(found) == list(arrays)
    for name, array in arrays.items():
        assert found[name]["dtype"] == name
        check_figures(found[name], array)


def test_the_weight_of_a_3d_convolution(tensorvigil, tmp_path):
    weight = sample("f4", (4, 3, 1, 2, 2))
    check_figures(inspect(tensorvigil, write(tmp_path / "video.gguf", {"w": weight}))["w"], weight)


def test_quantized_types(tensorvigil, tmp_path):
    """Random bytes reach every code, and some scales are NaN or infinite."""
    names = "Q4_0 Q4_1 Q5_0 Q5_1 Q8_0 Q2_K Q3_K Q4_K Q5_K Q6_K IQ2_XS IQ3_S IQ4_NL IQ4_XS TQ2_0"
    tensors = {name: (random_blocks(Type[name], 40, 3), Type[name]) for name in names.split()}
    write(tmp_path / "quantized.gguf", tensors)
    found = inspect(tensorvigil, tmp_path, status=1)
    for name, (blocks, stored) in tensors.items():
        assert found[name]["dtype"].upper() == name
        with np.errstate(invalid="ignore"):
            check_figures(found[name], gguf.dequantize(blocks, stored))


def test_a_tensor_that_several_threads_read(tensorvigil, tmp_path):
    blocks = gguf.quantize(sample("f4", (4500, 1024)), Type.Q8_0)
    blocks[4400, 34:36] = 0xFF
    path = write(tmp_path / "large.gguf", {"w": (blocks, Type.Q8_0)})
    found = inspect(tensorvigil, path, "-j", 2, status=1)["w"]
    assert found["first_non_finite"] == [4400, 32]
    with np.errstate(invalid="ignore"):
        check_figures(found, gguf.dequantize(blocks, Type.Q8_0))
    assert " q8_0 " in tensorvigil("inspect", path, status=1).stdout


@pytest.mark.parametrize(
    ("stored", "reason"), [(Type.Q8_K, "no decoder"), (4, "not know"), (999, "not know")]
)
def test_a_type_that_ggml_cannot_decode_is_not_clean(tensorvigil, tmp_path, stored, reason):
    path = tmp_path / "odd.gguf"
    entries = raw_entry(b"odd", (256,), stored), raw_entry(offset=320)
    path.write_bytes(raw(*entries, data=bytes(352)))
    found = json.loads(tensorvigil("inspect", "--json", path, status=2).stdout)
    assert [tensor["name"] for tensor in found["tensors"]] == ["w"]
    assert reason in found["skipped"][0]["reason"]


def key(name, *fields):
    return text(name) + struct.pack("<" + "I" * len(fields), *fields)


LIES = {
    "version 1 of GGUF": raw(version=1),
    "big-endian": raw(version=3 << 24),
    "claims 4611686018427387904 tensors": raw(counts=(2**62, 0)),
    "claims 1000 keys": raw(counts=(0, 1000)),
    "bytes of name": raw(keys=[struct.pack("<Q", 2**63)]),
    "bytes of text": raw(keys=[key(b"k", 8, 2**31, 2**31)]),
    "items": raw(keys=[key(b"k", 9, 10, 0, 2**29)]),
    "unknown type 77": raw(keys=[key(b"k", 77)]),
    "nested more than 32": raw(keys=[key(b"k", 9, *[9, 1, 0] * 100)]),
    "power of two": raw(keys=[key(b"general.alignment", 4, 0)]),
    "has 65 axes": raw(raw_entry(extents=(1,) * 65)),
    "past the limit of 64 axes and 2^60": raw(raw_entry(extents=(2**40, 2**40))),
    "not whole blocks of q8_0": raw(raw_entry(extents=(16, 2), stored=Type.Q8_0)),
    "needs 4000 bytes": raw(raw_entry(extents=(1000,))),
    f"from byte {2**64 - 8}": raw(raw_entry(offset=2**64 - 8)),
    "occurs twice": raw(raw_entry(), raw_entry(offset=32), data=bytes(64)),
    "but should at 32": raw(raw_entry(), raw_entry(b"overlapping")),
    "belong to no tensor": raw(raw_entry(), data=bytes(64)),
}


@pytest.mark.parametrize("reason", LIES)
def test_a_header_that_lies(tensorvigil, tmp_path, reason):
    path = tmp_path / "lying.gguf"
    path.write_bytes(LIES[reason])
    error = tensorvigil("inspect", path, status=2).stderr
    assert "lying.gguf" in error
    assert reason in error


@pytest.fixture
def small_file(tmp_path_factory):
    blocks = gguf.quantize(sample("f4", (16, 32)), Type.Q8_0)
    tensors = {"a": sample("f4", (8,)), "b": (blocks, Type.Q8_0)}
    return write(tmp_path_factory.mktemp("whole") / "small.gguf", tensors).read_bytes()


def test_every_truncation_is_an_error(tensorvigil, tmp_path, small_file):
    for length in range(len(small_file)):
        (tmp_path / f"{length}.gguf").write_bytes(small_file[:length])
    found = json.loads(tensorvigil("inspect", "--json", tmp_path, status=2).stdout)
    assert len(found["errors"]) == len(small_file)
    assert found["tensors"] == []


def test_a_damaged_header_gives_tensors_or_an_error(tensorvigil, tmp_path, small_file):
    dice = random.Random(0)
    for number in range(2000):
        damaged = bytearray(small_file)
        for _ in range(2):
            damaged[dice.randrange(4, len(small_file) - 576)] = dice.choice([0, 1, 9, 128, 255])
        (tmp_path / f"{number}.gguf").write_bytes(damaged)
    found = json.loads(tensorvigil("inspect", "--json", tmp_path, status=2).stdout)
    files = {item["file"] for part in ("tensors", "skipped", "errors") for item in found[part]}
    assert len(files) == 2000
