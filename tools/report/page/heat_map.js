// Layers by steps, beside the layers' norms at one step.

/** A pixel for each cell. The style sheet stretches it, and never shrinks it. */
function paintCells(canvas, rows, heat) {
  Object.assign(canvas, { width: rows[0].length, height: rows.length });
  const image = new ImageData(canvas.width, canvas.height);
  rows.flat().forEach((cell, index) => {
    const painted = heat(cell);
    if (painted) {
      image.data.set(painted.colour, 4 * index);
      image.data[4 * index + 3] = 255;
    }
  });
  canvas.getContext("2d").putImageData(image, 0, 0);
}

function paintBars(canvas, cells, heat, rowHeight) {
  Object.assign(canvas, { width: canvas.clientWidth, height: cells.length * rowHeight });
  const pen = canvas.getContext("2d");
  const gap = Math.floor(rowHeight / 5);
  cells.map(heat).forEach((painted, row) => {
    if (painted) {
      pen.fillStyle = rgb(painted.colour);
      pen.fillRect(0, row * rowHeight + gap, 3 + painted.share * (canvas.width - 3),
        rowHeight - 2 * gap);
    }
  });
}

function describeCell(cell, side) {
  const { fault, expected } = cell;
  return [
    fault && `Not finite at ${stepRange(fault.first, fault.last)}`,
    expected && `Not finite, as expected, at ${stepRange(expected.first, expected.last)}`,
    cell[side] !== undefined && `Norm ${number(cell[side])} at step ${whole(cell[`${side}Step`])}`,
  ].filter(Boolean).map((text) => html("div", {}, text));
}

/** In words, for those who do not see the bars. */
function describeColumn(layers, cells, side) {
  const named = cells.map((cell, row) => ({ ...cell, name: shortened(layers[row].name, 60) }));
  const faulty = named.filter((cell) => cell.fault);
  const sized = named.filter((cell) => cell[side] !== undefined).sort((a, b) => a[side] - b[side]);
  const reading = (word, cell) => [`${word}: `, code(cell.name), ` ${number(cell[side])}. `];
  return [
    faulty.length > 0 && [`Not finite in ${counted(faulty.length, "layer")}, first `,
      code(faulty[0].name), ". "],
    sized.length > 0 && [reading("Largest", sized.at(-1)), reading("Smallest", sized[0])],
  ];
}

/** A button that moves the slider to its end in about eight seconds. */
function playButton(slider) {
  let timer = null;
  const stop = () => {
    clearInterval(timer);
    timer = null;
    button.textContent = "Play";
  };
  const moveTo = (value) => {
    slider.value = value;
    slider.dispatchEvent(new Event("input"));
    if (slider.value === slider.max) {
      stop();
    }
  };
  const start = () => {
    button.textContent = "Pause";
    timer = setInterval(() => moveTo(slider.valueAsNumber + 1), clamp(8000 / slider.max, 16, 400));
    if (slider.value === slider.max) {
      moveTo(0);
    }
  };
  const onclick = () => (timer ? stop() : start());
  const button = html("button", { class: "play", onclick }, "Play");
  slider.addEventListener("pointerdown", stop);
  return button;
}

function heatLegend(scale, tracks) {
  const background = `linear-gradient(to right, ${heatRamp.map(rgb).join(", ")})`;
  const key = (colour, label, occurs) =>
    tracks.some(occurs) && html("span", {}, swatch(rgb(colour)), label);
  return html("div", { class: "legend" },
    tracks.some(({ values }) => values.length > 0) && html("span", { class: "ramp" },
      html("i", { style: { background } }),
      [0, 0.25, 0.5, 0.75, 1].map((share) => html("span", {}, number(scale.normAt(share), 2)))),
    key(heatZero, "zero", ({ values }) => values.some((cell) => cell.low === 0)),
    key(heatFault, "not finite", ({ faults }) => faults.length > 0),
    key(heatExpected, "not finite, as expected", ({ expected }) => expected.length > 0));
}

function layerNames(layers, rowHeight) {
  const stride = Math.ceil(16 / rowHeight);
  const style = { height: `${stride * rowHeight}px`, lineHeight: `${stride * rowHeight}px` };
  const label = ({ name }) => html("div", { style, title: name }, html("bdi", {}, name));
  const named = layers.filter((_, row) => row % stride === 0 && row + stride <= layers.length);
  return html("div", { class: "names" }, named.map(label));
}

function stepAxis({ spans }, findings, width) {
  const left = (column) => `${((column + 0.5) / spans.length) * 100}%`;
  const room = Math.floor(width / (40 + 8 * whole(spans.at(-1)[1]).length));
  const stride = Math.ceil(spans.length / clamp(room, 1, 8));
  const label = ([first], column) => column % stride === 0 && column + stride / 2 <= spans.length &&
    html("span", { style: { left: `${(column / spans.length) * 100}%` } }, whole(first));
  const mark = ([first, last], column) => {
    const found = findings.find(({ step }) => first <= Number(step) && Number(step) <= last);
    return found && html("i", {
      class: found.severity,
      style: { left: left(column) },
      title: `${titleOf(found)} at step ${whole(found.step)}`,
    }, "▲");
  };
  return [spans.map(label), spans.map(mark)];
}

function heatMap(layers, { findings, first_cause }) {
  const tracks = layers.map((layer) => unpackTrack(layer.track));
  const finest = Math.max(...layers.map((layer) => bucketWidth(layer.track)));
  const scale = heatScale(tracks);
  const rowHeight = clamp(Math.floor(440 / layers.length), 1, 32);
  const heat = (cell) => heatOf(cell, side, scale);
  let side = "high";
  let [grid, overview] = [null, null];
  let step = Number(findings[first_cause]?.step ?? Infinity);

  const cells = html("canvas", { class: "cells", role: "img", "aria-label": "Gradient norms" });
  const strip = html("canvas", { role: "img", "aria-label": "The extreme of all layers" });
  const bars = html("canvas", { class: "bars", role: "img", "aria-label": "Norms at the step" });
  const cursor = html("div", { class: "column" });
  const axis = html("div", { class: "steps" });
  const slider = html("input", { type: "range", min: 0, "aria-label": "Step" });
  const position = html("output");
  const reading = note();
  const sides = choice("Of merged steps", ["Largest", "Smallest"], "Largest", (chosen) => {
    side = chosen === "Largest" ? "high" : "low";
    draw();
  });

  const showColumn = () => {
    const at = slider.valueAsNumber;
    const column = grid.rows.map((row) => row[at]);
    position.textContent = stepRange(...grid.spans[at]);
    slider.setAttribute("aria-valuetext", position.textContent);
    cursor.style.left = `${(at / grid.spans.length) * 100}%`;
    cursor.style.width = `${100 / grid.spans.length}%`;
    paintBars(bars, column, heat, rowHeight);
    fill(reading, describeColumn(layers, column, side));
  };
  const draw = () => {
    grid = heatGrid(tracks, finest, Math.max(2, Math.floor(cells.clientWidth / 2)));
    overview = overviewOf(grid, side);
    paintCells(cells, grid.rows, heat);
    paintCells(strip, [overview], heat);
    fill(axis, stepAxis(grid, findings, cells.clientWidth));
    sides.hidden = !grid.rows.some((row) => row.some((cell) => cell.low !== cell.high));
    slider.max = grid.spans.length - 1;
    position.style.minWidth = `${stepRange(...grid.spans.at(-1)).length}ch`; // a steady slider
    slider.value = Math.max(0, grid.spans.findLastIndex(([first]) => first <= step));
    showColumn();
  };
  const slide = () => {
    [step] = grid.spans[slider.valueAsNumber];
    showColumn();
  };
  const columnAt = (event) => clamp(
    Math.floor((event.offsetX / cells.clientWidth) * grid.spans.length), 0, grid.spans.length - 1);
  const rowAt = (event) => clamp(Math.floor(event.offsetY / rowHeight), 0, layers.length - 1);
  const readOn = (canvas, locate) => {
    const onpointermove = (event) => {
      if (grid) {
        const [row, column] = locate(event);
        showTip(event.clientX, event.clientY, html("b", {}, shortened(layers[row].name, 120)),
          describeCell(grid.rows[row][column], side));
      }
    };
    furnish(canvas, { onpointermove, onpointerleave: hideTip }, []);
  };
  const pick = (event) => {
    slider.value = columnAt(event);
    slide();
  };
  slider.addEventListener("input", slide);
  [cells, strip].forEach((canvas) => canvas.addEventListener("click", pick));
  readOn(cells, (event) => [rowAt(event), columnAt(event)]);
  readOn(strip, (event) => [overview[columnAt(event)].layer, columnAt(event)]);
  readOn(bars, (event) => [rowAt(event), slider.valueAsNumber]);
  onWidth(cells, draw);

  const card = html("div", { class: "card heat" },
    html("div", { class: "controls" }, playButton(slider), slider, position, sides),
    html("div", { class: "scroller", tabindex: 0, role: "group", "aria-label": "Heat map" },
      // One cell of a thin row is easy to miss, or scrolled out of sight.
      rowHeight < 8 && html("div", { class: "lanes overview" }, "any layer", strip),
      html("div", { class: "lanes", style: { height: `${layers.length * rowHeight}px` } },
        layerNames(layers, rowHeight), html("div", { class: "map" }, cells, cursor), bars),
      html("div", { class: "lanes axis" }, html("span", {}, "step"), axis,
        html("span", {}, "at the slider"))),
    heatLegend(scale, tracks),
    reading);
  const longest = Math.max(8, ...layers.map((layer) => layer.name.length));
  card.style.setProperty("--longest", `${7 * longest}px`);
  return card;
}

function showFlow(section, run) {
  const { layers } = run.timeline.gradients;
  if (!layers.some((layer) => layer.track.values || layer.track.faults)) {
    section.append(noGradientNorms(run));
    return;
  }
  furnish(section, {}, [
    note("The L2 norm of each layer's gradients. ", layers.some((layer) => layer.ordered)
      ? "The first layer is at the top."
      : "Layers are in the order of their gradients, which is often backwards: probe the " +
        "activations or the parameters to get the model's order."),
    heatMap(layers, run.verdict),
    !layers.some((layer) => layer.track.values) && noGradientNorms(run),
  ]);
}
