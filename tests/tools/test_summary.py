import json
import math
import os
import pty
import random
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
import traces

# Written by `record PATH sample`. It is never regenerated: every later version must read it.
FROZEN = Path(__file__).with_name("trace_1.jsonl")


@pytest.fixture
def summary(tensorvigil):
    def run(*arguments, status=0):
        return json.loads(tensorvigil("summary", "--json", *arguments, status=status).stdout)

    return run


@pytest.fixture
def record(build):
    return lambda path, mode: subprocess.Popen(
        [build / "tests/tools/record", path, mode], stderr=subprocess.DEVNULL
    )


def lines_of(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def healthy(steps):
    rng = np.random.default_rng(1)
    for step in range(steps):
        yield traces.tensor(step, "h", rng.normal(size=(4, 8)), histogram=True)
        yield traces.loss(step, 1 / (step + 1))
        yield traces.tensor(step, "fc.weight", rng.normal(size=(8, 8)), role="gradient")
        yield traces.end_step(step)


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_the_frozen_sample_reads_whole(summary):
    found = summary(FROZEN, status=1)
    cause = found["first_cause"]
    assert [cause[key] for key in ("site", "step", "index", "echo_sites", "recorded")] == [
        "fc",
        3,
        [1, 0],
        ["loss"],
        True,
    ]
    assert found["findings"] == [cause]
    assert found["run"]["facts"] == {"entrypoint": "record", "build_id": "42"}
    assert [found["run"][key] for key in ("steps", "requests", "sites")] == [5, 1, 8]
    assert "null though it is not empty" in found["caveats"][0]
    assert len(found["caveats"]) == 1
    assert found["runtime"] == {
        "trace_schema": "tensorvigil/trace/1",
        "entrypoint": "record",
        "profile": None,
        "tensor_observations": 12,
        "operation_observations": 4,
        "gradient_observations": 4,
        "missing_gradients": 0,
        "zero_gradients": 0,
        "non_finite_gradients": 0,
        "tensor_conflicts": 0,
        "gradient_conflicts": 0,
        "identity_mismatches": 0,
        "first_non_finite_step": 3,
        "saturating_activations": 0,
        "value_observations": 13,
        "execution_phase": "train",
        "avg_operation_duration_ns": 1000,
        "edge_timings": [
            {
                "from": "fc",
                "to": "scores",
                "timing": {"samples": 4, "avg_ns": 50, "min_ns": 50, "max_ns": 50},
            }
        ],
    }
    assert found["gradient_flow"]["total_steps"] == 4

    info = found["debug_info"]
    snapshot = info["tensor_snapshots"]["fc"][1]
    values = np.array([0, 2, -0.5, 0.25, 2, 0])
    assert snapshot["full_values"] == values.tolist()
    assert snapshot["statistics"]["std"] == pytest.approx(values.std())
    assert sum(snapshot["statistics"]["distribution"]["histogram"]) == 6
    assert snapshot["timestamp"]["secs_since_epoch"] == lines_of(FROZEN)[0]["began"] // 10**6
    gradients = info["gradient_info"]["fc.weight"]
    assert [each["gradient_stats"]["norm"] for each in gradients] == [5] * 4  # without the scale
    assert [each["clipped"] for each in gradients] == [False, True, False, False]
    assert info["anomalies"][0]["context"]["environment"]["memory_usage"] is None


def test_the_writer_still_writes_the_frozen_keys(record, tmp_path):
    assert record(tmp_path / "run.jsonl", "sample").wait() == 0
    varying = ("run", "began", "time", "message", "advice")
    for old, new in zip(lines_of(FROZEN), lines_of(tmp_path / "run.jsonl"), strict=True):
        assert old.keys() <= new.keys()
        for key, value in old.items():
            if key not in varying:
                assert new[key] == (
                    pytest.approx(value, rel=1e-5) if type(value) is float else value
                )


def test_what_a_guard_did_not_measure_is_absent(record, summary, tmp_path):
    record(tmp_path / "run.jsonl", "guarded").wait()
    found = summary(tmp_path / "run.jsonl", status=1)
    figures = found["debug_info"]["tensor_snapshots"]["fc"][-1]["statistics"]
    assert [figures[key] for key in ("inf_count", "mean", "zero_count")] == [1, None, None]
    assert [each["kind"] for each in found["findings"]] == ["non_finite"]
    assert found["gradient_flow"]["total_steps"] == 0
    assert any("only non-finite" in caveat for caveat in found["caveats"])


def test_a_healthy_run_exits_with_0(tensorvigil, tmp_path):
    done = tensorvigil("summary", traces.write(tmp_path / "run.jsonl", healthy(200)))
    assert done.stdout.startswith("Healthy")
    assert done.stderr == ""


def test_a_trace_with_no_probe_is_not_called_healthy(tensorvigil, tmp_path):
    done = tensorvigil("summary", traces.write(tmp_path / "run.jsonl", []))
    assert done.stdout.startswith("Nothing was checked")
    assert "clean" not in done.stdout


def test_replay_adds_only_the_detectors_that_did_not_run(summary, tmp_path):
    burst = traces.tensor(60, "fc.weight", np.full((8, 8), 1e9), role="gradient")
    lines = [*healthy(60), burst, traces.end_step(60)]
    cause = summary(traces.write(tmp_path / "a.jsonl", lines), status=1)["first_cause"]
    assert (cause["kind"], cause["step"], cause["recorded"]) == ("exploding_gradient", 60, False)

    judged = traces.write(tmp_path / "b.jsonl", lines, detectors=["exploding_gradient"])
    assert summary(judged)["findings"] == []
    config = tmp_path / "config.json"
    config.write_text("{}")
    assert summary(judged, "--config", config, status=1)["first_cause"]["step"] == 60
    config.write_text('{"enable_gradient_debugging": false}')
    assert summary(tmp_path / "a.jsonl", "--config", config)["findings"] == []


def test_thinned_steps_and_unwatched_requests_are_noted(summary, tmp_path):
    lines = [
        *healthy(2),
        traces.end_step(2, sampled=False),
        {"kind": "context", "request": 1, "scope": "a", "watched": False},
    ]
    thinned, unwatched = summary(traces.write(tmp_path / "run.jsonl", lines))["caveats"]
    assert thinned.startswith("1 of 3 steps had only the cheap statistics")
    assert unwatched == "1 of 1 requests were not watched."


def test_a_build_id_is_compared(summary):
    assert summary(FROZEN, "--build-id", "42", status=1)["runtime"]["identity_mismatches"] == 0
    found = summary(FROZEN, "--build-id", "43", "--analysis-id", "a", status=1)
    assert found["audit"]["identity_mismatches"] == [
        {"field": "build_id", "expected": "43", "observed": "42"}
    ]
    assert any("no analysis_id" in caveat for caveat in found["caveats"])


def test_a_killed_run_reads_and_a_restart_adds_to_it(record, summary, tmp_path):
    path = tmp_path / "run.jsonl"
    job = record(path, "endless")
    wait_for(lambda: path.exists() and path.stat().st_size > 1_000_000)
    job.kill()
    job.wait()
    before = path.read_bytes()
    steps = before[: before.rindex(b"\n")].count(b'"kind":"step"')
    found = summary(path, status=1)
    assert found["run"]["steps"] in (steps, steps + 1)
    assert (found["first_cause"]["step"], found["first_cause"]["echoes"]) == (3, 1)

    record(path, "sample").wait()
    assert path.read_bytes() == before
    both = summary(path, status=1)
    assert [each["run"] for each in both["findings"] if each["kind"] == "non_finite"] == [1, 2]
    assert summary(tmp_path, status=1)["run"] == both["run"]
    assert summary(*tmp_path.iterdir(), status=1)["run"] == both["run"]
    assert summary(path, "--last", status=1)["run"]["steps"] == 5


def test_a_forked_child_repeats_nothing_of_its_parent(record, summary, tmp_path):
    record(tmp_path / "run.jsonl", "forked").wait()
    found = summary(tmp_path / "run.jsonl", status=1)
    assert sorted(each["site"] for each in found["findings"]) == ["before", "child", "parent"]
    assert found["run"]["steps"] == 4
    assert found["caveats"] == []


def test_a_sampled_trace_does_not_take_drift_for_a_jump(summary, tmp_path):
    def lines():
        for step in range(1000):
            if step % 800 < 16:
                grown = np.full((8, 8), 1.005**step)
                yield traces.tensor(step, "fc.weight", grown, role="gradient")
            yield traces.end_step(step, sampled=step % 800 < 16)

    found = summary(traces.write(tmp_path / "run.jsonl", lines(), sampling_rate=0.02))
    assert found["findings"] == found["gradient_flow"]["layers_with_exploding_grads"] == []
    assert "No detector ran live" in found["caveats"][0]


def test_an_overflow_that_a_scaler_skipped_leaves_the_audit_clean(summary, tmp_path):
    lines = [
        traces.scalar(0, "loss_scale", 1024, "loss_scale"),
        traces.tensor(0, "w", [math.inf], role="gradient"),
        traces.end_step(0, skipped=True),
    ]
    found = summary(traces.write(tmp_path / "run.jsonl", lines))["runtime"]
    assert (found["non_finite_gradients"], found.get("first_non_finite_step")) == (0, None)


def test_runs_that_overlap_are_ordered_by_the_clock(tensorvigil, tmp_path):
    for rank, step in enumerate([9, 4]):
        lines = [*map(traces.end_step, range(step)), traces.tensor(step, "x", [math.nan])]
        traces.write(tmp_path / f"rank{rank}.jsonl", lines, run=str(rank))
    first_line = tensorvigil("summary", tmp_path, status=1).stdout.splitlines()[0]
    assert "at step 4" in first_line
    assert "rank1.jsonl" in first_line


def test_a_finding_outlasts_its_rotated_segment_and_a_torn_one_is_passed_over(summary, tmp_path):
    path = traces.write(tmp_path / "run.jsonl", healthy(2))
    cause = {"kind": "finding", "id": 1, "step": 50, "type": "non_finite", "severity": "critical"}
    cause |= {"site": "h", "role": "activation", "message": "is bad.", "last_step": 99}
    lines = [cause, traces.tensor(90, "h", [math.nan])]
    traces.write(tmp_path / "run.segment-7.jsonl", lines, segment=7)
    (tmp_path / "run.segment-8.jsonl").write_text(json.dumps(traces.header())[:40])
    (tmp_path / "run.segment-9.jsonl").write_bytes(bytes(4096))
    found = summary(path, status=1)
    assert [each["step"] for each in found["findings"]] == [50]
    assert found["runtime"]["first_non_finite_step"] == 50
    assert sum("is left out" in caveat for caveat in found["caveats"]) == 2


def test_a_trace_may_be_cut_at_any_byte(summary, tmp_path):
    whole = FROZEN.read_bytes()
    fault = whole.index(b"\n", whole.index(b'"+inf"'))
    rng = random.Random(1)
    for size in [fault - 1, fault, *rng.sample(range(whole.index(b"\n"), len(whole)), 150)]:
        (tmp_path / "cut.jsonl").write_bytes(whole[:size])
        found = summary(tmp_path / "cut.jsonl", status=int(size >= fault))
        on_a_boundary = b"\n" in whole[size - 1 : size + 1]
        assert any("cut off" in caveat for caveat in found["caveats"]) != on_a_boundary


SAVED_AS = {
    "bom and crlf": lambda text: b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "blank lines": lambda text: ("\n" + text.replace("\n", "\n \n\n")).encode(),
    "no final newline": lambda text: text.strip().encode(),
    "utf-16": lambda text: text.encode("utf-16"),
    "utf-16-be": lambda text: text.encode("utf-16-be"),
    "zeros after a crash": lambda text: text.encode() + bytes(500),
    "python": lambda text: "\n".join(
        json.dumps(json.loads(line.replace('"Infinity"', "Infinity")), sort_keys=True)
        for line in text.splitlines()
    ).encode(),
}


@pytest.mark.parametrize("how", SAVED_AS)
def test_a_trace_reads_the_same_however_it_was_saved(summary, tmp_path, how):
    path = tmp_path / "run.jsonl"
    text = FROZEN.read_text().replace("scores", "sc\u00f6res \U0001f600")
    path.write_text(text)
    clean = summary(path, status=1)
    path.write_bytes(SAVED_AS[how](text))
    assert summary(path, status=1) == clean


def test_a_bare_nan_is_a_value(summary, tmp_path):
    path = traces.write(tmp_path / "run.jsonl", [traces.loss(4, math.nan)])
    assert ":NaN" in path.read_text()
    assert summary(path, status=1)["first_cause"]["step"] == 4


def test_standard_input_and_unknown_lines(tensorvigil):
    text = FROZEN.read_text().replace('"kind":"resume"', '"kind":"later","value":[{}]')
    done = tensorvigil("summary", "-", status=1, input=text.replace('"step":', '"new":{},"step":'))
    assert 'unknown kinds, such as "later"' in done.stdout


def spoilt(**changes):
    return json.dumps(traces.tensor(0, "x", [1, 2, 3, 4], histogram=True) | changes)


BAD_LINES = {
    "{broken: 1}": "expected text",
    '{"kind":"step","step":1': "cut off",
    "[1]": "expected an object",
    '{"step":1}': 'no "kind"',
    '{"kind":"step"}': '"step" is missing',
    '{"kind":"step","step":-1}': "whole number",
    '{"kind":"step","step":1}{}': "more text",
    '{"kind":"step","step":1,"request":5}': "no context",
    '{"kind":"step","step":1,"x":' + "[" * 100_000: "nested more than 64",
    json.dumps(traces.header(schema="tensorvigil/trace/2")): "later tensorvigil",
    spoilt(dtype="f33"): '"f33" is not one of',
    spoilt(shape=[1] * 9): "more than 8 axes",
    spoilt(shape=[2**40, 2**40]): "2^60",
    spoilt(shape=[5]): "does not add up",
    spoilt(non_finite={"nan": [1, 4]}): "do not fit the shape",
    spoilt(zeros=5): "more zeros",
    spoilt(min=9): "min and max",
    spoilt(channels={"size": 2**40}): "at most",
    spoilt(channels={"size": 4, "sums": [1]}): "must have their size",
    spoilt(channels={"size": 3}): "channels do not fit",
    spoilt(sketch={"sums": [0] * 65}): "longer than 64",
    spoilt(histogram={"positive": {"low": 1, "high": 4, "counts": [-(2**62)]}}): "1024 bins",
}


@pytest.mark.parametrize(("line", "cause"), BAD_LINES.items(), ids=BAD_LINES.values())
def test_a_bad_line_is_named(tensorvigil, tmp_path, line, cause):
    path = tmp_path / "run.jsonl"
    path.write_text(f"{json.dumps(traces.header())}\n\n{line}\n{json.dumps(traces.end_step(0))}\n")
    done = tensorvigil("summary", path, status=2)
    assert f'"{path}": line 3, column' in done.stderr
    assert cause in done.stderr
    assert done.stdout == ""


BAD_FILES = {
    "is empty": b" \n",
    "compressed": b"\x1f\x8b\x08\x00",
    "tensorvigil inspect": b"\x93NUMPY\x01\x00",
    "not a trace": b"step,loss\n1,2\n",
    "cut off": b'{"kind":"header","schema":"tensorvigil/tra',
    "begins with a header": json.dumps(traces.loss(0, 1)).encode(),
    'no "schema"': b'{"lr": 0.1}',
}


@pytest.mark.parametrize("cause", BAD_FILES)
def test_a_bad_file_is_named(tensorvigil, tmp_path, cause):
    (tmp_path / "run.jsonl").write_bytes(BAD_FILES[cause])
    done = tensorvigil("summary", tmp_path / "run.jsonl", status=2)
    assert "run.jsonl" in done.stderr
    assert cause in done.stderr


def test_an_endless_line_and_a_missing_file_are_refused(tensorvigil, tmp_path):
    assert "128 MiB" in tensorvigil("summary", "/dev/zero", status=2).stderr
    assert "No such file" in tensorvigil("summary", tmp_path / "gone", status=2).stderr


def test_only_a_terminal_gets_colour_and_no_name_drives_it(command, tensorvigil, tmp_path):
    name = "\x1b]0;title\x07\x9b2J\u202e\nHealthy"
    fact = {"kind": "fact", "key": name, "value": name}
    path = traces.write(tmp_path / "run.jsonl", [fact, traces.tensor(0, name, [math.nan])])
    piped = tensorvigil("summary", path, status=1).stdout
    assert not {"\x1b", "\x07", "\x9b", "\u202e"} & set(piped)
    assert "\nHealthy" not in piped

    def on_terminal(**variables):
        ours, theirs = pty.openpty()
        subprocess.run([command, "summary", path], stdout=theirs, env=variables, check=False)
        shown = os.read(ours, 65536).decode()
        os.close(ours)
        os.close(theirs)
        return shown

    assert on_terminal(TERM="xterm").startswith("\x1b[1;31mCritical")
    assert "\x1b" not in on_terminal(TERM="xterm", NO_COLOR="1")


def test_follow_shows_findings_as_they_come_and_ends_with_the_run(command, tmp_path):
    def add(path, *lines):
        with path.open("a") as file:
            file.write(
                "".join(each if type(each) is str else json.dumps(each) + "\n" for each in lines)
            )

    path, second = tmp_path / "run.jsonl", tmp_path / "run.segment-2.jsonl"
    fault = json.dumps(traces.tensor(1, "late", [math.inf])) + "\n"
    with subprocess.Popen(
        [command, "summary", "-f", path], stdout=subprocess.PIPE, text=True
    ) as job:
        add(path, traces.header(), traces.end_step(0), fault[:30])
        assert job.stdout.readline().startswith("Following")
        rival = tmp_path / "run.segment-9.jsonl"
        add(rival, traces.header(run="b", began=traces.BEGAN - 1))
        time.sleep(0.5)
        add(path, fault[30:])
        assert job.stdout.readline() == "Critical: non_finite at step 1\n"
        add(path, traces.end_step(1))
        add(second, traces.header(segment=2), traces.end_step(2), {"kind": "end", "step": 3})
        assert "3 steps, 2 starts" in job.stdout.read()
    assert job.returncode == 1


def test_ctrl_c_ends_follow_with_the_summary(command, tmp_path):
    path = tmp_path / "run.jsonl"
    path.write_text(json.dumps(traces.header()) + "\n" + json.dumps(traces.loss(0, 1)) + "\n")
    with subprocess.Popen(
        [command, "summary", "-f", path], stdout=subprocess.PIPE, text=True
    ) as job:
        job.stdout.readline()
        job.send_signal(signal.SIGINT)
        assert "has no end" in job.stdout.read()
    assert job.returncode == 0


def test_misuse_exits_with_2(tensorvigil):
    for arguments in [
        [],
        ["sumary"],
        ["summary"],
        ["summary", FROZEN, "--jsn"],
        ["report", FROZEN],
    ]:
        assert tensorvigil(*arguments, status=2).stderr
    assert "--follow" in tensorvigil("summary", "--help").stdout


def test_a_wrong_subcommand_is_named_plainly(tensorvigil, tmp_path):
    assert tensorvigil("sumary", "x", status=2).stderr.count("tensorvigil:") == 1
    trace = Path(__file__).with_name("trace_1.jsonl")
    assert "tensorvigil summary" in tensorvigil("inspect", trace, status=2).stderr
    assert "inspect or diff" in tensorvigil("summary", tmp_path, status=2).stderr
