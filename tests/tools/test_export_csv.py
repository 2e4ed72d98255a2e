import csv
import json
import math

import numpy as np
import pytest
from export_cases import AWKWARD_NAMES, edge, finding, op, request, write_candle_graph
from traces import BEGAN, end_step, loss, scalar, tensor, write


@pytest.fixture
def table(tensorvigil, tmp_path):
    """Exports a trace or its lines, and gives the rows of one kind, less their empty cells."""

    def read(source, kind):
        trace = write(tmp_path / "run.jsonl", source) if isinstance(source, list) else source
        tensorvigil("export", trace, "--to", "csv", "-o", tmp_path / "run.csv")
        with (tmp_path / "run.csv").open(newline="", encoding="utf-8") as file:
            headings, *rows = csv.reader(file, strict=True)
        rows = [{k: v for k, v in zip(headings, row, strict=True) if v} for row in rows]
        return [row for row in rows if row["kind"] == kind]

    return read


def test_tensors_have_numpys_figures(table):
    values = np.random.default_rng(1).normal(2, 3, (4, 25))
    values[0, :3] = [np.nan, np.inf, 0]
    finite = values[np.isfinite(values)]
    [row] = table([tensor(7, "fc.weight", values, "gradient")], "tensor")
    assert (row["step"], row["name"], row["role"]) == ("7", "fc.weight", "gradient")
    assert (row["type"], json.loads(row["shape"]), row["count"]) == ("f32", [4, 25], "100")
    assert (row["non_finite"], row["expected"], row["zeros"]) == ("2", "false", "1")
    assert (float(row["min"]), float(row["max"])) == (finite.min(), finite.max())
    assert float(row["abs_max"]) == np.abs(finite).max()
    assert float(row["mean"]) == pytest.approx(finite.mean(), rel=1e-13)
    assert float(row["stddev"]) == pytest.approx(finite.std(), rel=1e-13)
    assert float(row["l2_norm"]) == pytest.approx(np.linalg.norm(finite), rel=1e-13)


def test_what_was_not_measured_is_empty(table):
    kept = ["kind", "step", "site", "role", "dtype", "shape", "non_finite"]
    checked_only = {key: tensor(0, "a", [1, 2])[key] for key in kept}
    rows = table([checked_only, tensor(0, "b", [np.nan])], "tensor")
    assert [row["non_finite"] for row in rows] == ["0", "1"]
    assert not {"min", "max", "abs_max", "mean", "stddev", "value"} & {*rows[0], *rows[1]}
    assert not {"zeros", "l2_norm"} & {*rows[0]}


def test_numbers_read_back_exactly_from_few_digits(table):
    patterns = np.random.default_rng(2).integers(0, 2**64, 500, dtype=np.uint64).view(np.float64)
    values = [0.1, 5e-324, 1.7976931348623157e308, *patterns[np.isfinite(patterns)].tolist()]
    cells = [row["value"] for row in table([scalar(0, "x", v) for v in values], "scalar")]
    assert [float(cell) for cell in cells] == values
    assert all(len(cell) <= len(repr(v)) for cell, v in zip(cells, values, strict=True))


def test_non_finite_scalars(table):
    rows = table([loss(0, v) for v in ["NaN", "Infinity", "-Infinity"]], "scalar")
    nan, *infinities = (float(row["value"]) for row in rows)
    assert math.isnan(nan)
    assert infinities == [math.inf, -math.inf]


def test_ops_edges_steps_and_findings(table):
    lines = [
        request(1),
        op(3, "y", 900, 400, AWKWARD_NAMES, request=1, phase="inference"),
        edge(3, "x", "y", 950, 30),
        finding(3, "y"),
        end_step(3, skipped=True),
    ]
    [row] = table(lines, "op")
    assert json.loads(row.pop("inputs")) == AWKWARD_NAMES
    assert row == {
        "run": "1",
        "request": "1",
        "scope": "id-1",
        "phase": "inference",
        "step": "3",
        "time": str(BEGAN * 1000 + 900),
        "kind": "op",
        "name": "y",
        "type": "matmul",
        "nanoseconds": "400",
    }
    assert [(r["name"], r["to"], r["nanoseconds"]) for r in table(lines, "edge")] == [
        ("x", "y", "30")
    ]
    assert [row["skipped"] for row in table(lines, "step")] == ["true"]
    [row] = (row for row in table(lines, "finding") if row["type"] == "too_loud")
    assert (row["step"], row["name"], row["severity"]) == ("3", "y", "high")
    assert (row["message"], row["advice"]) == ("is too loud", "Turn it down.")
    assert json.loads(row["evidence"]) == {"level": 11.5, "limit": "Infinity"}


def test_names_read_back_exactly(table):
    names = [*AWKWARD_NAMES, " padded ", "x" * 100_000]
    assert [row["name"] for row in table([tensor(0, n, [1]) for n in names], "tensor")] == names


def test_names_are_not_formulas(table):
    names = ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", "\r=1", "'=1", "'"]
    names += ["\n=1", "  =1", "\uff1d1", "\uff0b1", "\uff0d1", "\uff20A"]
    rows = table([op(0, name, 1, type_=name) for name in names], "op")
    assert [row["name"] for row in rows] == ["'" + name for name in names]
    assert [row["type"] for row in rows] == ["'" + name for name in names]


def test_a_candle_graph_trace_has_no_times(table, tmp_path):
    rows = table(write_candle_graph(tmp_path / "candle.json"), "op")
    assert [(row["nanoseconds"], row.get("time")) for row in rows] == [
        ("1500", None),
        ("250", None),
    ]
