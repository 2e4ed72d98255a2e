// Unpacks what buckets.hpp and track.hpp wrote.

/** `read` takes a bucket's first step and its `size` numbers, which are at most four. */
function unpack(packed = [0], size, read) {
  const width = 2 ** packed[0];
  const cells = [];
  for (let at = 1, key = 0; at < packed.length; at += 1 + size) {
    key += packed[at];
    cells.push(read(key * width, packed[at + 1], packed[at + 2], packed[at + 3], packed[at + 4]));
  }
  return cells;
}

function unpackTrack(track) {
  const span = (start, first, last) => ({ first: start + first, last: start + last });
  const extremes = (start, low, lowAt, high, highAt) =>
    ({ low: Number(low), lowStep: start + lowAt, high: Number(high), highStep: start + highAt });
  return {
    values: unpack(track.values, 4, extremes),
    faults: unpack(track.faults, 2, span),
    expected: unpack(track.expected, 2, span),
  };
}

/** How many steps the widest bucket of a track spans. */
const bucketWidth = (track) => 2 ** Math.max(0, ...Object.values(track).map((part) => part[0]));

const unpackHistograms = (packed) =>
  unpack(packed, 4, (start, at, low, high, heights) =>
    ({ step: start + at, low: Number(low), high: Number(high), heights }));

/** The least and the greatest value of each bucket, as [step, value]. */
const bandOf = (values) => ({
  lows: values.map((cell) => [cell.lowStep, cell.low]),
  highs: values.map((cell) => [cell.highStep, cell.high]),
});
