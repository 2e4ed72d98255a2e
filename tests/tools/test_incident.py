"""Bundles that the library wrote, and what their own script makes of them."""

import json
import resource
import signal
import subprocess
import sys
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

f16, f32 = np.float16, np.float32
DTYPES = {
    "float32": "f32",
    "float16": "f16",
    "bfloat16": "bf16",
    "float8_e4m3fn": "f8_e4m3fn",
    "int64": "i64",
    "bool": "bool",
}


class Run:
    def __init__(self, done):
        self.log, self.status = done.stderr, done.returncode
        self.bundles = done.stdout.splitlines()
        self.folder = Path(self.bundles[-1]) if self.bundles else None

    @property
    def incident(self):
        return json.loads((self.folder / "incident.json").read_text())

    def files(self):
        return {path.name for path in self.folder.iterdir()}

    def reproduce(self, status):
        command = [sys.executable, self.folder / "reproduce.py"]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        assert (done.returncode, done.stderr) == (status, ""), done.stdout
        return done.stdout


@pytest.fixture
def probe(build, tmp_path):
    def describe(number, name, array):
        array.tofile(tmp_path / f"{number}.bin")
        return " ".join(
            map(str, [DTYPES[array.dtype.name], f"{number}.bin", *array.shape, f":{name}"])
        )

    def run(op="", output=None, inputs=(), attributes=None, *, before=None, site="out", **options):
        arguments = [f"{key}={value}" for key, value in ({"op": op} | options).items()]
        arguments += [] if output is None else [f"output={describe('o', site, output)}"]
        named = inputs.items() if isinstance(inputs, dict) else zip("abcd", inputs, strict=False)
        arguments += [f"input={describe(i, *pair)}" for i, pair in enumerate(named)]
        arguments += [f"attribute={key}={value}" for key, value in (attributes or {}).items()]
        command = [build / "tests/tools/incident", *arguments]
        settings = {"cwd": tmp_path, "text": True, "preexec_fn": before}
        return Run(subprocess.run(command, capture_output=True, check=False, **settings))

    return run


def normal(*shape, dtype=f32, at=None, value=None):
    array = np.random.default_rng(sum(shape)).normal(size=shape).astype(dtype)
    if at is not None:
        array[at] = value
    return array


def softmax(x, axis=-1):
    powers = np.exp(x - x.max(axis, keepdims=True))
    return powers / powers.sum(axis, keepdims=True)


def layer_norm(x):
    centred = x - x.mean(-1, keepdims=True)
    return centred / np.sqrt((centred * centred).mean(-1, keepdims=True) + x.dtype.type(1e-5))


def convolve(x, w):
    """With a stride of 2, and padded by 1."""
    x = np.pad(x, [(0, 0), (0, 0), (1, 1)])
    places = range(0, x.shape[2] - 2, 2)
    return np.stack([np.einsum("nck,ock->no", x[:, :, i : i + 3], w) for i in places], -1)


def cases():
    """An op, its output by arithmetic in the dtype itself, its inputs, attributes and verdict."""
    big = normal(3, 4, dtype=f16, at=(1, 2), value=60000)
    yield "add", big + big, [big, big], None, "with its result in f16"
    yield "Sub", big - -big[1], [big, -big[1]], None, "with its result in f16"
    pair = np.array([1, 2], f16)
    wide = normal(2, 4, dtype=f16, at=(0, slice(2, 4)), value=60000)
    yield "MUL", wide * pair[[0, 1, 0, 1]], [wide, pair], None, "with its result in f16"
    zeros = normal(3, 4, at=2, value=0)
    sums = zeros.sum(1, keepdims=True)
    yield "div", zeros / sums, [zeros, sums], None, "in f32"
    yield "Log", np.log(zeros), [zeros], None, "in f32"
    yield "SQRT", np.sqrt(zeros), [zeros], None, "in f32"
    brain = normal(5, dtype=ml_dtypes.bfloat16, at=3, value=90)
    yield "exp", np.exp(brain), [brain], None, "in bf16"
    edge = np.array([448, 464, 465, -500], f32)
    yield "_to_copy", edge.astype(ml_dtypes.float8_e4m3fn), [edge], None, "in f8_e4m3fn"

    x, w = normal(4, 4, at=(1, 2), value=1e5), normal(4, 4, dtype=f16)
    cast = np.einsum("tk,ok->to", x.astype(f16).astype(f32), w.astype(f32))
    yield "MUL_MAT", cast, [w, x], None, "if it works in f16 inside"
    yield "linear", cast, [x, w], None, "if it works in f16 inside"
    heads, queries = normal(2, 3, 4, at=(0, 1, 1), value=np.nan), normal(4, 5, 4)
    grouped = np.stack([queries[head] @ heads[head // 2].T for head in range(4)])
    yield "MUL_MAT", grouped, [heads, queries], None, "in f32"
    spoilt, bias = normal(4, 4, at=(0, 3), value=np.inf), normal(4)
    yield "MatMul", x @ spoilt, [x, spoilt], None, "in f32"
    yield "addmm", bias + x @ spoilt, [bias, x, spoilt], None, "in f32"
    yield "Gemm", x @ spoilt.T, [x, spoilt], {"transB": 1}, "in f32"
    signal_, taps = normal(2, 3, 8, at=(1, 0, 4), value=np.nan), normal(5, 3, 3)
    settings = {"stride": "[2]", "padding": "[1]", "transposed": "False"}
    yield "convolution", convolve(signal_, taps), [signal_, taps], settings, "in f32"

    masked = normal(3, 4, at=(slice(None), 1), value=-np.inf)
    yield "_softmax", softmax(masked, 0), [masked], {"dim": 0}, "in f32"
    scores, mask = normal(2, 3, 4), normal(8, 4, dtype=f16, at=1, value=-np.inf)
    yield "SOFT_MAX", softmax(scores + mask[:3]), [scores, mask], {"scale": 1}, "in f32"
    naive = np.exp(x) / np.exp(x).sum(1, keepdims=True)
    yield "Softmax", naive, [x], None, "does not subtract"
    q, k, v = normal(2, 3, 4), normal(2, 5, 4), normal(2, 5, 6, at=(1, 4, 2), value=np.nan)
    unused = np.tile(np.array([0, 0, 0, 0, -np.inf], f16), (3, 1))
    leak = softmax(q @ k.transpose(0, 2, 1) / 2 + unused) @ v
    yield "scaled_dot_product_attention", leak, [q, k, v, unused == 0], None, "in f32"
    loud = normal(2, 5, 4, at=(0, 2, 1), value=np.nan)
    causal = softmax(np.where(np.tri(3, 5) > 0, q @ loud.transpose(0, 2, 1), -np.inf)) @ k
    yield "scaled_dot_product_attention", causal, [q, loud, k], {"is_causal": True}, "in f32"
    yield "FLASH_ATTN_EXT", leak.transpose(1, 0, 2), [q, k, v, unused], {"scale": 0.5}, "in f32"

    outlier = normal(3, 16, dtype=f16, at=(1, 5), value=800)
    yield "layer_norm", layer_norm(outlier), [outlier], None, "in f16 throughout"
    yield "NORM", layer_norm(outlier).astype(f32), [outlier.astype(f32)], None, "in f16 inside"
    swing = np.array([[6e4, 6e4, -6e4], [1, 2, 3]], f16)
    yield "ReduceSum", (swing[:, 0] + swing[:, 1]) + swing[:, 2], [swing], None, "f16 throughout"
    yield "var", big.astype(f32).var(0, ddof=1).astype(f16), [big], {"dim": "[0]"}, "in f16"
    yield "tanh", np.tanh(spoilt), [spoilt], None, "in f32"


with np.errstate(all="ignore"):
    CASES = list(cases())


@pytest.mark.parametrize("case", CASES, ids=[case[0] for case in CASES])
def test_numpy_reproduces_the_fault(probe, case):
    *call, how = case
    said = probe(*call).reproduce(0)
    assert "The fault reproduces" in said
    assert how in said


@pytest.mark.parametrize("op", ["add", "MUL_MAT", "softmax", "layer_norm"])
def test_a_fault_of_the_kernel_does_not_reproduce(probe, op):
    inputs = [normal(4, 4)] * (2 if op in ("add", "MUL_MAT") else 1)
    assert "does not reproduce" in probe(
        op, normal(4, 4, at=(3, 3), value=np.nan), inputs
    ).reproduce(1)


def test_an_input_that_came_in_wrong_is_not_laid_to_the_op(probe):
    """LibTorch probes such an input itself, and shows the op that was about to read it."""
    x = normal(4, 4, at=(3, 3), value=np.nan)
    assert "its input 'x', made earlier" in probe("softmax", x, {"x": x}).reproduce(2)


def overflow(probe, **options):
    small, large = np.array([6e4], f16), normal(100, 100, dtype=f16, at=(1, 2), value=6e4)
    return probe("add", small + large, {"large": large, "small": small}, **options)


def test_what_a_bundle_holds(probe, tensorvigil, tmp_path):
    x = normal(2, 3, dtype=ml_dtypes.bfloat16, at=(1, 0), value=-1)
    run = probe("log", np.log(x), {"blocks/0 x": x}, output_dir="root")
    assert run.folder == tmp_path / "root/incidents/step-3_activation_out"
    assert run.files() == {"incident.json", "reproduce.py", "output.npy", "input-0_blocks_0_x.npy"}
    assert f'Saved the incident to "{run.folder}"' in run.log
    incident = run.incident
    assert incident["schema"] == "tensorvigil/incident/1"
    given = {"name": "blocks/0 x", "kind": "value", "dtype": "bf16", "shape": [2, 3]}
    assert incident["op"]["inputs"] == [given | {"file": "input-0_blocks_0_x.npy"}]
    np.testing.assert_array_equal(np.load(run.folder / "input-0_blocks_0_x.npy"), x.astype(f32))
    assert incident["finding"]["cause"]["mechanism"] == "log_of_negative"
    losses = [each["figure"] for each in incident["finding"]["history"] if each["site"] == "loss"]
    assert losses == [1, 2, 4]  # by a recorder that the pipeline does not list
    assert incident["run"] == {
        "learning_rate": 0.25,
        "loss_scale": None,
        "facts": {"model": "tiny"},
    }
    assert incident["limits"]["max_saved_bytes"] == 10**9
    assert incident["config"]["output_dir"] == "root"
    assert "forward_pass" in incident["stack"][0]

    found = json.loads(tensorvigil("summary", "--json", tmp_path / "run.jsonl", status=1).stdout)
    assert [each["bundle"] for each in found["findings"]] == [str(run.folder)]
    assert probe("log", np.log(x), [x], output_dir="root").folder.name == f"{run.folder.name}-2"


def test_an_input_that_was_overwritten_is_said_to_be(probe):
    run = probe(
        "div_", normal(4, at=1, value=np.inf), [normal(4, at=1, value=0)], overwritten="self"
    )
    destroyed = "destroyed by the in-place op"
    assert run.incident["op"]["inputs"][0] == {"name": "self", "kind": "value", "absent": destroyed}
    assert f'input "self": {destroyed}' in run.log
    assert "input-1_a.npy" in run.files()
    assert destroyed in run.reproduce(2)


def test_small_files_come_first_and_the_budget_holds(probe):
    whole = overflow(probe, directory="whole")
    budget = sum(path.stat().st_size for path in whole.folder.iterdir()) - 30_000
    run = overflow(probe, max_saved_bytes=budget)
    assert run.files() == {"incident.json", "reproduce.py", "input-1_small.npy"}
    assert sum(path.stat().st_size for path in run.folder.iterdir()) <= budget
    for entry in (run.incident["output"], run.incident["op"]["inputs"][0]):
        assert entry["absent"] == "its 20128 bytes would pass max_saved_bytes"
        assert entry["shape"] == [100, 100]


def test_no_folder_is_made_without_room_or_severity(probe, tmp_path):
    assert "max_saved_bytes" in overflow(probe, max_saved_bytes=1000).log
    run = probe("tanh", np.ones(2, f32), [np.ones(2, f32)], check="medium")
    assert run.bundles == [""]
    assert not (tmp_path / "incidents").exists()
    run = probe("tanh", np.ones(2, f32), [np.ones(2, f32)], check="medium", at_least="medium")
    assert run.incident["output"] == {"name": "w", "absent": "its probe had returned"}


def test_statistics_only_saves_no_value(probe):
    run = overflow(probe, statistics_only=1)
    assert run.files() == {"incident.json", "reproduce.py"}
    assert {each["absent"] for each in run.incident["op"]["inputs"]} == {"statistics_only is set"}
    assert "statistics_only" in run.reproduce(2)


def test_a_finding_with_no_tensor_or_no_op_has_a_bundle(probe):
    scalar = probe()
    assert scalar.incident["output"] == {"name": "loss", "absent": "not a tensor"}
    assert '"loss" went from 1 at step 0 to 4 at step 2.' in scalar.log
    alone = probe(output=normal(3, at=0, value=np.nan))
    assert alone.files() == {"incident.json", "reproduce.py", "output.npy"}
    assert "did not say which op" in alone.reproduce(2)


def test_the_path_outlives_the_next_action(probe, tensorvigil, tmp_path):
    no_core = lambda: resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # noqa: E731
    assert overflow(probe, then="abort", before=no_core).status == -signal.SIGABRT
    folder = tmp_path / "incidents/step-3_activation_out"
    assert f'Bundle: "{folder}"' in tensorvigil("summary", tmp_path / "run.jsonl", status=1).stdout
    assert overflow(probe, then="throw").bundles == [f"{folder}-2"] * 2


@pytest.mark.parametrize("size", [1000, 16_000])
def test_a_full_disk_leaves_no_partial_file(probe, tmp_path, size):
    def limit():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))

    run = overflow(probe, before=limit)
    if size == 1000:
        assert (run.bundles, list((tmp_path / "incidents").iterdir())) == ([""], [])
        assert "Could not save the incident" in run.log
    else:
        assert run.files() == {"incident.json", "reproduce.py", "input-1_small.npy"}
        assert run.incident["output"]["absent"].startswith("it could not be written: ")


def test_names_stay_text(probe):
    name = '../\'"""\n\x1b[2J)\nprint(12345 * 2)#'
    x = normal(2, at=0, value=np.nan)
    run = probe(name, x, {name: x}, {name: name}, site=name)
    assert run.folder.parent.name == "incidents"
    assert run.incident["op"]["attributes"] == {name: name}
    plain = overflow(probe).folder / "reproduce.py"
    assert (run.folder / "reproduce.py").read_bytes() == plain.read_bytes()
    assert "\x1b" not in run.reproduce(2) + run.log
