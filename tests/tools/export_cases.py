"""Lines of traces that the tests of the exports share."""

import json

AWKWARD_NAMES = [
    'say "hi", then',
    "back\\slash\\",
    "\\N \\G \\l",
    "<b>bold</b> <script>alert(1)</script>",
    "&amp; &#65; &",
    "two\nlines\r\n",
    "*em* _em_ `code` [link](x) ![image](x) a|b",
    "../../outside",
    "/absolute",
    "{a|b} -> c; //",
    "\x1b[31m\x00",
    "gewicht µ 重み 🙂",
]


def shown(name):
    """A name with its control characters written out."""
    return "".join(f"\\x{ord(c):02x}" if c < " " else c for c in name)


def op(step, name, end, nanoseconds=None, inputs=(), type_="matmul", **more):
    line = {"kind": "op", "step": step, "name": name, "type": type_, "inputs": inputs, "time": end}
    return line | ({} if nanoseconds is None else {"nanoseconds": nanoseconds}) | more


def edge(step, source, target, end, nanoseconds):
    ends = {"from": source, "to": target}
    return {"kind": "edge", "step": step, "nanoseconds": nanoseconds, "time": end} | ends


def finding(step, site, id_=1, **more):
    return {
        "kind": "finding",
        "id": id_,
        "step": step,
        "type": "too_loud",
        "severity": "high",
        "site": site,
        "role": "activation",
        "message": "is too loud",
        "advice": "Turn it down.",
        "evidence": {"level": 11.5, "limit": "Infinity"},
        "echoes": 0,
        "last_step": step,
        "echo_sites": [],
        "time": step * 1_000_000 + 500,
    } | more


def request(number):
    return {"kind": "context", "request": number, "scope": f"id-{number}"}


def write_candle_graph(path):
    """Two timed ops and an edge between them."""
    document = {
        "schema": "candle-graph/runtime/3",
        "run": {"entrypoint": "model::forward", "profile": "debug"},
        "operations": [
            {"event_id": "1", "op": "matmul", "inputs": ["x"], "output": "h", "duration_ns": 1500},
            {"event_id": "2", "op": "relu", "inputs": ["h"], "output": "y", "duration_ns": 250},
        ],
        "edge_timings": [
            {"event_id": "3", "from_static_id": "h", "to_static_id": "y", "duration_ns": 40}
        ],
    }
    path.write_text(json.dumps(document))
    return path
