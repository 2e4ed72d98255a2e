"""The example, on the converted model and on a copy with one bad block."""

import json
import shutil

import gguf
import pytest

PROMPT = ("The capital of France is", "--tokens", 4, "--threads", 1)


@pytest.fixture(scope="module")
def damaged(model, tmp_path_factory):
    path = tmp_path_factory.mktemp("damaged") / "model.gguf"
    shutil.copyfile(model, path)
    tensors = {tensor.name: tensor for tensor in gguf.GGUFReader(path, "r+").tensors}
    tensors["blk.9.ffn_down.weight"].data[3, :2] = 0xFF  # the scale of row 3's first block
    yield path
    path.unlink()


def test_a_healthy_model_answers_and_leaves_a_trace(llama_check, model, tmp_path):
    trace = tmp_path / "run.jsonl"
    out = llama_check(model, *PROMPT, "--nodes", "*", "--trace", trace).stdout
    assert "The capital of France is Paris." in out
    assert "Verdict: all finite" in out
    assert "in 4 steps" in out
    assert "blk.29.ffn_down.weight" in trace.read_text()


def test_a_bad_weight_is_traced_to_its_layer_its_op_and_its_place(
    llama_check, tensorvigil, damaged
):
    assert 'step 0: activation "l_out-9"' in llama_check(damaged, *PROMPT, status=1).stdout
    out = llama_check(damaged, *PROMPT, "--nodes", "*", status=1).stdout
    assert 'MUL_MAT read the weight "blk.9.ffn_down.weight"' in out
    assert "first at index [3, 0]" in out

    tensors = json.loads(tensorvigil("inspect", "--json", damaged, status=1).stdout)["tensors"]
    assert len(tensors) == 272
    bad = [(t["name"], t["first_non_finite"]) for t in tensors if t["first_non_finite"]]
    assert bad == [("blk.9.ffn_down.weight", [3, 0])]


def test_bad_input_is_refused(llama_check, model, tmp_path):
    for arguments, reason in [
        ((), "usage"),
        ((tmp_path / "absent.gguf", "A"), "absent.gguf"),
        ((model, ""), "the prompt is empty"),
        ((model, "A", "--tokens", "many"), "--tokens needs a number"),
        ((model, *PROMPT, "--nodes", "no_such_node"), "no_such_node"),
        ((model, *PROMPT, "--trace", model / "run.jsonl"), "the trace cannot be written"),
        ((model, *PROMPT, "--dump", model / "run"), "the dump is not complete"),
        ((model, *PROMPT, "--cache", "f8"), "usage"),
    ]:
        assert reason in llama_check(*arguments, status=2).stderr
