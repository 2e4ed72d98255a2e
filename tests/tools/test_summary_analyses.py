"""Recorded results and root causes, as `summary` gives them."""

import json

import pytest
import traces


@pytest.fixture
def summary(tensorvigil, tmp_path):
    """The text and the JSON."""

    def run(lines, status, **header):
        path = traces.write(tmp_path / "run.jsonl", lines, **header)
        text = tensorvigil("summary", path, status=status).stdout
        return text, json.loads(tensorvigil("summary", "--json", path, status=status).stdout)

    return run


def test_a_failed_check_is_the_verdict_though_no_detector_ran(summary):
    text, found = summary([traces.failed_check(1, "fc.bias", step=7)], 1)
    cause = found["first_cause"]
    assert [cause[key] for key in ("site", "step", "recorded")] == ["fc.bias", 7, False]
    (result,) = found["analyses"]
    assert result["rows"][:2] == [
        {"parameter": "fc.bias", "error": 0.5, "count": 1234567},
        {"parameter": "w0", "error": None, "count": 0},
    ]
    assert [len(result["rows"]), result["rows_left_out"], result["findings"]] == [12, 3, 1]
    expected = """Analysis: gradient_check at step 7
  fc.bias is wrong.
  Evaluations: 40
    parameter  error  count
    fc.bias    0.5    1234567
    w0         -      0
"""
    assert expected in text
    assert "And 4 more rows, which --json lists.\n  The trace had no room for 3 more rows." in text


def test_the_latest_of_a_kind_wins_unless_an_earlier_has_findings(summary):
    lines = [
        traces.analysis(1, "forecast", "Old."),
        traces.failed_check(2, "a"),
        traces.failed_check(2, "a"),  # stated again by a segment
        traces.failed_check(3, "a"),
        traces.failed_check(4, "b"),
        traces.analysis(5, "gradient_check", "Passed."),
        traces.analysis(6, "forecast", "New."),
    ]
    found = summary(lines, 1)[1]
    shown = [(each["headline"], each["others"]) for each in found["analyses"]]
    assert shown == [("a is wrong.", 1), ("b is wrong.", 0), ("Passed.", 0), ("New.", 1)]
    assert [each["echoes"] for each in found["findings"]] == [1, 0]


def test_analyses_are_bounded_and_a_failure_stays(summary):
    lines = [traces.analysis(i, f"kind{i}", "Fine.") for i in range(1, 200)]
    lines[100] = traces.failed_check(101, "w")
    found = summary(lines, 1)[1]
    assert len(found["analyses"]) == 64
    assert "gradient_check" in [each["kind"] for each in found["analyses"]]
    assert "Only 64 analyses are listed, of 199." in found["caveats"]


def test_an_analysis_stays_text(summary):
    name = "\x1b[2J\nHigh: forged"
    line = traces.analysis(1, name, name, notes=[name], columns=[name] * 2, rows=[[name * 9] * 2])
    text = summary([line], 0)[0]
    assert text.startswith("No finding above Low")
    assert "\x1b" not in text
    assert "\nHigh" not in text


def test_a_ragged_table_is_refused(tensorvigil, tmp_path):
    line = traces.analysis(1, "check", "", columns=["a"], rows=[[1, 2]])
    refused = tensorvigil("summary", traces.write(tmp_path / "run.jsonl", [line]), status=2)
    assert "a row has 2 cells, for 1 columns" in refused.stderr


def test_a_replay_gives_the_cause_and_the_steps_before_it(summary):
    text, found = summary(traces.overflow(), 1)
    cause = found["first_cause"]
    assert cause["cause"] == {
        "mechanism": "hidden_cast",
        "op": "MUL_MAT",
        "input": "x",
        "row": [1],
        "channel": None,
        "slot": None,
        "scale_exponent": -2,
    }
    growth = [each["figure"] for each in cause["history"] if each["site"] == "x"]
    assert growth == [1e2, 1e3, 1e4, 1e5]
    assert (
        'Cause: hidden_cast in op "MUL_MAT", input "x", row [1], would fit scaled by 2^-2' in text
    )
    expected = """    step  "x"    "y"
    0     100    4
    1     1000   4
    2     1e+04  4
    3     1e+05  2 non-finite
"""
    assert expected in text


def test_a_sampled_trace_keeps_the_cause(summary):
    found = summary(traces.overflow(), 1, sampling_rate=0.5)[1]
    assert found["first_cause"]["cause"]["mechanism"] == "hidden_cast"


def test_the_profiles_give_their_results_issues_and_health(tensorvigil, profiled):
    verdict = json.loads(tensorvigil("summary", profiled, "--json", status=1).stdout)
    kinds = {f"{name}_profile" for name in ("memory", "kernel", "gpu", "energy")}
    assert {each["kind"] for each in verdict["analyses"]} == kinds
    assert verdict["first_cause"]["site"] == "history"
    assert verdict["first_cause"]["evidence"]["bytes_per_step"] == pytest.approx(16 << 20)
    info = verdict["debug_info"]
    issues = {each["affected_components"][0]: each for each in info["performance_issues"]}
    assert {name: each["issue_type"] for name, each in issues.items()} == {
        "history": "MemoryInefficiency",
        "loader": "IOBottleneck",
        "h": "IOBottleneck",
    }
    assert info["health_metrics"]["performance_health"] == pytest.approx(0.4, abs=0.01)
    assert info["health_metrics"]["memory_health"] < 0.5
    text = tensorvigil("summary", profiled, status=1).stdout
    assert all(f"Analysis: {kind}" in text for kind in kinds)
