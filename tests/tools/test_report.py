"""The report, as headless Chromium shows it."""

import io
import json
import os
import re
import shutil

import numpy as np
import pytest
import traces
from PIL import Image
from playwright.sync_api import expect, sync_playwright

NAN = float("nan")
HOTTEST = (252, 232, 56)
NOT_FINITE = (255, 45, 85)


@pytest.fixture(scope="module")
def browser():
    program = os.environ.get("TENSORVIGIL_CHROMIUM") or shutil.which("chromium")
    assert program, "Install chromium, or name it in TENSORVIGIL_CHROMIUM."
    with sync_playwright() as playwright:
        # Text with coloured fringes would pass for a line.
        yield playwright.chromium.launch(executable_path=program, args=["--disable-lcd-text"])


@pytest.fixture
def show(browser, tensorvigil, tmp_path):
    """Opens the report of a trace. No page may log anything, or ask for another file."""
    pages, complaints = [], []

    def open_report(trace, width=1280, **options):
        if not isinstance(trace, os.PathLike):
            trace = traces.write(tmp_path / f"run{len(pages)}.jsonl", trace)
        report = tmp_path / f"report{len(pages)}.html"
        tensorvigil("report", trace, "-o", report)
        page = browser.new_page(viewport={"width": width, "height": 900}, offline=True, **options)
        pages.append(page)
        page.on("console", lambda message: complaints.append(message.text))
        page.on("pageerror", lambda error: complaints.append(error.stack))
        page.on("request", lambda sent: sent.url == report.as_uri() or complaints.append(sent.url))
        page.goto(report.as_uri())
        expect(page.locator("#audit .card").first).to_be_visible()
        expect(page.locator(".plot:empty")).to_have_count(0)
        return page

    yield open_report
    for page in pages:
        page.close()
    assert complaints == []


def finding(step, site, **more):
    return {
        "kind": "finding",
        "id": 1,
        "step": step,
        "type": "exploding_gradient",
        "severity": "high",
        "site": site,
        "role": "gradient",
        "message": "grew a thousandfold.",
        "advice": "Lower the learning rate.",
        "evidence": {"norm": 5000, "usual": 0.125},
        "echoes": 0,
        "last_step": step,
        "echo_sites": [],
        "time": 1,
    } | more


def gradient(step, site, norm, **more):
    """Cheaper than traces.tensor, for long runs: four equal values."""
    half = norm / 2
    line = {"kind": "tensor", "step": step, "site": site, "role": "gradient", "dtype": "f32"}
    figures = {"min": half, "max": half, "mean": half, "m2": 0, "abs_sum": 4 * half, "zeros": 0}
    return line | {"shape": [4], "non_finite": {}} | figures | more


def training(steps=range(20), layers=3):
    """The gradients arrive backwards, and that of layer n has the norm n + 1."""
    random = np.random.default_rng(1)
    for step in steps:
        for layer in range(layers):
            yield traces.tensor(step, f"fc{layer}", random.normal(size=16), histogram=True)
        yield traces.loss(step, 2 / (1 + step - steps[0]))
        for layer in reversed(range(layers)):
            yield gradient(step, f"fc{layer}.weight", layer + 1)
        yield {"kind": "step", "step": step, "time": 1}


def chart(page, title):
    return page.locator("figure", has=page.get_by_role("heading", name=title, exact=True))


def pixels(locator):
    return np.asarray(Image.open(io.BytesIO(locator.screenshot())).convert("RGB")).astype(int)


def where(image, colour):
    """The rows and the columns of the pixels of a colour."""
    return np.nonzero((image == colour).all(axis=2))


def point_at(page, locator, x, y):
    locator.scroll_into_view_if_needed()
    page.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")
    locator.hover(position={"x": float(x), "y": float(y)})
    return page.locator("#tip")


def read_by_key(page, title, *keys):
    picture = chart(page, title).locator("svg")
    picture.focus()
    page.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")
    for key in keys:
        picture.press(key)
    return page.locator("#tip")


def names(page):
    return page.locator("#tensors tbody th").all_text_contents()


def test_the_verdict_comes_first(show):
    mild = finding(3, "fc0.weight", severity="medium", type="vanishing_gradient")
    cause = finding(7, "fc1.weight", id=2, index=[2], echoes=5, last_step=9, echo_sites=["fc2.w"])
    page = show([*training(range(4)), mild, *training(range(4, 8)), cause, *training(range(8, 12))])

    verdict = page.locator("main > :not(noscript) > *").first
    expect(verdict.locator("h1")).to_have_text("Exploding gradient in fc1.weight at step 7")
    expect(verdict).to_be_in_viewport(ratio=1)
    for part in ["a thousandfold", "[2]", "5,000", "0.125", "Lower the", "5 later", "fc2.w"]:
        expect(verdict).to_contain_text(part)
    expect(page.locator("summary").first).to_contain_text("Vanishing gradient in fc0.weight")
    expect(chart(page, "Loss").locator(".mark.high")).to_have_count(1)
    expect(page.locator("#history .subject")).to_have_text("Gradient fc1.weight")
    expect(page.locator("#flow output")).to_have_text("step 7")


def test_a_cause_has_its_mechanism_and_history(show):
    page = show(traces.overflow())
    cause = ["Hidden cast", "MUL_MAT", "x", "[1]", "scaled by 2^-2"]
    expect(page.locator(".cause dd")).to_have_text(cause)
    cells = ["x", "100", "1000", "10000", "1e5", "y", "4", "4", "4", "2 non-finite"]
    expect(page.locator(".history td")).to_have_text(cells)
    expect(page.locator('#analyses, [href="#analyses"]')).to_have_count(0)


def test_analyses_have_their_tables(show):
    name = "</script><img src=x>"
    page = show([traces.failed_check(1, name), finding(0, "w", bundle="/incidents/step-0")])
    expect(page.locator("#verdict")).to_contain_text("/incidents/step-0")
    card = page.locator("#analyses .card")
    expect(card.locator("th")).to_have_text(["Parameter", "Error", "Count"])
    expect(card.locator("tbody tr").first.locator("td")).to_have_text([name, "0.5", "1,234,567"])
    expect(card.locator("tbody tr")).to_have_count(10)
    card.locator(".more").click()
    expect(card.locator("tbody tr")).to_have_count(12)
    expect(card).to_contain_text("Not shown: 3 more rows.")


def test_a_graph_has_its_path_drawn(show):
    def graph(rows):
        columns = ["section", "op", "place", "microseconds"]
        return [traces.analysis(1, "graph_analysis", "Step 0.", columns=columns, rows=rows)]

    critical = [["critical_path", "fc2", 5, 2000], ["critical_path", "fc1", 1, 3]]
    page = show(graph(critical))
    expect(page.locator(".path li")).to_have_text(["fc13 µs", "3 ops", "fc22 ms"])
    expect(page.locator(".at-fault")).to_have_count(0)
    page = show(graph([["fault_path", "<b>log", 3, None], ["fault_path", "x", 2, None], *critical]))
    expect(page.locator(".path li")).to_have_text(["1 op", "x", "<b>log"])
    expect(page.locator(".at-fault")).to_have_text("<b>log")


def test_only_a_run_that_was_checked_looks_healthy(show):
    expect(show(training()).locator("h1")).to_have_text("No problem found")
    page = show([traces.end_step(0)])
    expect(page.locator("h1")).to_have_text("Nothing was checked")
    expect(page.locator("figure, canvas, table")).to_have_count(0)
    expect(page.locator("#curves")).to_contain_text("debug.loss(value)")
    expect(page.locator("#flow")).to_contain_text("debug.gradient(name, tensor)")


def test_a_guard_only_trace_says_what_to_measure(show):
    def guarded(step, non_finite):
        line = {"kind": "tensor", "step": step, "site": "fc.weight", "role": "gradient"}
        return [line | {"dtype": "f32", "shape": [4], "non_finite": non_finite}]

    page = show(guarded(0, {}) + guarded(1, {"nan": [1, 2]}))
    expect(page.locator(".verdict")).not_to_have_class(re.compile("healthy"))
    expect(page.locator("#flow")).to_contain_text("tv::preset::training")
    expect(page.locator("#history")).to_contain_text("no range or histogram")
    expect(chart(page, "Non-finite steps").locator(".faults")).to_have_count(1)
    assert page.locator("#tensors tbody td").all_text_contents()[3:6] == ["2", "1", "\N{EN DASH}"]


def test_layers_are_in_model_order_and_norms_add_in_squares(show):
    lines = [traces.tensor(0, name, [1.0]) for name in ["stem", "head"]]
    lines += [gradient(0, "head.weight", 100)]  # an earlier micro-batch
    lines += [gradient(0, "head.weight", 3), gradient(0, "head.bias", 4)]
    page = show([*lines, gradient(0, "stem.weight", 12), traces.end_step(0)])
    assert page.locator(".names div").all_text_contents() == ["stem", "head"]
    expect(page.locator("#flow")).to_contain_text("Largest: stem 12. Smallest: head 5.")
    expect(read_by_key(page, "Gradient norm", "Home")).to_contain_text("13 at step 0")


@pytest.fixture(scope="module")
def long_run(tmp_path_factory):
    """Of 100,000 steps, one has a spike, one a dip, and one a NaN."""

    def lines():
        for step in range(100_000):
            yield traces.loss(step, {61_803: 9.0, 80_001: "NaN"}.get(step, 1.0))
            yield gradient(step, "a.weight", {61_803: 500.0, 20_011: 1e-6}.get(step, 1.0))
            if step == 80_001:
                yield traces.tensor(step, "b.weight", [1, 1, NAN, 1], "gradient")
            else:
                yield gradient(step, "b.weight", 2.0)
            yield traces.end_step(step)

    return traces.write(tmp_path_factory.mktemp("long") / "run.jsonl", lines())


def test_no_line_crosses_the_steps_that_are_missing(show):
    page = show(traces.loss(step, 1) for step in [*range(200), *range(800, 1000)])
    red, _, blue = pixels(chart(page, "Loss").locator("svg")).transpose(2, 0, 1)
    columns = np.nonzero((blue - red > 80).any(axis=0))[0]
    assert np.diff(columns).max() / np.ptp(columns) == pytest.approx(0.6, abs=0.02)


@pytest.mark.parametrize("width", [1280, 360])
def test_downsampling_hides_no_spike(show, long_run, width):
    page = show(long_run, width)
    page.get_by_role("button", name="a.weight").click()
    for title, peak in [("Loss", 9), ("Gradient norm", 500), ("Range", 250)]:
        picture = chart(page, title).locator("svg")
        red, _, blue = pixels(picture).transpose(2, 0, 1)
        rows, columns = np.nonzero(blue - red > 80)  # only the line is blue
        top = rows.argmin()
        assert rows[top] < 30
        assert np.ptp(columns[rows < 60]) < 8, "nothing else is that high"
        share = (columns[top] - columns.min()) / np.ptp(columns)
        assert share == pytest.approx(0.618, abs=0.015)
        tip = point_at(page, picture, columns[top], rows[top])
        expect(tip).to_contain_text(re.compile(rf" {peak}(\.00\d+)? at step 61,803"))
    assert chart(page, "Loss").locator(".faults").bounding_box()["width"] >= 2

    cells = page.locator("canvas.cells")
    page.get_by_role("slider").press("Home")
    image = pixels(cells)
    for colour, text in [(HOTTEST, "500 at step 61,803"), (NOT_FINITE, "finite at step 80,001")]:
        rows, columns = where(image, colour)
        assert 1 <= np.ptp(columns) < 8
        expect(point_at(page, cells, columns.mean() + 0.5, rows.mean())).to_contain_text(text)

    page.get_by_role("button", name="Smallest").click()
    first_layer = pixels(cells)[10, 8:].sum(axis=1)
    dip = point_at(page, cells, first_layer.argmin() + 9, 10)
    expect(dip).to_contain_text("1e-6 at step 20,011")


def test_the_page_does_not_grow_with_the_run(tensorvigil, tmp_path, long_run):
    with long_run.open() as lines:
        quarter = tmp_path / "quarter.jsonl"
        quarter.write_text("".join(next(lines) for _ in range(100_002)))
    sizes = [len(tensorvigil("report", each, "-o", "-").stdout) for each in [quarter, long_run]]
    assert sizes[1] < 1.2 * sizes[0]


def test_one_cell_among_2000_layers_shows(show):
    def lines():
        for step in range(40):
            for layer in range(2000):
                yield gradient(step, f"l{layer}.w", 1e4 if (step, layer) == (11, 1777) else 1.0)
            yield traces.end_step(step)

    page = show(lines())
    assert len(names(page)) == 15
    strip = page.locator(".overview canvas")
    rows, columns = where(pixels(strip), HOTTEST)
    expect(point_at(page, strip, columns.mean(), rows.mean())).to_have_text(
        "l1777Norm 10000 at step 11"
    )
    scroller = page.get_by_role("group", name="Heat map")
    scroller.evaluate("node => node.scrollTo(0, 1500)")
    assert len(set(where(pixels(scroller)[30:-30], HOTTEST)[0])) == 1


@pytest.mark.parametrize("in_order", [True, False])
def test_steps_that_never_end_are_summed_or_said_not_to_be(show, in_order):
    places = [(step, site) for site in range(100) for step in range(2700)]
    page = show(
        gradient(step, f"l{site}.w", 3) for step, site in (sorted(places) if in_order else places)
    )
    assert ("out of step order" in page.locator("#curves").inner_text()) != in_order
    ticks = chart(page, "Gradient norm").locator("svg text[y]:not([y='204'])").all_text_contents()
    assert (ticks == ["30"]) == in_order


def test_sites_past_the_limit_are_owned_up_to(show):
    page = show([gradient(0, f"s{site}", 1) for site in range(16_390)])
    expect(page.locator("#tensors output")).to_contain_text("of 16,384")
    expect(page.locator(".caveats")).to_contain_text("leave out 6 probes")


def test_an_overflow_under_a_loss_scaler_is_no_fault(show):
    lines = [traces.scalar(0, "loss_scale", 1024, "loss_scale"), gradient(0, "fc.w", 2048)]
    lines += [traces.end_step(0), traces.tensor(1, "fc.w", [1, 1, 1, np.inf], "gradient")]
    page = show([*lines, traces.end_step(1, skipped=True)])
    expect(page.locator("h1")).to_have_text("No problem found")
    expect(chart(page, "Gradient norm").locator("path.expected")).to_have_count(1)
    expect(page.locator(".faults")).to_have_count(0)
    expect(read_by_key(page, "Gradient norm", "End")).to_contain_text("gradients 2 at step 0")


def test_an_evaluation_has_a_line_of_its_own(show):
    lines = [traces.tensor(0, "h", [3, 4]), traces.tensor(0, "h", [5, 12], phase="evaluation")]
    tip = read_by_key(show(lines), "L2 norm", "End")
    expect(tip).to_have_text("training 5 at step 0evaluation 13 at step 0")


def test_search_sort_and_pages(show):
    page = show(training(range(3), layers=12))
    assert names(page)[:3] == ["fc0", "fc1", "fc2"]
    page.get_by_role("button", name="Next").click()
    expect(page.locator("#tensors output")).to_have_text("16\N{EN DASH}24 of 24")

    search = page.get_by_role("searchbox", name="Search tensors")
    search.fill("FC1 gradient")
    assert names(page) == ["fc11.weight", "fc10.weight", "fc1.weight"]
    page.get_by_role("button", name="Name").click()
    assert names(page) == ["fc1.weight", "fc10.weight", "fc11.weight"]
    search.fill("weight")
    page.get_by_role("button", name="Norm").press("Enter")
    assert names(page) == [f"fc{layer}.weight" for layer in reversed(range(12))]
    page.get_by_role("button", name="Norm").press("Enter")
    assert names(page)[0] == "fc0.weight"
    search.fill("nothing")
    expect(page.locator("#tensors output")).to_have_text("No match")


def test_a_tensors_figures_and_histogram_are_numpys(show):
    values = np.random.default_rng(2).gamma(2, size=20_000) - 1
    page = show([traces.tensor(5, "h", values, histogram=True), traces.end_step(5)])
    shown = page.locator("#tensors tbody td").all_text_contents()[5:10]
    figures = [values.min(), values.max(), values.mean(), values.std(), np.linalg.norm(values)]
    assert list(map(float, shown)) == pytest.approx(figures, rel=1e-3)

    outline = page.locator(".ridge path").get_attribute("d")
    *levels, base = map(float, re.findall(r"V([\d.]+)", outline))
    heights = base - np.array(levels)
    counts, _ = np.histogram(values, bins=32)
    assert heights / heights.max() == pytest.approx(counts / counts.max(), abs=0.025)
    assert (heights[counts > 0] > 0).all()


def test_play_runs_to_the_last_step(show):
    page = show(training(range(4)))
    position = page.locator("#flow output")
    page.clock.install()
    page.clock.pause_at("2100-01-01")
    page.get_by_role("button", name="Play").click()
    expect(position).to_have_text("step 0")
    page.clock.run_for(450)
    page.get_by_role("button", name="Pause").click()
    page.clock.run_for(2000)
    expect(position).to_have_text("step 1")
    page.get_by_role("button", name="Play").click()
    page.clock.run_for(2000)
    expect(position).to_have_text("step 3")
    page.get_by_role("slider").press("ArrowLeft")
    expect(position).to_have_text("step 2")
    expect(page.get_by_role("button", name="Play")).to_be_visible()


def test_log_scale_and_zoom(show):
    page = show([traces.loss(step, 10.0 ** (-step / 10)) for step in range(41)])
    loss = chart(page, "Loss")
    labels = loss.locator("svg text")
    assert labels.all_text_contents()[:5] == ["1e-4", "0.001", "0.01", "0.1", "1"]
    loss.get_by_role("button", name="Linear").click()
    assert "0.4" in labels.all_text_contents()

    picture = loss.locator("svg")
    half = picture.bounding_box()["width"] / 2
    picture.drag_to(
        picture, source_position={"x": half, "y": 90}, target_position={"x": 5, "y": 90}
    )
    expect(picture).to_have_accessible_name(re.compile("steps 0 to (19|20)"))
    loss.get_by_role("button", name="Reset zoom").click()
    expect(picture).to_have_accessible_name(re.compile("steps 0 to 40"))


def test_bursts_of_late_steps_keep_their_numbers(show):
    steps = [10**9 + 5000 * burst + step for burst in range(5) for step in range(4)]
    page = show(training(steps))
    expect(page.locator("canvas.cells")).to_have_attribute("width", "20")
    expect(page.locator("#flow output")).to_have_text("step 1,000,020,003")
    expect(read_by_key(page, "Loss", "Home", "ArrowRight")).to_contain_text(
        "loss 1 at step 1,000,000,001"
    )


def test_a_restart_has_a_line_of_its_own(show, tmp_path):
    folder = tmp_path / "runs"
    folder.mkdir()
    for start, value in enumerate([3, 7]):
        lines = [traces.loss(step, value) for step in range(5)]
        traces.write(folder / f"{start}.jsonl", lines, run=str(start), began=traces.BEGAN + start)
    tip = read_by_key(show(folder), "Loss", "End")
    expect(tip).to_have_text("loss, start 1 3 at step 4loss, start 2 7 at step 4")


def test_requests_lie_over_each_other(show):
    def lines():
        for request in range(1, 51):
            yield {"kind": "context", "request": request, "scope": f"r{request}"}
            for step in range(3):
                peak = 99 if (request, step) == (20, 2) else 1
                yield traces.tensor(step, "logits", [0, peak], request=request)
                yield traces.end_step(step, request=request)
            if request == 20:
                yield finding(2, "logits", role="activation", scope="r20")
            yield {"kind": "end", "step": 3, "request": request, "time": 1}

    page = show(lines())
    expect(page.locator(".verdict")).to_contain_text("Requestr20")
    expect(read_by_key(page, "Range", "End")).to_contain_text("99 at step 2")


def test_a_candle_graph_trace_in_any_order(show, tmp_path):
    def grad(key, state, **more):
        return {"kind": "gradient", "root": "m", "key": key, "state": state} | more

    def shaped(shape):
        line = {"kind": "tensor", "static_id": "h", "shape": shape, "dtype": "F32"}
        return line | {"device": "cpu", "contiguous": True, "requires_grad": True}

    rows = [
        grad("a.w", "present", step=2, norm=5),
        grad("a.w", "present", step=1, norm=1),
        grad("b.w", "present", step=2, norm=12),
        grad("c.w", "missing"),
        shaped([4, 8]),
        shaped([3, 8]),
        {"kind": "edge_timing", "from_static_id": "h", "to_static_id": "y", "duration_ns": 2500},
    ]
    meta = {"kind": "meta", "schema": "candle-graph/runtime/3", "entrypoint": "f", "profile": "p"}
    lines = [meta] + [row | {"event_id": f"e{i}"} for i, row in enumerate(rows)]
    trace = tmp_path / "candle.jsonl"
    trace.write_text("".join(json.dumps(line) + "\n" for line in lines))

    page = show(trace)
    expect(read_by_key(page, "Gradient norm", "End")).to_contain_text("13 at step 2")
    expect(page.locator("#tensors tr", has_text="a.w").locator("td").nth(9)).to_have_text("5")
    expect(page.locator(".caveats")).to_contain_text("with no step")
    for part in ["m/c.w", "h has more than one shape: [3, 8], [4, 8]", "2.5 µs"]:
        expect(page.locator("#audit")).to_contain_text(part)


def test_the_ends_of_the_number_line_are_drawn(show):
    values = [1.7976931348623157e308, -1.7976931348623157e308, 5e-324, 0.0]
    lines = [traces.loss(step, value) for step, value in enumerate(values)]
    page = show([*lines, gradient(2**64 - 1, "w", 0.0)])
    chart(page, "Loss").get_by_role("button", name="Linear").click()
    chart(page, "Loss").get_by_role("button", name="Log").click()
    assert "NaN" not in page.locator("main").inner_html().replace("NaN or", "")


NAMES = [
    "</script><script>document.title='run'</script>",
    "<img src=x onerror=console.log(1)>",
    "<!--<script>",
    "\"'`\\&amp;${x}@data@",
    "a\u2028b",
    "__proto__",
]


def test_names_stay_text(show, tmp_path):
    lines = [{"kind": "fact", "key": NAMES[0], "value": NAMES[1]}]
    for number, name in enumerate(
        [*NAMES, "bell\a\u202e", "raw?", "x" * 50_000, "x" * 50_000 + "y"]
    ):
        lines += [gradient(0, name, 1), gradient(1, name, 0), traces.scalar(0, name, 1)]
        texts = {"message": name, "advice": name, "evidence": {name: 1}, "scope": name}
        lines += [finding(0, name, id=number + 1, type=name[:9], **texts)]
    trace = traces.write(tmp_path / "<b>.jsonl", lines)
    trace.write_bytes(trace.read_bytes().replace(b"raw?", rb"raw\\xff"))
    trace = trace.rename(trace.with_name(os.fsdecode(b"<b>\xff.jsonl")))

    page = show(trace, width=360)
    shown = names(page)
    plain = [name.replace("\u2028", r"\xe2\x80\xa8") for name in NAMES]
    assert shown[:8] == [*plain, r"bell\x07\xe2\x80\xae", r"raw\xff"]
    assert shown[8] != shown[9]
    assert len(shown[8]) < 3000
    expect(page.locator("#source")).to_have_text(r"<b>\xff.jsonl")
    expect(page.locator("h1 code")).to_have_text(NAMES[0])
    expect(page.locator("script")).to_have_count(2)
    expect(page.locator("img")).to_have_count(0)
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_the_policy_allows_only_the_pages_own_code(show):
    policy = show([]).locator("meta[http-equiv]").get_attribute("content")
    assert policy.startswith("default-src 'none';")
    assert re.search(r"script-src 'sha256-[\w+/]{43}=';", policy)
    assert "unsafe" not in policy


@pytest.mark.parametrize(("scheme", "dark"), [("light", False), ("dark", True)])
def test_a_phone_in_either_scheme(show, scheme, dark):
    page = show([*training(), finding(7, "fc1.weight")], width=360, color_scheme=scheme)
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    assert (np.median(pixels(page.locator(".verdict"))) < 128) == dark


def test_the_command_names_its_file_and_spoils_none(tensorvigil, tmp_path):
    trace = traces.write(tmp_path / "run.jsonl", [*training(), finding(7, "fc1.weight")])
    report = tmp_path / "new" / "run.html"
    assert tensorvigil("report", trace, "-o", report).stdout == f"Wrote {report}\n"
    page = report.read_text()
    assert tensorvigil("report", trace, "-o", "-").stdout == page

    assert "is a trace" in tensorvigil("report", trace, "-o", trace, status=2).stderr
    assert "absent" in tensorvigil("report", tmp_path / "absent", "-o", report, status=2).stderr
    assert report.read_text() == page
    assert list(report.parent.iterdir()) == [report]


def test_the_profiles_have_cards(show, profiled):
    page = show(profiled)
    expect(page.locator(".verdict h1")).to_contain_text("Memory leak in history")
    for name in ("Memory", "Kernel", "GPU", "Energy"):
        expect(page.locator(".analysis h3", has_text=f"{name} profile")).to_be_visible()
