"""`inspect` on files that NumPy and safetensors wrote."""

import json
import os
import pty
import subprocess
import zipfile

import ml_dtypes
import numpy as np
import pytest
from inspected import check_figures, entry, inspect, raw_npy, raw_safetensors, sample
from safetensors.numpy import save_file

DTYPES = {
    **{f"{kind}{8 * size}": f"{kind}{size}" for kind in "iu" for size in (1, 2, 4, 8)},
    **{"f16": "f2", "f32": "f4", "f64": "f8", "bool": "b1"},
}


def write_shards(folder):
    """A model in the layout of Hugging Face's save_pretrained."""
    folder.mkdir(parents=True, exist_ok=True)
    arrays = {f"layer.{i}.weight": sample("f4", seed=i) for i in range(12)}
    shard_of = {
        name: f"model-0000{1 + i // 6}-of-00002.safetensors" for i, name in enumerate(arrays)
    }
    for shard in set(shard_of.values()):
        save_file({n: a for n, a in arrays.items() if shard_of[n] == shard}, folder / shard)
    index = {"metadata": {"total_size": 1}, "weight_map": shard_of}
    (folder / "model.safetensors.index.json").write_text(json.dumps(index, indent=2))
    (folder / "config.json").write_text("{}")
    return arrays


def check_all(found, arrays):
    assert list(found) == list(arrays)
    for name, array in arrays.items():
        check_figures(found[name], array)


@pytest.mark.parametrize("version", [1, 2, 3])
@pytest.mark.parametrize("byte_order", "<>")
@pytest.mark.parametrize("order", "CF")
def test_npy(tensorvigil, tmp_path, version, byte_order, order):
    arrays = {name: sample(byte_order + code).copy(order) for name, code in DTYPES.items()}
    for name, array in arrays.items():
        with (tmp_path / f"{name}.npy").open("wb") as file:
            np.lib.format.write_array(file, array, version=(version, 0))
    found = inspect(tensorvigil, tmp_path)
    for name, array in arrays.items():
        assert found[name]["dtype"] == name
        assert found[name]["file"] == str(tmp_path / f"{name}.npy")
        check_figures(found[name], array)


@pytest.mark.parametrize("shape", [(), (0,), (3, 0, 2), (1,), (2,) * 12, (1,) * 63 + (3,)])
def test_shapes(tensorvigil, tmp_path, shape):
    array = sample("f4", shape)
    np.save(tmp_path / "a.npy", array)
    np.savez_compressed(tmp_path / "b.npz", b=array)
    save_file({"c": array}, tmp_path / "c.safetensors")
    check_all(inspect(tensorvigil, tmp_path), dict.fromkeys("abc", array))


def test_descr_in_the_other_spellings_that_numpy_reads(tensorvigil, tmp_path):
    letters = [order + letter for order in "<>" for letter in "dfebhiqBHIQ?"]
    for number, descr in enumerate([*letters, *(np.dtype(each).name for each in letters[:12])]):
        header = f"{{'descr': '{descr}', 'fortran_order': False, 'shape': (3,)}}\n"
        data = np.array([0, 1, -3]).astype(descr).tobytes()
        (tmp_path / f"{number}.npy").write_bytes(raw_npy(header, data))
    found = inspect(tensorvigil, tmp_path)
    assert len(found) == 36
    for name, tensor in found.items():
        check_figures(tensor, np.load(tmp_path / f"{name}.npy"))


def test_header_of_python_2(tensorvigil, tmp_path):
    header = '{"shape": (2L,), "fortran_order": False, "descr": "<i2"}\n'
    (tmp_path / "old.npy").write_bytes(raw_npy(header, b"\1\0\2\0"))
    check_figures(inspect(tensorvigil, tmp_path / "old.npy")["old"], np.array([1, 2]))


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_npz(tensorvigil, tmp_path, save):
    arrays = {name: sample(code) for name, code in DTYPES.items()}
    arrays["dir/swapped"] = sample(">f8", (400, 300)).T
    arrays["n" * 1000] = np.zeros(30_000_000, "u1")  # as compressible as data can be
    save(tmp_path / "a.npz", **arrays)
    check_all(inspect(tensorvigil, tmp_path / "a.npz"), arrays)


def test_npz_with_a_zip64_directory_and_other_members(tensorvigil, tmp_path, monkeypatch):
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 10)  # as if the file were past 2 GiB
    path = tmp_path / "a.npz"
    np.savez(path, a=sample("f4"), b=sample("f2"))
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("notes.txt", "no tensor")
        archive.writestr("no_extension", archive.read("a.npy"))
    assert b"PK\6\6" in path.read_bytes()
    arrays = {"a": sample("f4"), "b": sample("f2"), "no_extension": sample("f4")}
    check_all(inspect(tensorvigil, path), arrays)


def test_safetensors(tensorvigil, tmp_path):
    arrays = {name: sample(code) for name, code in DTYPES.items()}
    arrays["bf16"] = sample(ml_dtypes.bfloat16)
    arrays["f8_e4m3fn"] = np.arange(256, dtype="u1").view(ml_dtypes.float8_e4m3fn)
    arrays["f8_e5m2"] = np.arange(256, dtype="u1").view(ml_dtypes.float8_e5m2)
    save_file(arrays, tmp_path / "a.safetensors", metadata={"format": "pt"})
    found = inspect(tensorvigil, tmp_path / "a.safetensors", status=1)
    for name, array in arrays.items():
        assert found[name]["dtype"] == name
        check_figures(found[name], array)


def test_safetensors_whose_length_spells_a_brace(tensorvigil, tmp_path):
    header = json.dumps({"a": entry(0, 4)}).ljust(ord("{"))
    (tmp_path / "no_extension").write_bytes(raw_safetensors(header, bytes(4)))
    assert inspect(tensorvigil, tmp_path / "no_extension")["a"]["zero_count"] == 1


def test_shards_are_listed_once(tensorvigil, tmp_path):
    arrays = write_shards(tmp_path)
    index = tmp_path / "model.safetensors.index.json"
    for paths in [index], [tmp_path], [index, *tmp_path.glob("*.safetensors"), tmp_path]:
        check_all(inspect(tensorvigil, *paths), arrays)
    assert "12 tensors" in tensorvigil("inspect", index.name, cwd=tmp_path).stdout


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_index_as_editors_and_python_write_it(tensorvigil, tmp_path, encoding):
    arrays = write_shards(tmp_path)
    index = tmp_path / "model.safetensors.index.json"
    content = json.loads(index.read_text())
    content["metadata"] = {"loss": float("nan"), "best": -float("inf"), "note": 'a " NaN'}
    index.write_text("\n" + json.dumps(content, indent=2), encoding=encoding, newline="\r\n")
    check_all(inspect(tensorvigil, index), arrays)


def test_hugging_face_cache(tensorvigil, tmp_path):
    arrays = write_shards(tmp_path / "blobs")
    snapshot = tmp_path / "snapshots/main"
    snapshot.mkdir(parents=True)
    for number, file in enumerate(list((tmp_path / "blobs").iterdir())):
        file.rename(file.with_name(f"hash{number}"))
        (snapshot / file.name).symlink_to(f"../../blobs/hash{number}")
    for path in tmp_path, snapshot, snapshot / "model.safetensors.index.json":
        check_all(inspect(tensorvigil, path), arrays)


def test_folder(tensorvigil, tmp_path):
    names = ["a", "step2/w.1", "step2/w.02", "step2/w.10", "step10/w"]
    for name in [*reversed(names), ".git/x"]:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        np.save(tmp_path / f"{name}.npy", np.ones(2))
    (tmp_path / "step2/loop").symlink_to("..")
    (tmp_path / "README.md").write_text("no tensor")
    assert list(inspect(tensorvigil, tmp_path)) == names


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("save", [np.save, np.savez])
def test_large_tensor_is_the_same_on_any_number_of_threads(tensorvigil, tmp_path, order, save):
    array = sample("f4", (301, 7, 3001)).copy(order)
    array[300, 6, 0] = np.nan  # the first in Fortran order
    array[150, 0, 1500] = np.inf
    array[2, 3, 2999] = -np.inf  # the first in row-major order
    with (tmp_path / "big").open("wb") as file:
        save(file, array)
    runs = [inspect(tensorvigil, tmp_path / "big", "-j", n, status=1) for n in (1, 2, 7)]
    assert runs[0] == runs[1] == runs[2]
    check_figures(*runs[0].values(), array)


def test_no_finite_value_and_a_norm_beyond_doubles(tensorvigil, tmp_path):
    np.savez(tmp_path / "a.npz", bad=np.array([np.inf, np.nan]), huge=np.full(4, 1.5e308))
    found = inspect(tensorvigil, tmp_path, status=1)
    check_figures(found["bad"], np.array([np.inf, np.nan]))
    assert found["bad"]["flags"] == ["non_finite"]
    assert (found["huge"]["l2_norm"], found["huge"]["mean"]) == ("Infinity", 1.5e308)


@pytest.mark.filterwarnings("ignore:overflow")
def test_f16_flags_agree_with_a_cast(tensorvigil, tmp_path):
    edges = [65504, 65519.9, 65520, -65520, 2.0**-25, 2.0**-25 * 1.001, -1e-30, 0]
    arrays = {str(edge): np.array([0, edge], "f4") for edge in edges}
    np.savez(tmp_path / "a.npz", ids=np.array([100_000]), **arrays)
    found = inspect(tensorvigil, tmp_path)
    assert found["ids"]["flags"] == []
    for name, array in arrays.items():
        half = array.astype("f2")
        expected = ["f16_overflow"] * bool(np.isinf(half).any())
        expected += ["f16_underflow"] * bool(array.any() and not half.any())
        assert found[name]["flags"] == expected, name


@pytest.mark.parametrize(
    ("array", "reason", "status"),
    [
        (np.array([np.nan + 1j]), "complex", 2),
        (np.array([{}, np.nan], object), "pickle", 2),
        (np.zeros(2, [("a'])", "f4"), ("温度", [("c", "i2", (2,))])]), "records", 2),
        (np.zeros(2, ml_dtypes.bfloat16), "as safetensors", 2),
        (np.array(["label"]), "text", 0),
        (np.array(["2020-01-01"], "M8[D]"), "dates", 0),
    ],
)
@pytest.mark.filterwarnings("ignore:Stored array in format")
def test_what_cannot_be_measured_is_not_clean(tensorvigil, tmp_path, array, reason, status):
    np.savez(tmp_path / "a.npz", odd=array, plain=np.ones(2))
    found = json.loads(tensorvigil("inspect", tmp_path, "--json", status=status).stdout)
    assert [tensor["name"] for tensor in found["tensors"]] == ["plain"]
    [skipped] = found["skipped"]
    assert (skipped["name"], skipped["shape"]) == ("odd", list(array.shape))
    assert reason in skipped["reason"]
    table = tensorvigil("inspect", tmp_path, status=status).stdout
    assert reason in table
    assert "all finite" not in table

    np.save(tmp_path / "alone.npy", array)
    assert reason in tensorvigil("inspect", tmp_path / "alone.npy", status=2).stderr


def test_fp4_is_skipped(tensorvigil, tmp_path):
    header = {"packed": entry(0, 2, [4], "F4"), "scale": entry(2, 6)}
    (tmp_path / "a.safetensors").write_bytes(raw_safetensors(header, b"\0\0\0\0\xc0\x7f"))
    found = json.loads(tensorvigil("inspect", tmp_path, "--json", status=1).stdout)
    assert found["skipped"][0]["dtype"] == "F4"
    assert found["tensors"][0]["nan_count"] == 1


def test_table(tensorvigil, tmp_path):
    weight = np.array([[1, np.nan, 3], [0, np.inf, -2]], "f4")
    np.savez(tmp_path / "a.npz", **{"fc.weight": weight, "重み": np.array([1e5])})
    assert tensorvigil("inspect", tmp_path, status=1).stdout.splitlines() == [
        "name       dtype  shape     min    max   mean  stddev  l2 norm  zeros",
        "fc.weight  f32    [2, 3]     -2      3    0.5   1.803    3.742      1"
        "  1 NaN, 1 Inf, first at [0, 1]",
        "重み       f64    [1]     1e+05  1e+05  1e+05       0    1e+05      0  overflows f16",
        "",
        "2 tensors, 7 values: 1 with non-finite values, 1 outside the range of f16.",
    ]


def test_colour_on_a_terminal(command, tmp_path):
    np.save(tmp_path / "a.npy", [np.nan])
    reader, writer = pty.openpty()
    subprocess.run([command, "inspect", tmp_path], stdout=writer, env={}, timeout=60, check=False)
    assert b"\x1b[1;31m1 NaN" in os.read(reader, 4096)


def test_names_stay_text(tensorvigil, tmp_path):
    name = '\x1b[2J"\n\u009b\0'
    save_file({name: np.ones(1)}, tmp_path / "a.safetensors")
    np.save(tmp_path / os.fsdecode(b"\xff\x1b.npy"), np.ones(1))
    assert list(inspect(tensorvigil, tmp_path)) == [name, "\\xff\x1b"]
    for options in [], ["--json"]:
        lines = tensorvigil("inspect", tmp_path, *options).stdout.split("\n")
        assert all(line.isprintable() for line in lines)


def test_statistics_only(tensorvigil, tmp_path):
    np.savez(tmp_path / "a.npz", few=[1.2345, 6.789], constant=np.full(100, 1.2345))
    config = tmp_path / "config.json"
    config.write_text('{"statistics_only": true}')
    found = inspect(tensorvigil, tmp_path, "--config", config)
    for key in "min", "max", "mean", "stddev", "l2_norm":
        assert found["few"][key] is None
    assert found["constant"]["max"] == found["constant"]["mean"] == 1.25
    shown = tensorvigil("inspect", tmp_path, "--config", config)
    assert "1.23" not in shown.stdout
    assert shown.stderr.count("No other setting applies") == 1

    config.write_text("{}")
    assert inspect(tensorvigil, tmp_path, "--config", config)["few"]["min"] == 1.2345
    config.write_text('{"statistics_onl": true}')
    refused = tensorvigil("inspect", tmp_path, "--config", config, status=2)
    assert refused.stdout == ""
    assert "statistics_onl" in refused.stderr
