// A scale has `place`, from a value to [0, 1], and `ticks`, a list of [value, label].

const clamp = (value, low, high) => Math.max(low, Math.min(high, value));

/** The least and greatest of the finite values, or [0, 1] if there are none. */
function extent(values) {
  let [low, high] = [Infinity, -Infinity];
  for (const value of values.filter(Number.isFinite)) {
    low = Math.min(low, value);
    high = Math.max(high, value);
  }
  return low <= high ? [low, high] : [0, 1];
}

/** At most about `count` round values, at least `finest` apart. */
function roundValues(low, high, count, finest = 0) {
  const rough = high / count - low / count;
  const decade = 10 ** Math.floor(Math.log10(rough));
  const gap = Math.max(finest, decade * [1, 2, 5, 10].find((n) => n * decade >= rough));
  const values = Array.from({ length: count + 1 }, (_, i) => (Math.ceil(low / gap) + i) * gap);
  const inside = values.filter((value) => value <= high);
  return inside.length > 0 ? [...new Set(inside)] : [low];
}

// Halved, since the difference of two doubles may overflow.
const shareOf = (value, low, high) =>
  low === high ? 0.5 : clamp((value / 2 - low / 2) / (high / 2 - low / 2), 0, 1) || 0;

function linearScale(values, count) {
  const [low, high] = extent(values);
  return {
    place: (value) => shareOf(value, low, high),
    ticks: roundValues(low, high, count).map((value) => [value, number(value, 7)]),
  };
}

/** Zero lies a decade below the least magnitude, and negative values are mirrored beyond it. */
function logScale(values, count) {
  const floor = Math.floor(Math.log10(extent(values.filter(Boolean).map(Math.abs))[0] || 1)) - 1;
  const warp = (value) => Math.sign(value) * Math.max(0, Math.log10(Math.abs(value)) - floor);
  const unwarp = (at) => Math.sign(at) * Number(`1e${Math.abs(at) + floor}`);
  const [low, high] = extent(values).map(warp);
  const decades = roundValues(low, high, count, 1).map(unwarp);
  return {
    place: (value) => shareOf(warp(value), low, high),
    ticks: high - low < 2 ? linearScale(values, count - 1).ticks
      : decades.map((value) => [value, number(value)]),
  };
}

/** Whether a linear scale would flatten most of the values. */
function spansDecades(values) {
  const sizes = new Float64Array(values.filter(Boolean)).map(Math.abs).sort();
  return sizes.at(-1) > 50 * sizes[Math.floor(sizes.length / 4)];
}
