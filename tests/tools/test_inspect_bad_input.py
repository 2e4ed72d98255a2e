"""`inspect` names the file, the place and the cause, and exits with 2."""

import io
import json
import os
import pickle
import random
import resource
import struct
import warnings
import zipfile

import numpy as np
import pytest
from inspected import check_figures, entry, raw_npy, raw_safetensors, sample
from safetensors.numpy import save


def saved(write, *arrays, **named):
    buffer = io.BytesIO()
    write(buffer, *arrays, **named)
    return buffer.getvalue()


def npy_of(shape, data=b"", descr="'<f4'"):
    header = f"{{'descr': {descr}, 'fortran_order': False, 'shape': {shape}}}"
    return raw_npy(header, data, version=2)


def zipped(*members, method=zipfile.ZIP_DEFLATED):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", method) as archive, warnings.catch_warnings(action="ignore"):
        for name, content in members:
            archive.writestr(name, content)
    return buffer.getvalue()


def patched(archive, field, value):
    """Changes the last entry of a zip directory."""
    offsets = {"flags": 8, "crc": 16, "packed_size": 20, "size": 24, "offset": 42}
    at = archive.rindex(b"PK\1\2") + offsets[field]
    return archive[:at] + struct.pack("<I", value) + archive[at + 4 :]


def index_of(shard):
    return json.dumps({"weight_map": {"w": shard}}).encode()


NPY = saved(np.save, sample("f4"))
NPZ = saved(np.savez, a=sample("f4"))
DEFLATED = saved(np.savez_compressed, a=sample("f4"))
SAFETENSORS = save({"a": sample("f4")})
SHORT, LONG = npy_of((1000,), bytes(40)), npy_of((1000,), bytes(8000))
CLAIMED = len(npy_of((1000,))) + 4000

BAD_FILES = {
    "empty.npy": (b"", "is empty"),
    "cut.npy": (NPY[:-1], "byte 128: f32 [7, 33, 5] needs 4620 bytes, but 4619 follow"),
    "cut_header.npy": (NPY[:50], "byte 8: the header claims 118 bytes"),
    "twice.npy": (NPY + NPY, "more than one array"),
    "newer.npy": (NPY[:6] + b"\4" + NPY[7:], "byte 6: this is .npy version 4.0"),
    "huge_header.npy": (b"\x93NUMPY\2\0\xff\xff\xff\xff{", "limit of 1 MiB"),
    "lying.npy": (npy_of((2**40,), bytes(4)), "needs 4398046511104 bytes, but 4 follow"),
    "wrapping.npy": (npy_of((2**32, 2**32)), "2^60 elements"),
    "negative.npy": (npy_of((-1,)), "whole number"),
    "axes.npy": (npy_of((1,) * 65, bytes(4)), "64 axes"),
    "nested.npy": (npy_of((), descr="[" * 100_000), "nested deeper"),
    "keys.npy": (raw_npy("{'descr': '<f4'}"), "needs all of"),
    "key_twice.npy": (raw_npy("{'shape': (), 'shape': ()}"), "given twice"),
    "really_npz.npy": (NPZ, "should be a .npy file, but it is a zip archive"),
    "really_npy.safetensors": (NPY, "but it is a .npy file"),
    "really_safetensors.npz": (SAFETENSORS, "but it is a .safetensors file"),
    "error_page.safetensors": (b'{"error": "not found"}', "but it is JSON"),
    "pointer.safetensors": (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
    "pickle.npy": (pickle.dumps(np.ones(2)), "is a pickle"),
    "model.pt": (zipped(("model/data.pkl", b"")), "PyTorch checkpoint"),
    "table.npy": (b"1.0,2.0,3.0\n", 'it starts with "1.0,2.0'),
    "cut.npz": (NPZ[:-30], "the zip directory: the file is truncated"),
    "flipped.npz": (NPZ[:999] + bytes([NPZ[999] ^ 1]) + NPZ[1000:], 'member "a.npy": its CRC'),
    "crc.npz": (patched(DEFLATED, "crc", 0), "its CRC does not match"),
    "cut_stream.npz": (patched(DEFLATED, "packed_size", 2000), "corrupt or cut short"),
    "beyond.npz": (patched(DEFLATED, "packed_size", 2**31), "past the end of the file"),
    "impossible.npz": (patched(DEFLATED, "size", 2**31), "claims 2147483648 bytes"),
    "short.npz": (patched(zipped(("a.npy", SHORT)), "size", CLAIMED), "inflates to less"),
    "bomb.npz": (patched(zipped(("a.npy", LONG)), "size", CLAIMED), "inflates to more"),
    "overlap.npz": (patched(zipped(("a.npy", NPY), ("b.npy", NPY)), "offset", 0), "overlaps"),
    "lying.npz": (zipped(("a.npy", SHORT)), "needs 4000 bytes, but 40 follow"),
    "twice.npz": (zipped(("a.npy", NPY), ("a.npy", NPY)), "given twice"),
    "nested.npz": (zipped(("a.npy", NPZ)), 'member "a.npy", byte 0: this is not .npy data'),
    "bzip2.npz": (zipped(("a.npy", NPY), method=zipfile.ZIP_BZIP2), "compression method is 12"),
    "encrypted.npz": (patched(NPZ, "flags", 1), "encrypted"),
    "cut.safetensors": (SAFETENSORS[:-1], 'tensor "a": it ends at byte 4620 of the data'),
    "cut_header.safetensors": (SAFETENSORS[:20], "but only 12 follow"),
    "longer.safetensors": (SAFETENSORS + b"xx", "the last 2 bytes belong to no tensor"),
    "huge_header.safetensors": (b"\xff" * 8 + b"{}", "limit of 100 MB"),
    "syntax.safetensors": (raw_safetensors('{"a": ]'), "byte 14: bad JSON"),
    "nested.safetensors": (raw_safetensors('{"a":' + "[" * 1_000_000), "nested deeper"),
    "values.safetensors": (raw_safetensors('{"a":[' + "0," * 4_000_000), "4000000 values"),
    "twice.safetensors": (raw_safetensors('{"a": {}, "a": {}}'), "a: is given twice"),
    "no_entry.safetensors": (raw_safetensors({"a": 1}), "needs a dtype"),
    "negative.safetensors": (raw_safetensors({"a": entry(0, 4, [-1])}), "needs a shape"),
    "backwards.safetensors": (raw_safetensors({"a": entry(4, 0)}), "needs data_offsets"),
    "lying.safetensors": (raw_safetensors({"a": entry(0, 4, [9])}, bytes(4)), "needs 36 bytes"),
    "wrapping.safetensors": (raw_safetensors({"a": entry(0, 0, [2**62])}), "2^60 elements"),
    "hole.safetensors": (raw_safetensors({"a": entry(4, 8)}, bytes(8)), "4 bytes before it"),
    "overlap.safetensors": (
        raw_safetensors({"a": entry(0, 4), "b": entry(2, 6)}, bytes(6)),
        'tensor "b": it overlaps tensor "a"',
    ),
    "config.json": (b'{"hidden_size": 8}', "no weight_map"),
    "fenced.json": (b"```json\n{}\n```", 'it starts with "```json'),
    "up.json": (index_of("sub/../../good.safetensors"), 'weight_map["w"]: a shard must be'),
    "absolute.json": (index_of("/good.safetensors"), "inside the index's folder"),
    "number.json": (index_of(3), "a shard must be"),
    "itself.json": (index_of("itself.json"), 'it is not in "itself.json"'),
    "stale.json": (index_of("good.safetensors"), 'tensor "w": it is not in "good.safetensors"'),
}


def limit_memory():
    resource.setrlimit(resource.RLIMIT_DATA, (256 << 20, 256 << 20))


@pytest.mark.parametrize("name", BAD_FILES)
def test_bad_file_is_explained_and_hides_no_other(tensorvigil, tmp_path, name):
    content, cause = BAD_FILES[name]
    bad, good = tmp_path / name, tmp_path / "good.safetensors"
    bad.write_bytes(content)
    good.write_bytes(SAFETENSORS)
    done = tensorvigil("inspect", bad, good, "--json", status=2, preexec_fn=limit_memory)
    [message] = done.stderr.splitlines()
    assert message.startswith(f'tensorvigil: "{bad}": ')
    assert cause in message
    found = json.loads(done.stdout)
    assert [error["file"] for error in found["errors"]] == [str(bad)]
    [tensor] = found["tensors"]
    check_figures(tensor, sample("f4"))


def test_what_is_no_file(tensorvigil, tmp_path):
    os.mkfifo(tmp_path / "pipe.npy")
    (tmp_path / "folder").mkdir()
    (tmp_path / "index.json").write_bytes(index_of("lost.safetensors"))
    for name, cause in {
        "pipe.npy": "not a regular file",
        "absent.npy": "No such file",
        "folder": "has no .npy",
        "index.json": 'lost.safetensors": cannot be read',
    }.items():
        done = tensorvigil("inspect", tmp_path / name, status=2)
        assert cause in done.stderr
        assert done.stdout == ""


def test_an_error_outranks_a_nan(tensorvigil, tmp_path):
    np.save(tmp_path / "a.npy", [np.nan])
    (tmp_path / "b.npy").write_bytes(NPY[:-1])
    assert "1 with non-finite values, 1 error." in tensorvigil("inspect", tmp_path, status=2).stdout


def test_memory_does_not_grow_with_a_deflated_tensor(tensorvigil, tmp_path):
    np.savez_compressed(tmp_path / "a.npz", a=np.zeros(100_000_000, ">f4"))
    done = tensorvigil("inspect", tmp_path, "--json", preexec_fn=limit_memory)
    assert json.loads(done.stdout)["tensors"][0]["zero_count"] == 100_000_000


@pytest.mark.parametrize("extension", ["npy", "npz", "deflated.npz", "safetensors"])
def test_every_cut_is_refused_and_no_damage_crashes(tensorvigil, tmp_path, extension):
    array = sample("f4", (3, 4))
    whole = {
        "npy": saved(np.save, array),
        "npz": saved(np.savez, a=array),
        "deflated.npz": saved(np.savez_compressed, a=array),
        "safetensors": save({"a": array}),
    }[extension]
    for length in range(len(whole)):
        (tmp_path / f"{length}.{extension}").write_bytes(whole[:length])
    found = json.loads(tensorvigil("inspect", tmp_path, "--json", status=2).stdout)
    assert (len(found["errors"]), found["tensors"]) == (len(whole), [])

    chance = random.Random(0)
    for number in range(2000):
        damaged = bytearray(whole)
        for _ in range(chance.randint(1, 3)):
            damaged[chance.randrange(len(whole))] = chance.choice([0, 255, chance.randrange(256)])
        (tmp_path / f"{number}.{extension}").write_bytes(damaged)
    found = json.loads(tensorvigil("inspect", tmp_path, "--json", status=2).stdout)
    if extension.endswith("npz"):  # its checksum leaves no damage to the values unseen
        assert found["tensors"]
        for tensor in found["tensors"]:
            check_figures(tensor, array)
