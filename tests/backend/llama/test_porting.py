"""docs/porting.md: a sound port to llama.cpp passes, and each conversion bug is found where it is.

The reference is a NumPy forward pass of the first layers. If TENSORVIGIL_TORCH_PYTHON names a
Python that has transformers, it is tools/dump_activations.py on the whole model.
"""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import forward_pass
import gguf
import ml_dtypes  # noqa: F401  (teaches NumPy bfloat16)
import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

ROOT = Path(__file__).parents[3]
MAPPING = ROOT / "examples/engines/smollm2_to_llama.json"
TORCH_PYTHON = os.environ.get("TENSORVIGIL_TORCH_PYTHON")
LAYERS = 30 if TORCH_PYTHON else 3
LAYER = LAYERS // 2  # where a bug in one layer goes
TEXT = "The capital of France is Paris, and the capital of Japan is"
WORDS = "The Ġcapital Ġof ĠFrance Ġis ĠParis , Ġand Ġthe Ġcapital Ġof ĠJapan Ġis"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """The checkpoint, cut to its first layers, and its activations as reference.safetensors."""
    source = Path(os.environ["TENSORVIGIL_CHECKPOINT"])
    path = tmp_path_factory.mktemp("port")
    config = json.loads((source / "config.json").read_text()) | {"num_hidden_layers": LAYERS}
    weights = {
        name: weight.astype(np.float32)
        for name, weight in load_file(source / "model.safetensors").items()
        if ".layers." not in name or int(name.split(".")[2]) < LAYERS
    }
    (path / "config.json").write_text(json.dumps(config))
    shutil.copy(source / "tokenizer.json", path)
    save_file(weights, path / "model.safetensors")

    reference = path / "reference.safetensors"
    if TORCH_PYTHON:
        script = ROOT / "tools/dump_activations.py"
        subprocess.run([TORCH_PYTHON, script, source, TEXT, reference], check=True)
    else:
        vocabulary = json.loads((path / "tokenizer.json").read_bytes())["model"]["vocab"]
        ids = [vocabulary[word] for word in WORDS.split()]
        save_file(forward_pass.activations(config, weights, ids), reference)
    yield path
    shutil.rmtree(path)


def convert(folder, precision):
    path = folder / f"{precision}.gguf"
    if not path.exists():
        script = ROOT / "tools/convert_to_gguf.py"
        subprocess.run([sys.executable, script, folder, path, "--type", precision], check=True)
    return path


@pytest.fixture
def compare(llama_check, tensorvigil, folder, tmp_path):
    def run(precision, status):
        llama_check(
            *(convert(folder, precision), TEXT, "--tokens", 1, "--threads", 1, "--prefill", 9),
            *("--cache", "f32" if precision == "f32" else "f16"),
            *("--nodes", "embd|*-*|result_*", "--dump", tmp_path / "run"),
        )
        done = tensorvigil(
            *("diff", folder / "reference.safetensors", tmp_path / "run", "--map", MAPPING),
            *("--precision", precision, "--json"),
            status=status,
        )
        return json.loads(done.stdout)

    return run


@pytest.fixture(scope="module")
def f32_file(folder):
    return gguf.GGUFReader(convert(folder, "f32"), "r+")


@pytest.fixture
def overwrite(f32_file):
    """Changes weights or fields of the f32 file for one test."""
    arrays = {tensor.name: tensor.data for tensor in f32_file.tensors}
    arrays |= {name: field.parts[-1] for name, field in f32_file.fields.items()}
    before = {}

    def change(name, how, source=None):
        for each in (name, source or name):
            before.setdefault(each, arrays[each].copy())
        arrays[name][...] = how(before[source or name])

    yield change
    for name, values in before.items():
        arrays[name][...] = values


def transpose_a_weight(overwrite):
    overwrite(f"blk.{LAYER}.attn_output.weight", np.transpose)


def swap_two_projections(overwrite):
    gate, up = f"blk.{LAYER}.ffn_gate.weight", f"blk.{LAYER}.ffn_up.weight"
    overwrite(gate, np.copy, source=up)
    overwrite(up, np.copy, source=gate)


def take_another_epsilon(overwrite):
    overwrite("llama.attention.layer_norm_rms_epsilon", lambda _: 1e-6)


def keep_the_other_rotary_layout(overwrite):
    def separate_halves(weight):
        return weight.reshape(-1, 32, 2, weight.shape[1]).swapaxes(1, 2).reshape(weight.shape)

    for layer in range(LAYERS):
        overwrite(f"blk.{layer}.attn_q.weight", separate_halves)
        overwrite(f"blk.{layer}.attn_k.weight", separate_halves)


def take_another_rotary_base(overwrite):
    overwrite("llama.rope.freq_base", lambda _: 10000)


@pytest.mark.parametrize("precision", ["f32", "f16", "q8_0"])
def test_a_sound_port_passes_with_every_tensor_compared(compare, precision):
    result = compare(precision, status=0)
    assert result["first_divergence"] is None
    assert len(result["tensors"]) == 13 * LAYERS + 4
    assert result["unmatched_reference"] == result["unmatched_run"] == []


@pytest.mark.parametrize(
    ("bug", "name", "pattern"),
    [
        (transpose_a_weight, f"model.layers.{LAYER}.self_attn.o_proj", "unstructured"),
        (swap_two_projections, f"model.layers.{LAYER}.mlp.gate_proj", "other_tensor"),
        (take_another_epsilon, "model.layers.0.input_layernorm", "scaled"),
        (keep_the_other_rotary_layout, "model.layers.0.self_attn.q_proj", "permuted"),
        (take_another_rotary_base, "model.layers.0.self_attn.o_proj.input", "from_position"),
    ],
)
def test_a_conversion_bug_is_found_where_it_is(compare, overwrite, bug, name, pattern):
    bug(overwrite)
    first = compare("f32", status=1)["first_divergence"]
    assert (first["name"], first["pattern"]) == (name, pattern)


def test_two_traces_show_a_bug_with_no_dump(llama_check, tensorvigil, folder, overwrite, tmp_path):
    def trace(name, threads):
        llama_check(
            *(convert(folder, "f32"), TEXT, "--tokens", 1, "--threads", threads, "--cache", "f32"),
            *("--nodes", "*", "--trace", tmp_path / name),
        )
        return tmp_path / name

    sound = trace("sound.jsonl", 1)
    tensorvigil("diff", sound, trace("again.jsonl", 2))
    keep_the_other_rotary_layout(overwrite)  # which changes no mean and no norm of Q
    done = tensorvigil("diff", sound, trace("bug.jsonl", 1), "--json", status=1)
    first = json.loads(done.stdout)["first_divergence"]
    assert (first["name"], first["compared_on"]) == ("Qcur-0", "fingerprint")
