// Lines over steps, with findings and non-finite steps marked.

const plot = { left: 58, right: 12, top: 18, bottom: 24, inset: 6, height: 210 };
const lineColour = (index) => `var(--line-${index % 6})`;
const swatch = (colour) => html("i", { class: "swatch", style: { background: colour } });

/** The steps that the charts show. They zoom together. */
const zoom = {
  all: [0, 0],
  chosen: null,
  get steps() {
    return this.chosen ?? this.all;
  },
  choose(steps) {
    this.chosen = steps;
    document.querySelectorAll(".chart").forEach((node) => node.dispatchEvent(new Event("zoom")));
  },
};

function axes(width, x, y, ticks) {
  const [first, last] = zoom.steps;
  const room = Math.floor((width - plot.left) / (26 + 8 * whole(last).length));
  const rule = ([value, label]) => [
    svg("line", { class: "rule", x1: plot.left, x2: width, y1: y(value), y2: y(value) }),
    svg("text", { x: plot.left - 6, y: y(value) + 4, "text-anchor": "end" }, label),
  ];
  const stepLabel = (step) => {
    const anchor = x(step) + 4 * whole(step).length > width ? "end" : "middle";
    return svg("text", { x: x(step), y: plot.height - 6, "text-anchor": anchor }, whole(step));
  };
  return [ticks.map(rule), roundValues(first, last, clamp(room, 1, 8), 1).map(stepLabel)];
}

/** One path for all the spans, none of them thinner than two pixels. */
function spanMarks(kind, spans, x) {
  const box = ({ first, last }) =>
    `M${x(first) - 1},${plot.top}H${x(last) + 1}V${plot.height - plot.bottom}H${x(first) - 1}z`;
  return spans.length > 0 && svg("path", { class: kind, d: spans.map(box).join("") });
}

function findingMarks(findings, x) {
  const byPixel = new Map(); // the gravest is drawn last, or alone
  for (const found of findings.toSorted((a, b) => gravity(a) - gravity(b))) {
    byPixel.set(Math.round(x(Number(found.step))), found);
  }
  return [...byPixel].map(([at, found]) =>
    svg("g", { class: `mark ${found.severity}` },
      svg("line", { x1: at, x2: at, y1: 10, y2: plot.height - plot.bottom }),
      svg("path", { d: `M${at - 5},2h10l-5,9z` })));
}

const pointsOf = ({ lows, highs }) => [...highs, ...lows];

/** The outline of a band, which is a plain line where no steps were merged. */
/** Index ranges between the long gaps, as a rotation leaves: no line may pass through those. */
function stretches(points) {
  const gaps = points.slice(1).map(([step], i) => step - points[i][0]);
  const usual = gaps.toSorted((a, b) => a - b)[gaps.length >> 1];
  const longest = Math.max(10 * usual, gaps.reduce((a, b) => a + b, 0) / 20);
  const starts = [0, ...gaps.flatMap((gap, i) => (gap > longest ? [i + 1] : []))];
  return starts.map((start, i) => [start, starts[i + 1] ?? points.length]);
}

function lineMarks({ lows, highs, colour }, x, y) {
  const place = ([step, value]) => `${x(step).toFixed(1)},${y(value).toFixed(1)}`;
  const places = [...highs, ...lows.toReversed()].map(place);
  const outline = (range) =>
    `M${[...highs.slice(...range), ...lows.slice(...range).toReversed()].map(place).join("L")}z`;
  const style = { color: colour };
  return places.length > 0 && [
    svg("path", { class: "line", style, d: stretches(highs).map(outline).join("") }),
    highs.length <= 24 && svg("path", { class: "dots", style, d: `M${places.join("h0M")}h0` }),
  ];
}

/** What lies within `reach` steps. Of a line's points, the one nearest to the pointer is read. */
function readOut(shown, step, reach, distance) {
  const near = (first, last) => first - reach <= step && step <= last + reach;
  const reading = (line) => {
    const points = pointsOf(line);
    const best = points.length > 0 && points.reduce((a, b) => (distance(b) < distance(a) ? b : a));
    return best && html("div", {}, swatch(line.colour), `${shortened(line.label, 60)} `,
      html("b", {}, number(best[1], 7)), ` at step ${whole(best[0])}`);
  };
  const spans = (list, text) => {
    const span = list.find(({ first, last }) => near(first, last));
    return span && html("div", {}, `${text} at ${stepRange(span.first, span.last)}`);
  };
  return [
    shown.lines.slice(0, 8).map(reading),
    spans(shown.faults, "Not finite"),
    spans(shown.expected, "Not finite, as expected,"),
    shown.findings.filter((found) => near(Number(found.step), Number(found.step))).slice(0, 3)
      .map((found) => html("div", { class: `flag ${found.severity}` },
        `${titleOf(found)} in ${shortened(found.site, 60)} at step ${whole(found.step)}`)),
  ];
}

function inView({ lines, faults, expected, findings }) {
  const [first, last] = zoom.steps;
  const inside = (step) => first <= step && step <= last;
  const kept = (points) => points.filter(([step]) => inside(step));
  const overlaps = (span) => span.first <= last && first <= span.last;
  return {
    lines: lines.map((line) => ({ ...line, lows: kept(line.lows), highs: kept(line.highs) })),
    faults: faults.filter(overlaps),
    expected: expected.filter(overlaps),
    findings: findings.filter((found) => inside(Number(found.step))),
  };
}

/** Lets the pointer and the arrow keys read the picture, and a drag zoom it. */
function explore(picture, shown, x, y, stepAt) {
  const cursor = svg("rect", { class: "cursor", y: plot.top });
  cursor.setAttribute("height", plot.height - plot.top - plot.bottom);
  let anchor = null;
  const point = (across, down) => {
    // Height counts only among points a few pixels apart, so a spike is easy to hit.
    const distance = ([step, value]) => 100 * Math.max(0, Math.abs(x(step) - across) - 4) +
      Math.abs(x(step) - across) + (down === undefined ? 0 : Math.abs(y(value) - down));
    const { left, top } = picture.getBoundingClientRect();
    const reach = (stepAt(across + 6) - stepAt(across - 6)) / 2;
    cursor.setAttribute("x", Math.min(across, anchor ?? across));
    cursor.setAttribute("width", Math.abs(across - (anchor ?? across)) + 1);
    showTip(left + across, top + (down ?? plot.top),
      readOut(shown, stepAt(across), reach, distance));
    tip.hidden = !tip.hasChildNodes();
  };
  const leave = () => {
    anchor = null;
    cursor.setAttribute("width", 0);
    hideTip();
  };
  const stops = [...new Set(shown.lines.flatMap(pointsOf).map(([step]) => step))];
  stops.sort((a, b) => a - b);
  let stop = -1;
  furnish(picture, {
    onpointermove: (event) => point(event.offsetX, event.offsetY),
    onpointerdown: (event) => {
      anchor = event.offsetX;
      picture.setPointerCapture(event.pointerId);
      point(event.offsetX, event.offsetY);
    },
    onpointerup: (event) => {
      const ends = [anchor ?? event.offsetX, event.offsetX];
      anchor = null;
      if (Math.abs(ends[0] - ends[1]) > 8) {
        leave();
        const [first, last] = extent(ends.map(stepAt));
        zoom.choose([Math.floor(first), Math.ceil(last)]);
      }
    },
    onpointerleave: leave,
    onblur: leave,
    onkeydown: (event) => {
      const stride = event.shiftKey ? Math.ceil(stops.length / 20) : 1;
      const move = { ArrowLeft: -stride, ArrowRight: stride, Home: -Infinity, End: Infinity };
      if (event.key in move && stops.length > 0) {
        event.preventDefault();
        stop = clamp(stop + move[event.key], 0, stops.length - 1);
        point(x(stops[stop]));
      }
    },
  }, [cursor]);
}

/** `content` has `lines`, each a band with a label; `faults` and `expected`; and `findings`. */
function chart(title, content) {
  content.lines.forEach((line, index) => Object.assign(line, { colour: lineColour(index) }));
  const valuesOf = ({ lines }) => lines.flatMap(pointsOf).map(([, value]) => value);
  let scaling = spansDecades(valuesOf(content)) ? "Log" : "Linear";
  const frame = html("div", { class: "plot" });
  const reset = html("button", { onclick: () => zoom.choose(null), hidden: "" }, "Reset zoom");

  const draw = () => {
    const width = frame.clientWidth;
    const shown = inView(content);
    const values = valuesOf(shown);
    const scale = (scaling === "Log" ? logScale : linearScale)(values, 5);
    const [first, last] = zoom.steps;
    const [left, right] = [plot.left + plot.inset, width - plot.right];
    const [top, bottom] = [plot.top + plot.inset, plot.height - plot.bottom - plot.inset];
    const x = (step) => left + shareOf(step, first, last) * (right - left);
    const y = (value) => bottom - scale.place(value) * (bottom - top);
    const stepAt = (across) => first + shareOf(across, left, right) * (last - first);
    const label = `${title}, ${stepRange(first, last)}. The arrow keys read its values.`;
    const picture = svg("svg",
      { width, height: plot.height, tabindex: 0, role: "img", "aria-label": label },
      axes(width, x, y, values.length > 0 ? scale.ticks : []),
      spanMarks("expected", shown.expected, x),
      spanMarks("faults", shown.faults, x),
      findingMarks(shown.findings, x),
      shown.lines.map((line) => lineMarks(line, x, y)));
    explore(picture, shown, x, y, stepAt);
    fill(frame, picture);
    reset.hidden = !zoom.chosen;
  };
  onWidth(frame, draw);

  const key = (colour, label) => html("span", {}, swatch(colour), shortened(label, 40));
  const rescale = (chosen) => {
    scaling = chosen;
    draw();
  };
  return html("figure", { class: "card chart", onzoom: draw },
    html("figcaption", {}, html("h3", { title }, title), reset,
      valuesOf(content).length > 0 && choice("Scale", ["Linear", "Log"], scaling, rescale)),
    frame,
    html("div", { class: "legend" },
      content.lines.slice(0, 12).map((line) => key(line.colour, line.label)),
      content.faults.length > 0 && key("var(--fault)", "not finite"),
      content.expected.length > 0 && key("var(--expected)", "not finite, as expected"),
      content.findings.length > 0 && html("span", {}, "▼ finding")));
}
