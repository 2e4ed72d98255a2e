"""NumPy opens what the library saves, and the library gives back what NumPy saved."""

import subprocess

import numpy as np
import pytest
from inspected import check_figures, inspect, sample


@pytest.fixture(scope="module")
def saved(build, tmp_path_factory):
    folder = tmp_path_factory.mktemp("saved")
    subprocess.run([build / "tests/tools/save_tensors", folder], check=True, timeout=60)
    return folder


def load_all(folder):
    return {file.stem.split("activation_")[1]: np.load(file) for file in folder.iterdir()}


def test_save_tensor_in_every_dtype(saved):
    expected = {f"{kind}{8 * size}": f"{kind}{size}" for kind in "iu" for size in (1, 2, 4, 8)}
    expected |= {"f16": "f2", "f64": "f8", "bool": "b1"}
    expected |= dict.fromkeys(["f32", "bf16", "f8_e4m3fn", "f8_e5m2"], "f4")
    arrays = load_all(saved / "dtypes")
    assert arrays.keys() == expected.keys()
    for name, code in expected.items():
        ramp = np.arange(6).reshape(2, 3).astype(code)
        np.testing.assert_array_equal(arrays[name], ramp, strict=True)


def test_save_tensor_of_strided_views(saved):
    ramp = np.arange(12, dtype="f4")
    arrays = load_all(saved / "views")
    for name, expected in {
        "transposed": ramp.reshape(3, 4).T,
        "reversed": ramp[::-2],
        "broadcast": np.broadcast_to(ramp[:3], (2, 3)),
        "scalar": ramp[7],
        "empty": np.empty((0, 3), "f4"),
    }.items():
        np.testing.assert_array_equal(arrays[name], expected, strict=True)


def test_no_name_leads_a_file_outside_its_folder(saved):
    assert {path.name for path in saved.iterdir()} == {"dtypes", "views", "deep"}
    assert [path.name for path in (saved / "deep").iterdir()] == ["names"]
    files = list((saved / "deep/names").iterdir())
    assert [np.load(file).tolist() for file in files] == [list(range(12))] * 9


def test_inspect_reads_what_was_saved(tensorvigil, saved):
    found = inspect(tensorvigil, saved)
    assert len(found) == len(list(saved.rglob("*.npy")))
    for tensor in found.values():
        check_figures(tensor, np.load(tensor["file"]))


def copy_tensors(build, source, folder, reorder_bytes):
    command = [build / "tests/tools/copy_tensors", source, folder, str(reorder_bytes)]
    return subprocess.run(command, capture_output=True, text=True, timeout=60, check=False)


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
@pytest.mark.parametrize("reorder_bytes", [100_001, 1 << 28])
def test_stored_values_are_row_major(build, tmp_path, save, reorder_bytes):
    arrays = {
        "plain": sample("f4", (300, 301)),
        "swapped": sample(">i2"),
        "fortran": sample(">f8", (31, 50, 41)).T,
        "many_axes": sample("f2", (2,) * 9 + (3,)).T,
        "scalar": sample("u1", ()),
        "empty": sample("f4", (0, 2)),
    }
    save(tmp_path / "a.npz", **arrays)
    assert copy_tensors(build, tmp_path / "a.npz", tmp_path, reorder_bytes).returncode == 0
    arrays["many_axes"] = arrays["many_axes"].reshape(3, 2, 2, 2, 2, 2, 2, 8)
    for name, array in arrays.items():
        native = array.astype(array.dtype.newbyteorder("="))
        np.testing.assert_array_equal(np.load(tmp_path / f"{name}.npy"), native, strict=True)


def test_corrupt_values_fall_short(build, tmp_path):
    np.savez(tmp_path / "a.npz", a=np.ones(1000))
    content = bytearray((tmp_path / "a.npz").read_bytes())
    content[999] ^= 1
    (tmp_path / "a.npz").write_bytes(content)
    done = copy_tensors(build, tmp_path / "a.npz", tmp_path, 1000)
    assert done.returncode == 1
    assert "CRC" in done.stdout
