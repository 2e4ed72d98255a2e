// The cells of the heat map, and their colours.

/** A column for each `width` steps in which there was a gradient; the gaps of sampling close up. */
function heatColumns(tracks, width, most) {
  const steps = new Set();
  for (const { values, faults, expected } of tracks) {
    values.forEach((cell) => steps.add(cell.lowStep).add(cell.highStep));
    [...faults, ...expected].forEach((span) => steps.add(span.first).add(span.last));
  }
  const ordered = Float64Array.from(steps).sort();
  for (; ; width *= 2) {
    const keys = [...new Set(ordered.map((step) => Math.floor(step / width)))];
    if (keys.length <= most) {
      return { width, keys };
    }
  }
}

const emptyCell = () => ({
  low: undefined, lowStep: 0, high: undefined, highStep: 0, fault: null, expected: null,
});

/** For each layer and column, the extremes of the norm and any non-finite steps. */
function heatGrid(tracks, finest, most) {
  const { width, keys } = heatColumns(tracks, finest, most);
  const columnOf = new Map(keys.map((key, column) => [key, column]));
  const rows = tracks.map(({ values, faults, expected }) => {
    const row = keys.map(emptyCell);
    const at = (step) => row[columnOf.get(Math.floor(step / width))];
    for (const { low, lowStep, high, highStep } of values) {
      const cell = at(lowStep);
      if (!(cell.low <= low)) {
        cell.low = low;
        cell.lowStep = lowStep;
      }
      if (!(cell.high >= high)) {
        cell.high = high;
        cell.highStep = highStep;
      }
    }
    faults.forEach((span) => (at(span.first).fault ??= span));
    expected.forEach((span) => (at(span.first).expected ??= span));
    return row;
  });
  const [first, last] = zoom.all;
  const spans = keys.map((key) =>
    [Math.max(first, key * width), Math.min(last, key * width + width - 1)]);
  return { rows, spans };
}

/** A row that has, in each column, the most extreme cell of any layer. */
function overviewOf({ rows, spans }, side) {
  const sign = side === "high" ? 1 : -1;
  const weight = (cell) => (cell.fault ? Infinity : sign * (cell[side] ?? -sign * Infinity));
  const extreme = (column) =>
    rows.reduce((a, b) => (weight(b[column]) > weight(a[column]) ? b : a));
  return spans.map((_, column) => {
    const row = extreme(column);
    return { ...row[column], layer: rows.indexOf(row) };
  });
}

const heatRamp = [[38, 30, 92], [52, 88, 150], [30, 148, 146], [104, 200, 98], [252, 232, 56]];
const heatFault = [255, 45, 85];
const heatExpected = [190, 150, 160];
const heatZero = [8, 8, 12];
const rgb = (colour) => `rgb(${colour.join(" ")})`;

const heatPalette = Array.from({ length: 256 }, (_, level) => {
  const at = (level / 255) * (heatRamp.length - 1);
  const below = Math.min(Math.floor(at), heatRamp.length - 2);
  const [from, to] = [heatRamp[below], heatRamp[below + 1]];
  return from.map((part, i) => Math.round(part + (to[i] - part) * (at - below)));
});

/** Logarithmic, with long tails squeezed, so that one explosion leaves the rest readable. */
function heatScale(tracks) {
  const norms = [];
  const keep = (norm) => norm > 0 && norm < Infinity && norms.push(Math.log10(norm));
  for (const { values } of tracks) {
    for (const { low, high } of values) {
      keep(low);
      keep(high);
    }
  }
  const logs = new Float64Array(norms).sort();
  const knots = [0, 0.02, 0.98, 1].map((share) => logs[Math.round(share * (logs.length - 1))] ?? 0);
  const tail = Math.max(1, knots[2] - knots[1]) / 3;
  const below = Math.min(tail, knots[1] - knots[0]);
  const core = knots[2] - knots[1];
  const lengths = [0, below, below + core, below + core + Math.min(tail, knots[3] - knots[2])];
  const shares = lengths.map((length) => shareOf(length, 0, lengths[3]));
  const convert = (at, from, to) => {
    const piece = (at > from[1]) + (at > from[2]);
    return to[piece] + shareOf(at, from[piece], from[piece + 1]) * (to[piece + 1] - to[piece]);
  };
  return {
    place: (norm) => convert(Math.log10(norm), knots, shares),
    normAt: (share) => 10 ** convert(share, shares, knots),
  };
}

/** A cell's colour and its bar's length, or nothing if it is empty. `side` is "low" or "high". */
function heatOf(cell, side, scale) {
  if (cell.fault) {
    return { colour: heatFault, share: 1 };
  }
  if (cell[side] === undefined) {
    return cell.expected && { colour: heatExpected, share: 1 };
  }
  if (cell[side] === 0) {
    return { colour: heatZero, share: 0 };
  }
  const share = scale.place(cell[side]);
  return { colour: heatPalette[Math.round(255 * share)], share };
}
