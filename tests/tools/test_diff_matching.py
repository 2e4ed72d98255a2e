"""Which tensors `diff` compares, and in what order."""

import json

import numpy as np
import pytest
import traces
from diff_cases import dump, language_model, mapping, normal, safetensors, trace

A, B, C = (normal(6, 32, seed=seed) for seed in range(3))


def names(items):
    return [each["name"] for each in items]


def write(kind, path, tensors):
    if kind == "npz":
        np.savez_compressed(path.with_suffix(".npz"), **tensors)
        return path.with_suffix(".npz")
    if kind == "folder":
        path.mkdir()
        for name, values in tensors.items():
            np.save(path / f"{name}.npy", np.asfortranarray(values))
        return path
    if kind == "dump":
        return dump(path, [(name, values, {}) for name, values in tensors.items()])
    if kind == "trace":
        return trace(path.with_suffix(".jsonl"), tensors)
    return safetensors(path.with_suffix(".safetensors"), tensors, ordered=kind == "ordered")


ORDERED = ["ordered", "dump", "trace"]
KINDS = ["npz", "folder", "safetensors", *ORDERED]


@pytest.mark.parametrize("ours", KINDS)
@pytest.mark.parametrize("theirs", KINDS)
def test_execution_order_or_else_natural_order(diff, tmp_path, theirs, ours):
    reference = write(theirs, tmp_path / "a", {"z": A, "l.10": B, "l.2": C})
    run = write(ours, tmp_path / "b", {"z": A, "l.10": B * 2, "l.2": C * 2})
    executed = theirs in ORDERED or ours in ORDERED
    result = diff(reference, run, status=1)
    assert names(result["tensors"]) == (["z", "l.10", "l.2"] if executed else ["l.2", "l.10", "z"])
    assert result["first_divergence"]["name"] == ("l.10" if executed else "l.2")


def test_two_npy_files_are_a_pair(diff, tmp_path):
    np.save(tmp_path / "a.npy", A)
    np.save(tmp_path / "b.npy", B)
    diff(tmp_path / "a.npy", tmp_path / "b.npy", status=1)


def test_steps_roles_requests_and_repeats_keep_apart(diff, tmp_path):
    def rows(request, last):
        places = [{}, {}, {"role": "gradient"}, {"step": 1}, {"step": 1}]
        values = [A, B, C, C, last]
        return [("x", v, {"scope": request} | p) for v, p in zip(values, places, strict=True)]

    reference = dump(tmp_path / "a", rows("one", A))
    result = diff(reference, dump(tmp_path / "b", rows("two", B)[2:]), status=1)
    assert [each["departs"] for each in result["tensors"]] == [False, False, True]
    found = result["first_divergence"]
    assert (found["step"], found["scope"], found["pattern"]) == (1, "two", "other_tensor")
    assert result["unmatched_reference"] == [{"name": "x", "count": 2, "total": 5}]
    assert len(diff({"x": A}, reference, status=0)["tensors"]) == 1


def test_a_file_meets_the_first_request(diff, tmp_path):
    rows = [("w", C, {}), ("x", A, {"scope": "one"}), ("x", B, {"scope": "two"})]
    result = diff({"w": C, "x": A}, dump(tmp_path / "run", rows), status=0)
    assert [each["scope"] for each in result["tensors"]] == [None, "one"]


def test_axes_of_size_one_and_split_axes_do_not_count(diff):
    diff({"a": A[None], "b": B}, {"a": A[:, None], "b": B.reshape(6, 4, 8)}, status=0)


def test_what_is_left_over_is_listed(diff):
    result = diff({"a": A, "only_here": B}, {"a": A, "only_there": C}, status=0)
    assert names(result["unmatched_reference"]) == ["only_here"]
    assert names(result["unmatched_run"]) == ["only_there"]


@pytest.mark.parametrize("sides", [(A, B), (A * 0, A * 0)])
def test_nothing_matched_is_an_error(diff, sides):
    assert "nothing matched" in diff({"a": sides[0]}, {"b": sides[1]}, status=2)


@pytest.mark.parametrize("bug", [None, "transpose"])
def test_other_names_match_by_content(diff, bug):
    def renamed(name):
        _, layer, kind = name.split(".")
        return f"{kind.upper()}-{layer}"

    reference = language_model(np.float64)
    port = {renamed(n): v for n, v in language_model(bug=bug).items() if not n.endswith(".q")}
    del reference["layers.2.out"], port["OUT-3"]  # alike, but not the same
    result = diff(reference, port, status=1 if bug else 0)
    assert all(each["run_name"] == renamed(each["name"]) for each in result["tensors"])
    assert names(result["unmatched_run"]) == ["OUT-2"]
    assert not bug or result["first_divergence"]["name"] == "layers.5.attention"


def test_lists_that_run_parallel_place_the_tensor_that_departs(diff):
    found = diff({"a": A, "b": B}, {"x": A, "y": C}, status=1)["first_divergence"]
    assert (found["name"], found["run_name"], found["matched_by"]) == ("b", "y", "position")


CHANGES = [
    ([{"reshape": [-1, 2, 16]}, {"permute": [1, 0]}], A.reshape(6, 2, 16).swapaxes(1, 2)),
    ([{"permute": [2, 0, 1]}], A[None].transpose(2, 0, 1)),
    ([{"slice": {"axis": -2, "start": -1}}], A[-1]),
    ([{"slice": {"axis": 1, "start": 3, "stop": -4, "step": 5}}], A[:, 3:-4:5]),
    ([{"slice": {"axis": 0, "stop": 2}}], A[:2]),
    ([{"tail": -2}], A[-2:]),
    ([{"tail": -2}], A[-1]),
]


@pytest.mark.parametrize(("apply", "changed"), CHANGES)
def test_either_side_changes_form_as_in_numpy(diff, tmp_path, apply, changed):
    side = {"name": "a", "apply": apply}
    for entry, reference, run in [
        ({"reference": side, "run": "b"}, {"a": A}, {"b": changed}),
        ({"reference": "b", "run": side}, {"b": changed}, {"a": A}),
    ]:
        file = mapping(tmp_path / "map.json", [entry])
        assert diff(reference, run, "--map", file, status=0)["tensors"][0]["max_error"] == 0


def test_a_permutation_that_the_run_lacks(diff, tmp_path):
    side = {"name": "a", "apply": [*CHANGES[0][0], {"reshape": [6, 32]}]}
    file = mapping(tmp_path / "map.json", [{"reference": side, "run": "a"}])
    found = diff({"a": A}, {"a": A}, "--map", file, status=1)["first_divergence"]
    assert (found["pattern"], found["axis"]) == ("permuted", 1)
    assert "rotary" in found["advice"]


def test_decode_steps_are_joined(diff, tmp_path):
    heads = normal(3, 6, 16)
    rows = [
        (name, values, {"step": step})
        for step, part in enumerate([np.s_[:4], np.s_[4:5], np.s_[5:]])
        for name, values in [("x", B[part]), ("x", A[part].squeeze()), ("h", heads[:, part])]
    ]
    entries = [
        {"reference": "a", "run": {"name": "x", "occurrence": -1, "join": -2}},
        {"reference": "heads", "run": {"name": "h", "join": 1}},
        {"reference": "b", "run": {"name": "x", "occurrence": 0, "step": 2}},
    ]
    run, file = dump(tmp_path / "run", rows), mapping(tmp_path / "map.json", entries)
    result = diff({"a": A, "heads": heads, "b": B[5]}, run, "--map", file, status=0)
    assert [each["max_error"] for each in result["tensors"]] == [0, 0, 0]
    late = np.concatenate([A[:4], C[4:]])
    found = diff({"a": late}, run, "--map", file, status=1)["first_divergence"]
    assert (found["pattern"], found["index"]) == ("from_position", 4)


def test_placeholders_order_overrides_and_unused_entries(diff, tmp_path):
    reference = {"in": A, "h.1": A, "h.2": B, "l.0.z": B, "l.1.z": C, "cache": A, "same": C}
    run = {"embd": A, "out-0": A, "out-1": B[-1], "z00": B, "z01": C, "cache": B, "same": C}
    entries = [
        {"reference": "in", "run": "embd"},
        {"reference": "l.{n}.z", "run": "z{n}"},
        {"reference": "h.{n+1}", "run": "out-{n}"},
        {"reference": "absent", "run": "embd"},
        {"reference": {"name": "h.2", "apply": [{"tail": -2}]}, "run": "out-1"},
    ]
    file = mapping(tmp_path / "map.json", entries, order="entries", ignore=["ca*"])
    result = diff(reference, run, "--map", file, status=0)
    assert names(result["tensors"]) == ["in", "l.0.z", "h.1", "l.1.z", "h.2", "same"]
    assert result["unused_entries"] == [3]
    assert result["unmatched_reference"] == result["unmatched_run"] == []


def test_a_trace_cannot_be_sliced(diff, tmp_path):
    side = {"name": "b", "apply": [{"tail": 0}]}
    file = mapping(tmp_path / "map.json", [{"reference": "b", "run": side}])
    run = trace(tmp_path / "run.jsonl", {"a": A, "b": B})
    result = diff({"a": A, "b": B[3:]}, run, "--map", file, status=0)
    assert names(result["unmatched_run"]) == ["b"]
    assert "no values" in result["notes"][0]


def applying(*changes):
    return {"tensors": [{"reference": {"name": "a", "apply": changes}, "run": "a"}]}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ({"schema": "tensorvigil/mapping/2"}, 'schema: must be "tensorvigil/mapping/1"'),
        ({"tensor": []}, "The nearest is tensors"),
        ({"order": "run"}, 'order: must be "entries"'),
        ({"tensors": [{"reference": "a"}]}, "tensors[0].run: is missing"),
        ({"tensors": [{"reference": "a{n}", "run": "a"}]}, "the same placeholders"),
        (applying({"reshape": [5, -1]}), 'tensors[0]: its reshape does not fit "a"'),
        (applying({"reshape": [-1, -1]}), "does not fit"),
        (applying({"reshape": [2**50, 2**50, -1]}), "does not fit"),
        (applying({"reshape": [1.5]}), "reshape[0]: must be a whole number"),
        (applying({"permute": [0, 0]}), "its permute does not fit"),
        (applying({"slice": {"axis": 2}}), "its slice does not fit"),
        (applying({"slice": {"axis": 0, "start": 6}}), "its slice does not fit"),
        (applying({"slice": {"axis": 0, "step": 0}}), "its slice does not fit"),
        (applying({"tail": 0, "reshape": [-1]}), "must hold one change"),
        ({"ignore": ["*"]}, "nothing matched"),
    ],
)
def test_a_bad_mapping_is_refused(diff, tmp_path, content, message):
    file = tmp_path / "map.json"
    file.write_text(json.dumps({"schema": "tensorvigil/mapping/1"} | content))
    assert message in diff({"a": A}, {"a": A}, "--map", file, status=2)


def test_bad_sides_and_options_are_refused(diff, tmp_path):
    good = {"a": A}
    assert "cannot be read" in diff(good, tmp_path / "absent.npz", status=2)
    assert "q8" in diff(good, good, "--precision", "int3", status=2)
    assert "tolerance" in diff(good, good, "--tolerance", -1, status=2)
    folder = dump(tmp_path / "dump", [("a", A, {"dtype": "f24"})])
    assert "line 2" in diff(good, folder, status=2)
    (folder / "index.jsonl").write_text('{"schema":"tensorvigil/dump/2"}\n')
    assert "tensorvigil/dump/1" in diff(good, folder, status=2)
    assert "gone.npy" in diff(
        good, dump(tmp_path / "torn", [("a", A, {"file": "gone.npy"})]), status=2
    )


def test_of_a_restarted_trace_the_latest_run_counts(diff, tmp_path):
    path = trace(tmp_path / "run.jsonl", {"a": B})
    later = {"run": "b", "began": traces.BEGAN + 1}
    traces.write(tmp_path / "run.segment-2.jsonl", [traces.tensor(0, "a", A)], **later)
    assert "the latest" in diff({"a": A}, path, status=0)["notes"][0]
