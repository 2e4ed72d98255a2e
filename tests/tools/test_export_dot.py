import json
import subprocess
from xml.etree import ElementTree

import pytest
from export_cases import AWKWARD_NAMES, edge, finding, op, shown
from traces import end_step, tensor, write


def graphviz(path, form):
    done = subprocess.run(["dot", f"-T{form}", path], capture_output=True, check=True)
    assert done.stderr == b""
    return done.stdout


def drawn_text(item):
    return [part["text"] for part in item.get("_ldraw_", []) if part["op"] == "T"]


class Picture:
    """What Graphviz draws, with nodes going by their first line."""

    def __init__(self, path):
        layout = json.loads(graphviz(path, "json"))
        nodes = layout.get("objects", [])
        names = [drawn_text(node)[0] for node in nodes]
        self.title = drawn_text(layout)[0]
        self.lines = {name: drawn_text(node)[1:] for name, node in zip(names, nodes, strict=True)}
        self.fills = {name: node["fillcolor"] for name, node in zip(names, nodes, strict=True)}
        self.links = {
            (names[link["tail"]], names[link["head"]]): drawn_text(link)
            for link in layout.get("edges", [])
        }


@pytest.fixture
def export(tensorvigil, tmp_path):
    def run(lines):
        trace = write(tmp_path / "run.jsonl", lines)
        tensorvigil("export", trace, "--to", "dot", "-o", tmp_path / "run.dot")
        return tmp_path / "run.dot"

    return run


def test_ops_and_edges_appear_once_with_mean_times(export):
    lines = []
    for step, (forward, copy) in enumerate([(1000, 2_000_000), (4000, 3_000_000)]):
        end = (step + 1) * 10_000_000
        lines += [
            op(step, "h", end, forward, ["x", "w"]),
            op(step, "y", end, None, ["h", "h"], "mul"),
            edge(step, "h", "y", end, copy),
        ]
    picture = Picture(export([tensor(0, "only probed", [1]), *lines, edge(1, "y", "z", end, 7)]))
    assert picture.lines == {
        "h": ["matmul", "2.5 µs, mean of 2"],
        "y": ["mul"],
        "x": [],
        "w": [],
        "z": [],
    }
    assert picture.links == {
        ("x", "h"): [],
        ("w", "h"): [],
        ("h", "y"): ["2.5 ms, mean of 2"],
        ("y", "z"): ["7 ns"],
    }


def test_without_ops_it_draws_the_probe_order_and_says_so(export):
    lines = []
    for step in range(2):
        lines += [tensor(step, name, [1, 2]) for name in ["stem", "block", "head"]]
        lines += [tensor(step, "head.weight", [1, 2], "gradient"), end_step(step)]
    picture = Picture(export(lines))
    assert "not data flow" in picture.title
    assert set(picture.links) == {("stem", "block"), ("block", "head")}


def test_findings_are_marked_where_they_belong(export):
    lines = [
        op(0, "fc1", 1, inputs=["x"]),
        op(0, "fc2", 2, inputs=["fc1"]),
        finding(4, "fc1", 1, type="first", severity="critical"),
        finding(5, "fc1", 2, type="second", severity="low"),
        finding(6, "fc2.weight", 3, type="third", role="gradient"),
        finding(7, "loss", 4, type="fourth", role="scalar"),
    ]
    picture = Picture(export(lines))
    assert picture.lines["critical: first"] == ["activation fc1", "step 4"]
    assert picture.lines["high: fourth"] == ["scalar loss", "step 7"]
    assert {ends for ends in picture.links if ":" in ends[0]} == {
        ("critical: first", "fc1"),
        ("low: second", "fc1"),
        ("high: third", "fc2"),
    }
    assert picture.fills["fc1"] == picture.fills["critical: first"] != picture.fills["low: second"]
    assert picture.fills["x"] == "white"


def test_what_leads_to_a_fault_is_red(export):
    lines = [
        op(0, "fc1", 1, inputs=["x", "log"]),
        op(0, "aside", 2, inputs=["fc1"]),
        op(0, "log", 3, inputs=["fc1"]),
        op(0, "after", 4, inputs=["log"]),
        finding(0, "log", type="non_finite"),
    ]
    layout = json.loads(graphviz(export(lines), "json"))
    names = [drawn_text(node)[0] for node in layout["objects"]]
    red = {drawn_text(node)[0] for node in layout["objects"] if node.get("color")}
    assert red == {"x", "fc1", "log"}
    links = {(names[e["tail"]], names[e["head"]]) for e in layout["edges"] if e.get("color")}
    assert links == {("x", "fc1"), ("fc1", "log"), ("log", "fc1")}


def test_names_are_drawn_as_they_are(export):
    lines = [op(0, name, 1, type_=name) for name in AWKWARD_NAMES]
    path = export([*lines, op(0, "no\uffffxml", 1)])
    picture = Picture(path)
    svg = ElementTree.fromstring(graphviz(path, "svg"))
    in_svg = {text.text for text in svg.iter("{http://www.w3.org/2000/svg}text")}
    for name in map(shown, AWKWARD_NAMES):
        assert picture.lines[name] == [name]
        assert name in in_svg
    assert r"no\xef\xbf\xbfxml" in in_svg


def test_long_names_keep_both_ends(export):
    names = [f"start{filler * 100_000}end" for filler in ["x", "重", "🙂", "&", "\\", "\x01"]]
    lines = Picture(export([op(0, name, 1) for name in names])).lines
    assert len(lines) == len(names)
    for line in lines:
        assert line.startswith("start")
        assert line.endswith("end")
        assert len(set(line[5:-3].replace("…", "").replace(r"\x01", "x"))) == 1


def test_an_empty_run_is_an_empty_graph(export):
    assert Picture(export([])).lines == {}


def test_a_graph_without_end_is_cut_short(tensorvigil, tmp_path):
    trace = write(tmp_path / "run.jsonl", (op(0, f"{i:04000}", 1) for i in range(9000)))
    done = tensorvigil("export", trace, "--to", "dot", "-o", "-")
    assert "The graph is too large" in done.stderr
    assert "(cut short)" in done.stdout
    assert 7000 < done.stdout.count("shape=box") < 9000
