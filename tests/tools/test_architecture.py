"""`inspect --architecture` on generated checkpoints."""

import json

import numpy as np
import pytest
from inspected import entry, raw_safetensors
from safetensors.numpy import save_file


def transformer(blocks=12, width=8):
    random = np.random.default_rng(0)

    def drawn(*shape, dtype="f4"):
        return random.normal(size=shape).astype(dtype)

    arrays = {"wte.weight": drawn(50, width, dtype="f2"), "ln_f.weight": np.ones(width, "f4")}
    for block in range(blocks):
        arrays |= {
            f"h.{block}.ln_1.weight": np.ones(width, "f4"),
            f"h.{block}.attn.bias": np.tril(np.ones((1, 1, 6, 6), "f4")),
            f"h.{block}.mlp.up.weight": drawn(4 * width, width),
            f"h.{block}.mlp.down.weight": drawn(width, 4 * width),
        }
    return arrays


@pytest.fixture
def describe(tensorvigil, tmp_path):
    def run(arrays, *options, as_json=True, status=0):
        save_file(arrays, tmp_path / "model.safetensors")
        flags = [*options, "--json"] if as_json else options
        done = tensorvigil(
            "inspect", "--architecture", *flags, tmp_path / "model.safetensors", status=status
        )
        if status != 0:
            return done.stderr
        return json.loads(done.stdout) if as_json else done.stdout

    return run


def test_counts_agree_with_numpy(describe):
    parameters = transformer()
    buffers = {name: parameters.pop(name) for name in list(parameters) if "attn.bias" in name}
    buffers |= {"bn.running_var": np.ones(8, "f4"), "bn.num_batches_tracked": np.array(7)}
    found = describe(parameters | buffers | {"lm_head.weight": parameters["wte.weight"].copy()})

    assert found["schema"] == "tensorvigil/architecture/1"
    assert sorted(found["buffers"]) == sorted(buffers)
    for module in [found["total"], *found["modules"]]:
        prefix = module["name"] and module["name"] + "."
        for arrays, keys in (
            (parameters, ("parameters", "bytes")),
            (buffers, ("buffer_values", "buffer_bytes")),
        ):
            own = [array for name, array in arrays.items() if name.startswith(prefix)]
            expected = [sum(a.size for a in own), sum(a.nbytes for a in own)]
            assert [module[key] for key in keys] == expected
    names = [module["name"] for module in found["modules"]]
    assert names.index("h.2") < names.index("h.2.mlp.up") < names.index("h.10")
    assert found["total"]["dtypes"] == ["f16", "f32"]
    assert found["ties"] == [{"name": "lm_head.weight", "same_as": "wte.weight", "count": 400}]
    assert (found["depth"], found["width"], found["max_width"]) == (26, 8, 50)
    assert found["blocks"] == [
        {"pattern": "h.*", "count": 12, "alike": 12, "parameters_each": 520, "odd": []}
    ]
    assert found["findings"] == found["symmetry"] == found["notes"] == []


@pytest.mark.parametrize(
    ("name", "array", "words", "raised"),
    [
        ("h.5.ln_1.weight", None, 'lacks "ln_1.weight"', True),
        ("h.5.ln_1.weight", np.ones(8, "f2"), "as f16 [8], not f32 [8]", True),
        ("h.5.ln_1.weight", np.ones(9, "f4"), "as f32 [9], not f32 [8]", True),
        ("h.0.position.weight", np.ones(9, "f4"), 'also has "position.weight"', False),
    ],
)
def test_the_block_that_differs(describe, name, array, words, raised):
    found = describe({n: a for n, a in (transformer() | {name: array}).items() if a is not None})
    (odd,) = found["blocks"][0]["odd"]
    assert odd["name"] == name[:3]
    assert words in odd["difference"]
    assert [each["site"] for each in found["findings"]] == [name[:3]] * raised


def test_identical_units_are_one_finding(describe):
    arrays = transformer(blocks=3)
    arrays["h.0.mlp.up.weight"][:] = arrays["h.0.mlp.up.weight"][0]
    arrays["h.1.mlp.down.weight"][:, 16:] = arrays["h.1.mlp.down.weight"][:, :16]
    arrays["h.2.mlp.up.weight"][:20] = 0  # pruned
    arrays["h.2.mlp.down.weight"][:] = 0  # a residual branch may begin so
    found = describe(arrays)
    assert [(each["axis"], each["copies"], each["pair"]) for each in found["symmetry"]] == [
        (0, 31, [0, 1]),
        (1, 16, [0, 16]),
    ]
    assert [each["site"] for each in found["findings"]] == ["h.0.mlp.up.weight"]

    zeros = {f"fc{i}.weight": np.zeros((4, 4), "f4") for i in range(2)}
    assert [each["kind"] for each in describe(zeros)["findings"]] == ["unbroken_symmetry"]


def test_receptive_field_needs_windows(describe):
    arrays = {"conv.weight": np.arange(54, dtype="f4").reshape(2, 3, 3, 3)}
    found = describe(arrays)
    assert found["receptive_field"] is None
    assert "no strides" in found["notes"][0]

    found = describe(arrays, "--windows", "7/2,3/2,1x3/1/2")
    assert found["receptive_field"] == {"size": [11, 27], "jump": [4, 4], "depth": 3}
    for bad in ("0", "3/", "3x", "3/1/1/1", "three", "3/-1", "9" * 30):
        assert "is not KERNEL" in describe(arrays, "--windows", bad, status=2)


def test_settings(describe, tmp_path):
    def under(**settings):
        (tmp_path / "c.json").write_text(json.dumps({"architecture_analysis_config": settings}))
        arrays = transformer() | {"a.weight": np.full((4, 4), 0.5, "f4")}
        return describe(arrays, "--windows", "3,3", "--config", tmp_path / "c.json")

    for flag, key in {
        "enable_parameter_counting": "total",
        "enable_receptive_field_calculation": "receptive_field",
        "enable_depth_width_analysis": "width",
        "enable_connectivity_patterns": "blocks",
        "enable_symmetry_detection": "symmetry",
    }.items():
        assert under(**{flag: True})[key]
        assert not under(**{flag: False})[key]
    assert under(max_receptive_field_depth=1)["receptive_field"]["size"] == [3]
    assert "Only 13 of 26 weights" in under(sampling_rate=0.5)["notes"][0]


def test_text(describe):
    shown = describe(transformer() | {"\x1b[2J.bias": np.ones(2, "f4")}, as_json=False)
    assert "6,650 parameters in 25,800 bytes." in shown
    assert '"h.*": 12 of 12 blocks are alike' in shown
    assert "\x1b" not in shown


def test_bad_input(tensorvigil, tmp_path):
    for name in "ab":
        save_file(transformer(1), tmp_path / f"{name}.safetensors")
    assert "one model only" in tensorvigil("inspect", "--architecture", tmp_path, status=2).stderr
    done = tensorvigil("inspect", "--architecture", tmp_path / "a.safetensors", "absent", status=2)
    assert done.stdout == ""

    path = tmp_path / "a.safetensors"
    path.write_bytes(raw_safetensors({"w": entry(0, 16, [2], "C64")}, bytes(16)))
    total = json.loads(tensorvigil("inspect", "--architecture", "--json", path).stdout)["total"]
    assert (total["parameters"], total["bytes"]) == (2, None)
