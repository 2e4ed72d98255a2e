import json
import random
import subprocess
from collections import defaultdict
from pathlib import Path

import pytest

FROZEN = Path(__file__).with_name("trace_1.jsonl")
ARRAYS = {
    "tensor": "tensors",
    "operation": "operations",
    "gradient": "gradients",
    "value": "values",
    "edge_timing": "edge_timings",
}
META = {
    "kind": "meta",
    "schema": "candle-graph/runtime/3",
    "entrypoint": "fit",
    "profile": "release",
}


def tensor(event_id, **more):
    usual = {"static_id": "h", "shape": [4, 8], "dtype": "F32", "device": "cpu"}
    flags = {"contiguous": True, "requires_grad": True}
    return {"kind": "tensor", "event_id": event_id} | usual | flags | more


def operation(event_id, op="mul", **more):
    return {"kind": "operation", "event_id": event_id, "op": op} | more


def gradient(event_id, key, state, **more):
    return {
        "kind": "gradient",
        "event_id": event_id,
        "root": "m",
        "key": key,
        "state": state,
    } | more


def value(event_id, **more):
    return {"kind": "value", "event_id": event_id, "min": 0, "max": 1, "abs_max": 1} | more


def edge(event_id, duration_ns, ends="hy"):
    ids = {"from_static_id": ends[0], "to_static_id": ends[1]}
    return {"kind": "edge_timing", "event_id": event_id, "duration_ns": duration_ns} | ids


VECTOR = [
    META | {"phase": "Training"},
    tensor("t1", step=0),
    tensor("t2", step=1, shape=[3, 8], dtype="F16"),
    operation("o1", duration_ns=10),
    operation("o2", duration_ns=15),
    operation("o3", "add"),
    gradient("g1", "a", "non_finite", step=3),
    gradient("g2", "a", "zero", step=4),
    gradient("g3", "b", "missing"),
    gradient("g4", "b", "present", norm=0.5),
    value("v1", source="gate", saturated_count=2),
    value("v2", saturated_count=9),
    edge("e1", 3),
    edge("e2", 4),
]


def as_lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def as_document(records, **layout):
    document = {}
    for record in records:
        fields = {key: item for key, item in record.items() if key not in ("kind", "schema")}
        if record["kind"] == "meta":
            document |= {"schema": record["schema"], "run": fields}
        else:
            document.setdefault(ARRAYS[record["kind"]], []).append(fields)
    return json.dumps(document, **layout)


FORMS = {
    "lines": as_lines,
    "meta last": lambda records: as_lines(records[::-1]),
    "one line": as_document,
    "indented": lambda records: "\ufeff" + as_document(records, indent=2, sort_keys=True),
}


@pytest.fixture
def summary(command, tmp_path):
    def run(text, *arguments):
        (tmp_path / "trace").write_text(text)
        done = subprocess.run(
            [command, "summary", "--json", tmp_path / "trace", *arguments],
            capture_output=True,
            check=False,
        )
        assert done.returncode != 2, done.stderr
        found = json.loads(done.stdout)
        assert done.returncode == found["serious"]
        return found

    return run


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("version", "123")
def test_the_vector(summary, form, version):
    schema = "candle-graph/runtime/" + version
    found = summary(FORMS[form]([VECTOR[0] | {"schema": schema}, *VECTOR[1:]]))
    timing = {"samples": 2, "avg_ns": 3, "min_ns": 3, "max_ns": 4}
    assert found["runtime"] == {
        "trace_schema": schema,
        "entrypoint": "fit",
        "profile": "release",
        "tensor_observations": 2,
        "operation_observations": 3,
        "gradient_observations": 4,
        "missing_gradients": 0,
        "zero_gradients": 1,
        "non_finite_gradients": 0,
        "tensor_conflicts": 2,
        "gradient_conflicts": 1,
        "identity_mismatches": 0,
        "first_non_finite_step": 3,
        "saturating_activations": 1,
        "value_observations": 2,
        "execution_phase": "train",
        "avg_operation_duration_ns": 12,
        "edge_timings": [{"from": "h", "to": "y", "timing": timing}],
    }
    assert found["audit"]["tensor_conflicts"] == [
        {"static_id": "h", "kind": "dtype", "values": ["F16", "F32"]},
        {"static_id": "h", "kind": "shape", "values": ["[3, 8]", "[4, 8]"]},
    ]
    assert found["audit"]["gradient_conflicts"] == [
        {
            "identity": {"root": "m", "key": "b"},
            "states": ["present", "missing"],
            "event_ids": ["g3", "g4"],
        }
    ]
    assert (found["first_cause"]["site"], found["first_cause"]["step"]) == ("m.a", 3)


def expected_counts(records):
    """The audit by its definition, with every record at hand."""
    counts = dict.fromkeys(["missing", "zero", "non_finite", "present", "conflict"], 0)
    parameters, forms = defaultdict(list), defaultdict(set)
    for record in records:
        if record["kind"] == "gradient":
            parameters[record["root"], record["key"]].append(record)
        if record["kind"] == "tensor" and record["static_id"] is not None:
            for key in ("dtype", "device", "shape", "contiguous", "requires_grad"):
                forms[record["static_id"], key].add(str(record[key]))
    for own in parameters.values():
        if all(each["step"] is not None for each in own):
            counts[max(own, key=lambda each: (each["step"], each["event_id"]))["state"]] += 1
        else:
            agree = len({(each["state"], each["norm"]) for each in own}) == 1
            counts[own[0]["state"] if agree else "conflict"] += 1
    bad_steps = [
        record["step"]
        for record in records
        if record.get("state") == "non_finite" or record.get("nonfinite_count")
    ]
    return {
        "missing_gradients": counts["missing"],
        "zero_gradients": counts["zero"],
        "non_finite_gradients": counts["non_finite"],
        "gradient_conflicts": counts["conflict"],
        "tensor_conflicts": sum(len(seen) > 1 for seen in forms.values()),
        "first_non_finite_step": min(
            (step for step in bad_steps if step is not None), default=None
        ),
    }


@pytest.mark.parametrize("seed", range(40))
def test_random_traces_against_the_definition(summary, seed):
    rng = random.Random(seed)
    pick = rng.choice
    norms = {"missing": [None], "zero": [None, 0], "present": [None, 1, -2], "non_finite": [None]}
    records = [META]
    for event_id in map(str, rng.sample(range(1000), 30)):
        step, state = pick([None, 1, 2, 2, 3, 10]), pick(list(norms))
        forms = {"shape": pick([[], [2]]), "device": pick(["cpu"] * 3 + ["cuda:0"])}
        names = {"root": pick(["a", "ab"]), "key": pick(["c", "bc", "", "d"])}
        choices = [
            tensor(
                event_id, static_id=pick([None, *"xyz"]), contiguous=pick([True, False]), **forms
            ),
            gradient(event_id, "", state, step=step, norm=pick(norms[state])) | names,
            value(event_id, step=step, nonfinite_count=pick([0, 0, 0, 1])),
        ]
        records += rng.choices(choices, [2, 4, 1])
    found = summary(as_lines(records))["runtime"]
    expected = expected_counts(records)
    assert {key: found.get(key) for key in expected} == expected


def test_durations_saturate_and_an_unknown_phase_is_none(summary):
    records = [META | {"phase": "warmup"}, *(operation(i, duration_ns=2**64 - 1) for i in "ab")]
    found = summary(as_lines(records))["runtime"]
    assert found["avg_operation_duration_ns"] == (2**64 - 1) // 2
    assert "execution_phase" not in found


def test_identity_and_a_cut_off_last_line(summary):
    text = as_lines([META | {"analysis_id": "a", "build_id": "b"}, tensor("t"), tensor("u")])[:-9]
    assert not summary(text, "--analysis-id", "a")["serious"]
    found = summary(text, "--analysis-id", "x", "--build-id", "y")
    assert found["serious"]
    assert found["runtime"]["identity_mismatches"] == 2
    assert found["runtime"]["tensor_observations"] == 1
    assert "line 3: the last line is cut off" in found["caveats"][0]


REFUSED = {
    "runtime/4": [META | {"schema": "candle-graph/runtime/4"}],
    "used twice": [META, tensor("x"), value("x")],
    "event_id is empty": [META, value("")],
    "missing cannot have the norm": [META, gradient("g", "w", "missing", norm=0)],
    "zero cannot have the norm": [META, gradient("g", "w", "zero", norm=1)],
    "present cannot have the norm": [META, gradient("g", "w", "present", norm=0)],
    "non_finite cannot have the norm": [META, gradient("g", "w", "non_finite", norm=1)],
    "found null": [META, value("v", min=None)],
    '"profile" is missing': [{key: META[key] for key in ("kind", "schema", "entrypoint")}],
    "extent is negative": [META, tensor("t", shape=[-1])],
}


@pytest.mark.parametrize("form", ["lines", "indented"])
@pytest.mark.parametrize("cause", REFUSED)
def test_one_bad_record_rejects_the_trace(tensorvigil, tmp_path, form, cause):
    (tmp_path / "trace").write_text(FORMS[form](REFUSED[cause]))
    error = tensorvigil("summary", tmp_path / "trace", status=2).stderr
    assert 'trace": line ' in error
    assert cause in error


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (as_lines([META, META]), "a second time"),
        (as_lines([value("v")]), 'no "meta" line'),
        (as_lines([META, {"kind": "span"}]), "line 2"),
        (as_document(VECTOR, indent=1)[:-40], "cut off"),
    ],
)
def test_bad_structure(tensorvigil, tmp_path, text, cause):
    (tmp_path / "trace").write_text(text)
    assert cause in tensorvigil("summary", tmp_path / "trace", status=2).stderr


@pytest.mark.parametrize("name", ["out.json", "out.jsonl"])
def test_an_export_has_the_summary_of_its_source(tensorvigil, summary, tmp_path, name):
    for source in (FROZEN.read_text(), as_lines(VECTOR)):
        before = summary(source)
        tensorvigil("export", tmp_path / "trace", "--to", "candle-graph", "-o", tmp_path / name)
        after = summary((tmp_path / name).read_text())
        own = {"trace_schema": META["schema"], "profile": before["runtime"]["profile"] or "unknown"}
        assert after["runtime"] == before["runtime"] | own
        assert after["audit"] == before["audit"]


def test_an_export_is_strict_json_under_any_version(tensorvigil, tmp_path):
    def document(version):
        path = tmp_path / "out.json"
        tensorvigil(
            "export", FROZEN, "--to", "candle-graph", "--candle-version", version, "-o", path
        )
        return json.loads(path.read_text(), parse_constant=pytest.fail)

    latest, first = document(3), document(1)
    assert list(latest) == ["schema", "run", *ARRAYS.values()]
    assert [(each["state"], each["norm"]) for each in latest["gradients"]] == [("present", 5)] * 4
    assert all(
        type(each[key]) in (int, float) for each in latest["values"] for key in ("min", "max")
    )
    assert first == latest | {"schema": "candle-graph/runtime/1"}
