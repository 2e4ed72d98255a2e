"""The figures, the limits and the patterns of `diff`."""

import json
import subprocess

import ml_dtypes
import numpy as np
import pytest
from diff_cases import dump, language_model, mapping, normal, q8_0, safetensors, trace

X = normal(12, 64)


def first(diff, reference, run, *options):
    return diff({"x": reference}, {"x": run}, *options, status=1)["first_divergence"]


def edited(values, index, edit):
    out = values.copy()
    out[index] = edit(out[index])
    return out


def test_the_figures_are_numpys(diff):
    run = X + normal(12, 64, seed=1) * np.float32(0.01)
    found = first(diff, X, run)
    a, b = X.astype(float), run.astype(float)
    assert found["relative_l2"] == pytest.approx(np.linalg.norm(b - a) / np.linalg.norm(a), 1e-12)
    assert found["cosine"] == pytest.approx(
        (a * b).sum() / np.linalg.norm(a) / np.linalg.norm(b), 1e-12
    )
    assert found["max_error"] == np.abs(b - a).max()
    assert tuple(found["max_error_at"]) == np.unravel_index(np.abs(b - a).argmax(), X.shape)
    assert not found["estimated"]


@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.float16, ml_dtypes.bfloat16])
def test_ulps_are_steps_of_the_coarser_dtype(diff, dtype):
    reference = X.astype(dtype)
    run = reference.copy()
    run.view(f"u{run.itemsize}")[3, 5] += 3
    result = diff({"x": reference.astype(np.float64)}, {"x": run}, status=0)
    assert result["tensors"][0]["max_ulps"] == 3


@pytest.mark.parametrize("size", [1e-300, 1e300])
def test_extreme_magnitudes_do_not_overflow(diff, size):
    found = first(diff, X.astype(float) * size, X.astype(float) * size * 1.5)
    assert (found["relative_l2"], found["amount"]) == pytest.approx((0.5, 1.5))


PATTERNS = {
    "another shape": (X[:5], {"pattern": "shape"}),
    "reshaped": (X.reshape(64, 12), {"pattern": "shape"}),
    "transposed": (X.T, {"pattern": "transposed"}),
    "transposed in memory": (X.T.reshape(12, 64), {"pattern": "transposed"}),
    "read as transposed": (X.reshape(64, 12).T, {"pattern": "transposed"}),
    "heads in front": (X.reshape(12, 4, 16).transpose(1, 0, 2), {"pattern": "transposed"}),
    "rows reversed": (X[::-1], {"pattern": "permuted", "axis": 0}),
    "two rows swapped": (X[[*range(10), 11, 10]], {"pattern": "permuted", "axis": 0, "index": 10}),
    "halves interleaved": (
        X.reshape(12, 2, 2, 16).swapaxes(2, 3).reshape(12, 64),
        {"pattern": "permuted", "axis": 1},
    ),
    "shuffled": (
        np.random.default_rng(1).permutation(X.ravel()).reshape(X.shape),
        {"pattern": "permuted", "axis": None},
    ),
    "scaled": (X * np.float32(0.125), {"pattern": "scaled", "amount": 0.125}),
    "negated": (-X, {"pattern": "scaled", "amount": -1}),
    "zeros": (X * 0, {"pattern": "scaled", "amount": 0}),
    "scaled by row": (X * (2 + normal(12, 1, seed=1) / 2), {"pattern": "scaled", "amount": None}),
    "scaled by channel": (X * (2 + normal(64, seed=1) / 2), {"pattern": "scaled", "amount": None}),
    "offset": (X + np.float32(0.5), {"pattern": "shifted", "amount": 0.5, "axis": None}),
    "bias": (X + normal(64, seed=1), {"pattern": "shifted", "amount": None}),
    "one late": (np.roll(X, 1, 0), {"pattern": "shifted", "axis": 0, "amount": 1}),
    "two early": (
        np.pad(X[:, 2:], ((0, 0), (0, 2))),
        {"pattern": "shifted", "axis": 1, "amount": -2},
    ),
    "element": (edited(X, (11, 63), lambda x: x + 5), {"pattern": "element", "index": 767}),
    "row": (edited(X, 4, lambda x: x * 2), {"pattern": "row", "axis": 0, "index": 4}),
    "channel": (
        edited(X, np.s_[:, 9], lambda x: x + 1),
        {"pattern": "channel", "axis": 1, "index": 9},
    ),
    "tail": (
        edited(X, np.s_[7:], lambda x: x + normal(5, 64, seed=2)),
        {"pattern": "from_position", "axis": 0, "index": 7},
    ),
    "unwritten tail": (
        edited(X, np.s_[7:], lambda x: x * 0),
        {"pattern": "from_position", "index": 7},
    ),
    "nan": (edited(X, (2, 1), lambda x: x * np.nan), {"pattern": "non_finite", "index": 129}),
    "unrelated": (normal(12, 64, seed=3), {"pattern": "unstructured"}),
    "noisy": (X + normal(12, 64, seed=3) / 20, {"pattern": "unstructured"}),
}


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
@pytest.mark.parametrize("case", PATTERNS)
def test_it_says_how_a_tensor_departs(diff, case, dtype):
    run, expected = PATTERNS[case]
    found = first(diff, X, run.astype(dtype))
    assert {key: found[key] for key in expected} == pytest.approx(expected, abs=1e-3), found


def test_patterns_of_other_ranks(diff):
    square, cube, line = normal(32, 32), normal(2, 6, 32), normal(200)
    assert first(diff, square, square.T)["pattern"] == "transposed"
    assert first(diff, cube, edited(cube, (1, 2), np.negative))["index"] == 8 * 32
    assert first(diff, cube, edited(cube, np.s_[:, 4:], np.cos))["axis"] == 1
    assert first(diff, line, edited(line, np.s_[150:], np.cos))["index"] == 150
    assert first(diff, line, line[::-1])["pattern"] == "permuted"
    assert first(diff, np.float32(1), np.float32(2))["relative_l2"] == 1


def test_large_samples_of_one_distribution_are_no_permutation(diff):
    run = normal(500, 500, seed=1).astype(ml_dtypes.bfloat16)
    assert first(diff, normal(500, 500), run)["pattern"] == "unstructured"


def test_one_element_among_many_is_not_lost_in_the_norm(diff):
    reference = normal(500, 500)
    found = first(diff, reference, edited(reference, (7, 7), lambda x: x + 1).astype(np.float16))
    assert found["pattern"] == "element"
    assert found["relative_l2"] < found["limit"]


@pytest.mark.parametrize("ours", [np.nan, np.inf, -np.inf, 1.0])
@pytest.mark.parametrize("theirs", [np.nan, np.inf, -np.inf, 1.0])
def test_what_is_not_finite_agrees_only_with_its_like(diff, theirs, ours):
    sides = [{"x": np.array([2, value, 3], np.float32)} for value in (theirs, ours)]
    diff(*sides, status=0 if str(theirs) == str(ours) else 1)


def test_a_finite_mask_hides_nothing(diff):
    masked = np.where(np.tri(12, 64) == 0, np.finfo(np.float32).min, X)
    assert first(diff, masked, np.where(masked < -1e30, masked, X * 2))["pattern"] == "scaled"


def test_empty_and_zero_tensors(diff):
    zeros = np.zeros((3, 4), np.float32)
    result = diff({"e": X[:0], "z": zeros}, {"e": X[:0], "z": -zeros}, status=0)
    assert [each["cosine"] for each in result["tensors"]] == [None, None]
    assert first(diff, zeros, zeros + 1e-20)["relative_l2"] is None
    assert first(diff, X[:0], X)["pattern"] == "shape"


def test_integers_are_exact(diff):
    big = np.array([5, 2**62, -7])
    assert first(diff, big, big + np.array([0, 1, 0]), "--precision", "q4_0")["max_error"] == 1
    diff({"x": np.arange(9)}, {"x": np.arange(9, dtype=np.uint8)}, status=0)
    assert first(diff, X > 0, edited(X > 0, (1, 1), np.logical_not))["pattern"] == "element"


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float8_e4m3fn", "float8_e5m2"])
def test_rounding_to_a_dtype_passes(diff, tmp_path, dtype):
    rounded = X.astype(dtype).astype(np.float32)
    name = dtype.replace("float8", "f8").replace("float", "f")
    diff({"x": X}, dump(tmp_path / "narrow", [("x", rounded, {"dtype": name})]), status=0)
    diff({"x": X}, dump(tmp_path / "wide", [("x", rounded, {"dtype": "f32"})]), status=1)


def test_underflow_in_f16_is_rounding(diff):
    diff({"x": X * 1e-6}, {"x": (X * 1e-6).astype(np.float16)}, status=0)


def noisy(errors, dtype=np.float32):
    return {
        f"t{i}": (X + normal(12, 64, seed=i + 1) * e).astype(dtype) for i, e in enumerate(errors)
    }


def test_noise_may_grow_but_not_jump(diff):
    exact = noisy([0] * 4)
    result = diff(exact, noisy([1e-3, 4e-3, 1e-2, 3e-2], np.float16), status=0)
    assert result["noise"] == pytest.approx(3e-2, rel=0.1)
    assert result["noise_floor"] == pytest.approx(8e-2, rel=0.1)
    jump = diff(exact, noisy([1e-3, 1e-3, 3e-2, 3e-2], np.float16), status=1)
    assert jump["first_divergence"]["name"] == "t2"


def test_noise_cannot_creep_without_end(diff):
    creeping = noisy([1e-5 * 3**i for i in range(8)])
    assert diff(noisy([0] * 8), creeping, status=1)["first_divergence"]["name"] == "t5"


def test_a_fixed_tolerance(diff):
    diff(noisy([0]), noisy([0.01]), "--tolerance", 0.02, status=0)
    diff(noisy([0]), noisy([1e-7]), "--tolerance", 0, status=1)
    diff(noisy([0]), noisy([0]), "--tolerance", 0, status=0)


def rounding(dtype):
    return lambda x: x.astype(dtype).astype(x.dtype)


OPERANDS = {
    "f32": rounding(np.float32),
    "f16": rounding(np.float16),
    "bf16": rounding(ml_dtypes.bfloat16),
    "Q8_0": q8_0,
}


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("precision", OPERANDS)
def test_an_honest_port_passes(diff, precision, seed):
    reference = language_model(np.float64, seed=seed)
    port = language_model(operand=OPERANDS[precision], seed=seed)
    assert diff(reference, port, "--precision", precision, status=0)["noise"] > 0
    if precision != "f32":
        assert "precision" in diff(reference, port, status=1)["first_divergence"]["advice"]


BUGS = {
    "transpose": ("layers.5.attention", "unstructured"),
    "swap": ("layers.5.k", "other_tensor"),
    "rotary": ("layers.5.mixed", "from_position"),
    "epsilon": ("layers.5.norm", "scaled"),
}


@pytest.mark.parametrize(
    ("bug", "precision"), [(b, p) for b in BUGS for p in OPERANDS if b != "epsilon" or p == "f32"]
)
def test_a_conversion_bug_is_named(diff, bug, precision):
    port = language_model(operand=OPERANDS[precision], bug=bug)
    result = diff(language_model(np.float64), port, "--precision", precision, status=1)
    assert (result["first_divergence"]["name"], result["first_divergence"]["pattern"]) == BUGS[bug]


def test_massive_activations_hide_no_bug(diff):
    def outputs(model):
        return {name: values for name, values in model.items() if name.endswith("out")}

    port = language_model(operand=q8_0, bug="transpose")
    result = diff(outputs(language_model()), outputs(port), "--precision", "q8_0", status=1)
    assert result["first_divergence"]["name"] == "layers.5.out"
    assert result["first_divergence"]["relative_l2"] < 0.01


@pytest.mark.parametrize("traced", [False, True])
def test_an_epsilon_shows_at_unit_variance(diff, tmp_path, traced):
    a, b = (X / np.sqrt((X * X).mean(1, keepdims=True) + np.float32(e)) for e in (1e-5, 1e-6))
    run = trace(tmp_path / "run.jsonl", {"x": b}) if traced else {"x": b}
    found = diff({"x": a}, run, status=1)["first_divergence"]
    assert found["relative_l2"] < 1e-5
    assert "epsilon" in found["advice"]


@pytest.mark.parametrize("against_a_file", [False, True])
@pytest.mark.parametrize("bug", [None, "transpose", "swap", "rotary"])
def test_fingerprints_find_the_same_tensor(diff, tmp_path, bug, against_a_file):
    reference, port = language_model(np.float64), language_model(bug=bug)
    theirs = reference if against_a_file else trace(tmp_path / "a.jsonl", reference)
    result = diff(theirs, trace(tmp_path / "b.jsonl", port), status=1 if bug else 0)
    assert "estimates" in result["notes"][0]
    if bug:
        found = result["first_divergence"]
        a, b = reference[BUGS[bug][0]].astype(float), port[BUGS[bug][0]]
        assert (found["name"], found["estimated"], found["max_error"]) == (BUGS[bug][0], True, None)
        assert found["relative_l2"] == pytest.approx(np.linalg.norm(b - a) / np.linalg.norm(a), 0.4)


@pytest.mark.parametrize("case", ["transposed", "shuffled", "scaled", "offset", "unrelated"])
def test_patterns_that_a_fingerprint_shows(diff, tmp_path, case):
    run, expected = PATTERNS[case]
    result = diff({"x": X}, trace(tmp_path / "run.jsonl", {"x": run}), status=1)
    assert result["first_divergence"]["pattern"] == expected["pattern"]


def test_statistics_alone_say_what_they_miss(diff, tmp_path):
    def against(run, status):
        return diff({"x": X}, trace(tmp_path / "run.jsonl", {"x": run}, False), status=status)

    assert "cannot see a permutation" in against(X[::-1], 0)["notes"][0]
    assert against(X * 1.01, 1)["first_divergence"]["relative_l2"] is None
    assert against(PATTERNS["nan"][0], 1)["first_divergence"]["pattern"] == "non_finite"


def test_the_text_names_the_tensor_and_escapes_it(tensorvigil, tmp_path):
    sides = [
        safetensors(tmp_path / f"{i}.safetensors", {"a": X, "b\x1b[2J": X * i}) for i in (1, 2)
    ]
    text = tensorvigil("diff", *sides, status=1).stdout
    assert text.startswith('First divergence: "b\\x1b[2J". It is scaled by 2.')
    assert "\x1b" not in text
    for words in ("relative L2 1,", "cosine 1,", "max error", "ULPs", "Noise floor"):
        assert words in text


def test_an_error_in_the_mean_of_logits_is_no_wrong_scale(diff):
    diff({"x": X + 30}, {"x": X + np.float32(30.0002)}, status=0)


def test_the_library_under_fast_math(build, tmp_path):
    def lines(*paths):
        program = build / "tests/tools/diff_library"
        return subprocess.check_output([program, *paths], text=True, timeout=120).splitlines()

    strided, transposed, spoilt, null = lines()
    assert strided == "No divergence in 1 tensor."
    assert "It is transposed" in transposed
    assert transposed.endswith("<divergence high out>")
    assert "It has NaN at [1] where the reference has 2" in spoilt
    assert "null" in null
    assert null.endswith("<diff_failed high diff>")
    reference = safetensors(tmp_path / "a.safetensors", language_model(np.float64))
    port = safetensors(tmp_path / "b.safetensors", language_model(bug="epsilon"))
    assert lines(reference, port)[0].endswith("<divergence high layers.5.norm>")


def test_summary_and_report_take_a_reference(tensorvigil, tmp_path):
    run = trace(tmp_path / "run.jsonl", {"a": X, "b": X * 2})
    good = safetensors(tmp_path / "good.safetensors", {"a": X, "b": X * 2})
    other = safetensors(tmp_path / "other.safetensors", {"a": X, "c": X})
    options = [
        "--reference",
        other,
        "--map",
        mapping(tmp_path / "map.json", [{"reference": "c", "run": "b"}]),
    ]
    assert "No divergence in 2 tensors" in tensorvigil("summary", run, "--reference", good).stdout
    result = json.loads(tensorvigil("summary", run, "--json", *options, status=1).stdout)
    cause = result["first_cause"]
    assert (cause["kind"], cause["severity"], cause["site"]) == ("divergence", "High", "b")
    assert [each["kind"] for each in result["analyses"]] == ["diff"]
    assert "It is scaled by 2" in tensorvigil("report", run, *options, "-o", "-").stdout
    tensorvigil("report", run, "--reference", good, "-o", good, status=2)
    tensorvigil("summary", run, *options[2:], status=2)
    tensorvigil("summary", run, "--reference", tmp_path / "absent.npz", status=2)


@pytest.mark.parametrize("hollow", [np.full(4, np.nan, np.float32), np.zeros((0, 3), np.float32)])
def test_an_agreement_with_no_finite_value_is_pointed_out(diff, hollow):
    def notes(values):
        return " ".join(diff({"x": values}, {"x": values}, status=0)["notes"])

    assert "1 has no finite value" in notes(hollow)
    assert "no finite value" not in notes(X)
