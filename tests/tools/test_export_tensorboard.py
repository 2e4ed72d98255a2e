import math
from xml.etree import ElementTree

import numpy as np
import pytest
from export_cases import AWKWARD_NAMES, edge, finding, op, request, shown
from tensorboard import plugin_util
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from tensorboard.backend.event_processing.event_multiplexer import EventMultiplexer
from traces import BEGAN, end_step, loss, scalar, tensor, write

KEEP_ALL = {"scalars": 0, "histograms": 0, "tensors": 0}


@pytest.fixture
def export(tensorvigil, tmp_path):
    def run(lines):
        trace = write(tmp_path / "run.jsonl", lines)
        tensorvigil("export", trace, "--to", "tensorboard", "-o", tmp_path / "logs")
        return EventAccumulator(str(tmp_path / "logs"), KEEP_ALL).Reload()

    return run


def points(events, tag):
    return [(event.step, event.value) for event in events.Scalars(tag)]


def figures_of(values):
    finite = values[np.isfinite(values)]
    return {
        "non_finite": values.size - finite.size,
        "zeros": (finite == 0).sum(),
        "min": finite.min(),
        "max": finite.max(),
        "abs_max": np.abs(finite).max(),
        "mean": finite.mean(),
        "stddev": finite.std(),
        "l2_norm": np.linalg.norm(finite),
    }


def test_scalars_by_phase(export):
    lines = []
    for step in [0, 1, 2**40]:
        lines += [
            loss(step, step / 2),
            scalar(step, "accuracy", 0.25),
            loss(step, 9, phase="evaluation"),
            end_step(step, skipped=step == 1, time=len(lines) * 10**9),
        ]
    events = export(lines)
    assert points(events, "loss") == [(0, 0), (1, 0.5), (2**40, 2**39)]
    assert points(events, "evaluation/loss") == [(0, 9), (1, 9), (2**40, 9)]
    assert points(events, "scalar/accuracy")[0] == (0, 0.25)
    assert points(events, "step/skipped") == [(0, 0), (1, 1), (2**40, 0)]
    assert [e.wall_time - BEGAN / 1e6 for e in events.Scalars("step/skipped")] == [0, 4, 8]


def test_tensors_have_numpys_figures(export):
    steps = np.random.default_rng(1).normal(1, 2, (3, 200))
    steps[1, :4] = [np.nan, -np.inf, 0, 0]
    events = export([tensor(i, "fc.weight", v, "gradient") for i, v in enumerate(steps)])
    for step, values in enumerate(steps):
        for name, expected in figures_of(values).items():
            point = points(events, f"gradient.{name}/fc.weight")[step]
            assert point == (step, pytest.approx(expected, rel=1e-6))


def test_what_was_not_measured_has_no_point(export):
    events = export([tensor(0, "fc", [1]), tensor(1, "fc", [np.nan], histogram=True)])
    assert points(events, "activation.non_finite/fc") == [(0, 0), (1, 1)]
    assert points(events, "activation.mean/fc") == [(0, 1)]
    assert events.Tags()["histograms"] == []


@pytest.mark.parametrize("shape", ["normal", "relu", "narrow", "negative"])
def test_histograms_follow_numpys(export, shape):
    normal = np.random.default_rng(2).normal(size=20_000)
    values = {
        "normal": normal,
        "relu": np.maximum(normal, 0),
        "narrow": 1 + normal / 1e4,
        "negative": -np.exp(normal) * 1e-20,
    }[shape]
    events = export([tensor(5, "fc", values, histogram=True)])
    [event] = events.Histograms("activation.histogram/fc")
    found = event.histogram_value
    counts, edges = np.histogram(values, 50)
    assert (event.step, found.min, found.max) == (5, values.min(), values.max())
    assert found.num == sum(found.bucket) == values.size
    assert found.sum == pytest.approx(values.sum(), rel=1e-9, abs=0)
    assert found.sum_squares == pytest.approx((values**2).sum(), rel=1e-9, abs=0)
    assert found.bucket_limit == pytest.approx(edges[1:], rel=1e-9, abs=0)
    # A recorded bin that straddles an edge is split in proportion.
    assert np.abs(np.cumsum(found.bucket) - np.cumsum(counts)).max() < values.size / 500


def test_gradients_are_without_the_loss_scale(export):
    values = np.random.default_rng(4).normal(size=1000)
    scale = scalar(0, "loss_scale", 1024, "loss_scale")
    events = export([scale, tensor(0, "w", 1024 * values, "gradient", histogram=True)])
    found = events.Histograms("gradient.histogram/w")[0].histogram_value
    assert (found.min, found.max) == (values.min(), values.max())
    assert found.bucket_limit == pytest.approx(np.histogram_bin_edges(values, 50)[1:])
    assert found.sum_squares == pytest.approx((values**2).sum())


def test_a_constant_tensor_has_a_histogram(export):
    events = export([tensor(0, "fc", [3, 3, 3], histogram=True)])
    found = events.Histograms("activation.histogram/fc")[0].histogram_value
    assert (found.min, found.max, sum(found.bucket)) == (3, 3, 3)


def test_micro_batches_make_one_point(export):
    random = np.random.default_rng(3)
    parts = [random.normal(5, 1, 30), random.normal(-1, 4, 100), random.normal(0, 1, 7)]
    parts[0][0] = np.nan
    lines = [tensor(0, "fc", part, histogram=True) for part in parts]
    lines += [loss(0, 1), loss(0, 2), loss(0, 6)]
    lines += [scalar(0, "learning_rate", rate, "learning_rate") for rate in (1, 0.5)]
    events = export([*lines, end_step(0), loss(1, "NaN"), loss(1, 1)])
    expected = figures_of(np.concatenate(parts))
    expected["l2_norm"] = max(figures_of(part)["l2_norm"] for part in parts)
    for name, value in expected.items():
        assert points(events, f"activation.{name}/fc") == [(0, pytest.approx(value, rel=1e-6))]
    assert [e.histogram_value.num for e in events.Histograms("activation.histogram/fc")] == [136]
    assert points(events, "learning_rate") == [(0, 0.5)]
    mean, spoilt = points(events, "loss")
    assert mean == (0, 3)
    assert math.isnan(spoilt[1])


def test_ops_and_edges_have_their_times(export):
    lines = [op(0, "y", 900, 100), op(0, "y", 950, 30), edge(0, "x", "y", 990, 7), op(0, "z", 999)]
    events = export(lines)
    assert {tag: points(events, tag) for tag in events.Tags()["scalars"]} == {
        "op.nanoseconds/y": [(0, 65)],
        "edge.nanoseconds/x -> y": [(0, 7)],
    }


def test_requests_share_an_axis_that_only_rises(export):
    lines = [loss(0, -1)]
    for number, steps in [(1, 2), (2, 3)]:
        lines.append(request(number))
        for step in range(steps):
            lines += [loss(step, 10 * number + step, request=number)]
            lines += [end_step(step, request=number)]
    events = export([*lines, request(3), loss(0, 30, request=3)])
    assert points(events, "requests/loss") == list(enumerate([10, 11, 20, 21, 22, 30]))
    assert points(events, "loss") == [(0, -1)]


def test_restarts_are_runs_and_a_second_export_replaces_the_first(tensorvigil, tmp_path):
    def losses(*traces):
        tensorvigil("export", *traces, "--to", "tensorboard", "-o", logs)
        runs = EventMultiplexer().AddRunsFromDirectory(str(logs)).Reload()
        return {run: points(runs.GetAccumulator(run), "loss") for run in runs.Runs()}

    logs = tmp_path / "logs"
    traces = [
        write(tmp_path / f"{n}.jsonl", [loss(1, n), loss(2, n)], run=str(n), began=BEGAN + n)
        for n in (1, 2, 3)
    ]
    assert losses(*traces) == {
        ".": [(1, 1), (2, 1)],
        "run-2": [(1, 2), (2, 2)],
        "run-3": [(1, 3), (2, 3)],
    }
    (logs / "run-3/notes.txt").write_text("mine")
    assert losses(traces[2]) == {".": [(1, 3), (2, 3)]}
    assert (logs / "run-3/notes.txt").exists()


def test_warns_if_steps_go_back(tensorvigil, tmp_path):
    trace = write(tmp_path / "run.jsonl", [loss(5, 1), end_step(5), loss(2, 1)])
    done = tensorvigil("export", trace, "--to", "tensorboard", "-o", tmp_path / "logs")
    assert "Steps go back" in done.stderr


def test_names_are_tags_and_never_paths(export, tmp_path):
    events = export([scalar(0, name, 1) for name in AWKWARD_NAMES])
    assert set(events.Tags()["scalars"]) == {f"scalar/{shown(name)}" for name in AWKWARD_NAMES}
    assert len(list(tmp_path.rglob("*"))) == 3


def test_findings_are_rendered_as_text(export):
    events = export([finding(3, name, i + 1, advice=name) for i, name in enumerate(AWKWARD_NAMES)])
    for tag, name in zip(sorted(events.Tags()["tensors"]), AWKWARD_NAMES, strict=True):
        assert events.SummaryMetadata(tag).plugin_data.plugin_name == "text"
        [event] = events.Tensors(tag)
        assert event.step == 3
        html = plugin_util.markdown_to_safe_html(event.tensor_proto.string_val[0])
        page = ElementTree.fromstring(f"<div>{html}</div>")
        assert {element.tag for element in page.iter()} == {"div", "p", "strong"}
        assert ["".join(paragraph.itertext()) for paragraph in page] == [
            f'high: step 3: activation "{shown(name)}" is too loud',
            f"Next: {shown(name)}",
            "Evidence: level = 11.5, limit = Infinity",
        ]


def test_needs_a_folder(tensorvigil, tmp_path):
    trace = write(tmp_path / "run.jsonl", [])
    done = tensorvigil("export", trace, "--to", "tensorboard", "-o", "-", status=2, cwd=tmp_path)
    assert "folder" in done.stderr
