// A tensor's histograms, one behind the other, with the latest in front.

function ridge({ low, high, heights }, x, base, rise) {
  // However narrow the range is on a shared axis, it stays visible.
  const width = Math.max(2, x(high) - x(low)) / heights.length;
  const edges = heights.map((height, i) =>
    `V${(base - (height > 0 ? Math.max(1.5, (height / 99) * rise) : 0)).toFixed(1)}` +
    `H${(x(low) + (i + 1) * width).toFixed(1)}`);
  return `M${x(low).toFixed(1)},${base}${edges.join("")}V${base}z`;
}

function histogramChart(snapshots) {
  const frame = html("div", { class: "plot" });
  const shared = snapshots.flatMap(({ low, high }) => [low, high]);
  const reaches = snapshots.map(({ low, high }) => Math.max(-low, high));
  let axis = spansDecades(reaches) ? "Own range" : "Shared axis";

  const draw = () => {
    const width = frame.clientWidth;
    const left = Math.max(plot.left, 16 + 7 * whole(snapshots.at(-1).step).length);
    const right = width - 24;
    const bottom = plot.height - plot.bottom;
    const rise = Math.max(36, (bottom - 8) / snapshots.length);
    const gap = (bottom - 8 - rise) / Math.max(1, snapshots.length - 1);
    const common = linearScale(shared, clamp(Math.floor(width / 90), 2, 6));
    const across = (scale) => (value) => left + scale.place(value) * (right - left);
    const layer = (snapshot, i) => {
      const { step, low, high } = snapshot;
      const base = bottom - (snapshots.length - 1 - i) * gap;
      const x = across(axis === "Shared axis" ? common : linearScale([low, high], 2));
      const onpointermove = (event) => showTip(event.clientX, event.clientY,
        html("b", {}, `Step ${whole(step)}`), ` from ${number(low)} to ${number(high)}`);
      return svg("g", { class: "ridge", onpointermove, onpointerleave: hideTip },
        svg("line", { class: "rule", x1: left, x2: right, y1: base, y2: base }),
        (snapshots.length - 1 - i) % Math.ceil(18 / Math.max(gap, 1)) === 0 &&
          svg("text", { x: left - 8, y: base + 3, "text-anchor": "end" }, whole(step)),
        svg("path", { d: ridge(snapshot, x, base, rise) }));
    };
    const ticks = axis === "Shared axis"
      ? common.ticks.map(([value, label]) => [across(common)(value), label])
      : [[left, "min"], [right, "max"]];
    fill(frame, svg("svg",
      { width, height: plot.height, role: "img", "aria-label": "Histograms by step" },
      ticks.map(([x, label]) =>
        svg("text", { x, y: plot.height - 6, "text-anchor": "middle" }, label)),
      snapshots.map(layer)));
  };
  onWidth(frame, draw);

  const change = (chosen) => {
    axis = chosen;
    draw();
  };
  return html("figure", { class: "card histograms" },
    html("figcaption", {}, html("h3", {}, "Histograms"),
      choice("Axis", ["Shared axis", "Own range"], axis, change)),
    frame,
    html("div", { class: "legend" }, "By step. Of merged steps, the widest is kept."));
}
