import json
import random

import pytest
import trace_processor
from export_cases import AWKWARD_NAMES, edge, finding, op, request, write_candle_graph
from traces import BEGAN, end_step, loss, scalar, write

SLICES = """
    select slice.name, ts, dur, depth, thread.name as track from slice
    left join thread_track on track_id = thread_track.id left join thread using (utid)
    order by ts, depth"""


@pytest.fixture(scope="module")
def processor():
    with trace_processor.started() as running:
        yield running


@pytest.fixture
def export(tensorvigil, tmp_path, processor):
    """Exports traces or the lines of one. Perfetto must import the result with no complaint."""

    def run(*sources):
        traces = [write(tmp_path / "run.jsonl", s) if isinstance(s, list) else s for s in sources]
        path = tmp_path / "timeline.json"
        run.stderr = tensorvigil("export", *traces, "--to", "perfetto", "-o", path).stderr
        json.loads(path.read_text("utf-8"), parse_constant=pytest.fail)
        processor.load(path)
        assert processor.query("select name from stats where value and severity != 'info'") == []
        return processor.query

    return run


def slices(query, origin=0):
    """With times shifted so that the earliest is `origin`."""
    rows = query(SLICES)
    return [(name, ts - rows[0][1] + origin, *rest) for name, ts, *rest in rows]


def test_steps_ops_and_edges_keep_their_nanoseconds(export):
    month = 30 * 86400 * 10**9
    lines = [
        op(0, "inner", 1203, 101),
        op(0, "sibling", 1501, 298),
        op(0, "outer", 1501, 500),
        edge(0, "outer", "next", 1600, 1),
        op(0, "untimed", 1700),
        end_step(0, time=2003),
        end_step(1, time=month + 7, skipped=True),
        op(2, "late", month + 12, 3),
    ]
    assert set(slices(export(lines), origin=1001)) == {
        ("step 0", 1001, 1002, 0, "steps"),
        ("outer", 1001, 500, 0, "ops"),
        ("inner", 1102, 101, 1, "ops"),
        ("sibling", 1203, 298, 1, "ops"),
        ("outer -> next", 1599, 1, 0, "edges"),
        ("untimed", 1700, 0, 0, "ops"),
        ("step 1 (skipped)", 2003, month + 7 - 2003, 0, "steps"),
        ("late", month + 9, 3, 0, "ops"),
    }


def test_a_step_whose_start_is_unknown_has_no_length(export):
    found = {row[:3] for row in slices(export([end_step(0), end_step(1)]))}
    assert found == {("step 0", 0, 0), ("step 1", 0, 10**6)}


@pytest.mark.parametrize(
    ("span", "longest", "in_order"),
    [(10**7, 10**4, True), (3000, 8, True), (10**5, 10**4, True), (10**6, 10**3, False)],
    ids=["several threads", "many ties", "more threads than tracks", "any order"],
)
def test_no_slice_is_dropped_or_changed(export, span, longest, in_order):
    draw = random.Random(1).randrange
    ends = [longest + draw(span) for _ in range(3000)]
    lines = [op(0, f"op{i % 7}", end, draw(longest)) for i, end in enumerate(ends)]
    lines = sorted(lines, key=lambda line: line["time"]) if in_order else lines
    expected = sorted((o["name"], o["time"] - o["nanoseconds"], o["nanoseconds"]) for o in lines)
    found = slices(export(lines), origin=min(start for _, start, _ in expected))
    assert sorted(row[:3] for row in found) == expected
    assert len({row[4] for row in found}) <= 33


def test_an_op_encloses_more_than_a_track_remembers(export):
    lines = [op(0, "inner", 10 * i + 20, 5) for i in range(3000)]
    query = export([*lines, op(0, "late", 40_000, 39_900), op(0, "outer", 50_000, 50_000)])
    assert {(name, depth, track) for name, _, _, depth, track in slices(query)} == {
        ("outer", 0, "ops"),
        ("inner", 1, "ops"),
        ("late", 0, "ops (2)"),
    }


def test_scalars_are_counters_unless_they_are_not_finite(export):
    lines = [loss(0, 0.1), scalar(0, "x", -1e300), loss(0, 7, phase="evaluation"), end_step(0)]
    query = export([*lines, loss(1, 0.2), end_step(1), loss(2, "NaN"), scalar(2, "x", "-Infinity")])
    assert query(
        "select name, value from counter join counter_track on track_id = counter_track.id"
        " order by name, ts"
    ) == [
        ("loss (evaluation) value", 7),
        ("loss value", 0.1),
        ("loss value", 0.2),
        ("x value", -1e300),
    ]
    marks = {row[0] for row in slices(query) if row[4] == "non-finite scalars"}
    assert marks == {"loss is NaN", "x is -Infinity"}


def test_findings_are_instants(export):
    query = export([end_step(0), finding(1, "fc"), end_step(1)])
    assert ("too_loud: fc", 500, 0, 0, "findings") in slices(query)
    args = query(
        "select key, display_value from slice join args using (arg_set_id)"
        " where name = 'too_loud: fc'"
    )
    assert {
        ("args.severity", "high"),
        ("args.step", "1"),
        ("args.message", "is too loud"),
        ("args.evidence.level", "11.5"),
        ("args.evidence.limit", "Infinity"),
    } <= {(key, value.removesuffix(".0")) for key, value in args}


def test_requests_are_apart_on_a_bounded_number_of_tracks(export):
    lines = []
    for first in range(1, 5000, 4):
        batch = range(first, first + 4)
        lines += [request(n) for n in batch]
        lines += [op(0, "y", first * 100 + n % 4, 50, request=n) for n in batch]
        lines += [end_step(0, request=n, time=first * 100 + 10) for n in batch]
        lines += [{"kind": "end", "step": 0, "request": n, "time": first * 100 + 10} for n in batch]
    query = export(lines)
    assert query(
        "select count(*) as n, count(distinct track_id) as tracks, max(depth) as deepest,"
        " min(dur) as shortest, count(distinct extract_arg(arg_set_id, 'args.scope')) as ids"
        " from slice"
    ) == [(10_000, 64, 0, 50, 5000)]


def test_runs_are_processes(export, tmp_path):
    year = 365 * 86400 * 10**6
    traces = [
        write(tmp_path / f"{n}.jsonl", [op(0, "y", 101, n)], run=str(n), began=BEGAN + n * year)
        for n in (1, 2)
    ]
    assert export(*traces)(
        "select process.name, dur from slice join thread_track on track_id = thread_track.id"
        " join thread using (utid) join process using (upid) order by dur"
    ) == [("run 1", 1), ("run 2", 2)]


def test_names_stay_as_they_are(export, tmp_path):
    query = export([op(0, name, 10 * i + 10, 5, [name]) for i, name in enumerate(AWKWARD_NAMES)])
    events = json.loads((tmp_path / "timeline.json").read_text("utf-8"))["traceEvents"]
    assert [event["name"] for event in events if event["ph"] == "X"] == AWKWARD_NAMES
    # Perfetto 52 leaves some escapes as they were written.
    for (found, *_), name in zip(slices(query), AWKWARD_NAMES, strict=True):
        assert found == name or json.loads(f'"{found}"') == name


def test_durations_without_times_lie_end_to_end(export, tmp_path):
    query = export(write_candle_graph(tmp_path / "candle.json"))
    timed = [row[1:3] for row in slices(query) if row[4] != "findings"]
    assert timed == [(0, 1500), (1500, 250), (1750, 40)]
    assert "laid end to end" in export.stderr
    assert ("run 1 (durations laid end to end)",) in query("select name from process")


def test_an_impossible_duration_is_clipped_with_a_warning(export):
    assert len(slices(export([op(0, "y", 5, 2**62)]))) == 1
    assert "clipped" in export.stderr


def test_ranks_share_an_axis_with_their_waits_copies_and_device_ops(export, tmp_path):
    def rank(number, end):
        wait = {"kind": "activity", "step": 0, "nanoseconds": 100, "time": end}
        lines = [
            {"kind": "fact", "key": "rank", "value": str(number)},
            {"kind": "fact", "key": "world_size", "value": "2"},
            {"kind": "collective", "step": 0, "name": "g", "type": "all_reduce", "time": end - 100},
            wait | {"is": "collective", "name": "g"},
            wait | {"is": "copy_to_host", "name": "logits", "bytes": 64},
            op(0, "gemm", end, 50) | {"device": "cuda:0"},
        ]
        return write(tmp_path / f"{number}.jsonl", lines, run=str(number))

    query = export(rank(0, 1000), rank(1, 1700))
    rows = query("""
        select process.name as process, thread.name as track, slice.name as name, ts from slice
        join thread_track on track_id = thread_track.id join thread using (utid)
        join process using (upid) where thread.name != 'analyses' order by 1, 2""")
    start = min(row[3] for row in rows)
    assert [(*row[:3], row[3] - start) for row in rows] == [
        (f"rank {number}", track, name, 700 * number + offset)
        for number in (0, 1)
        for track, name, offset in [
            ("collectives", "all_reduce g", 0),
            ("copies", "logits", 0),
            ("ops on cuda:0", "gemm", 50),
            ("waits", "g", 0),
        ]
    ]
    [(headline,)] = query(
        "select extract_arg(arg_set_id, 'args.headline') from slice where name = 'ranks'"
    )
    assert headline == "No ranks were compared."


def test_a_gauge_is_one_counter_across_requests(export):
    lines = []
    for number in (1, 2, 3):
        own = {"request": number, "phase": "inference"}
        lines += [
            {"kind": "context", "request": number, "scope": f"r{number}"},
            {"kind": "scalar", "step": 0, "site": "bytes", "is": "gauge", "value": number} | own,
            {"kind": "step", "step": 0, "time": 100 * number} | own,
        ]
    rows = export(lines)("""
        select count(distinct track_id) as tracks, sum(value) as total from counter""")
    assert rows == [(1, 6)]


def test_the_profiles_are_counters_and_marks(export, profiled):
    query = export(profiled)
    tops = dict(
        query("""
        select name, max(value) as top from counter
        join counter_track on track_id = counter_track.id group by name""")
    )
    top = {name.removesuffix(" value"): value for name, value in tops.items()}
    assert top["memory.live_bytes"] == 200 * (16 << 20)
    assert top["energy.joules"] == 200 * 25
    assert top["gpu.gpu0.free_bytes"] == 6 << 20
    assert query("select count(*) as marks from slice where name like '%_profile'") == [(4,)]
