// Numbers and names as people read them.

const grouped = new Intl.NumberFormat("en-US");
const whole = (value) => grouped.format(value); // a string of digits keeps them all
const counted = (count, noun) => `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;
const shortened = (text, most) => (text.length > most ? `${text.slice(0, most - 1)}…` : text);

/** A dash for what was not measured. A non-finite number comes as a string. */
function number(value, digits = 4) {
  if (value === null || value === undefined) {
    return "–";
  }
  if (!Number.isFinite(value) || value === 0) {
    return String(value);
  }
  if (Math.abs(value) >= 1e-3 && Math.abs(value) < 1e5) {
    return String(Number(value.toPrecision(digits)));
  }
  return value.toExponential(digits - 1).replace(/\.?0*e\+?/, "e");
}

function duration(nanoseconds) {
  const units = [[1e9, "s"], [1e6, "ms"], [1e3, "µs"]];
  const [size, unit] = units.find(([least]) => nanoseconds >= least) ?? [1, "ns"];
  return `${number(nanoseconds / size, 3)} ${unit}`;
}

const stepRange = (first, last) =>
  first === last ? `step ${whole(first)}` : `steps ${whole(first)} to ${whole(last)}`;

const titleOf = ({ kind }) => (kind === "non_finite" ? "Non-finite values" : prose(kind));

/** "Non-finite gradients" for "non_finite_gradients". */
function prose(identifier) {
  const words = identifier.replace("non_finite", "non-finite").replaceAll("_", " ")
    .replace(/\b(gpu|gb)\b/g, (word) => word.toUpperCase());
  return words.charAt(0).toUpperCase() + words.slice(1);
}

// A run is one start of the program, or one rank of it.
function runName({ ranks }, run) {
  return ranks[run] ? `rank ${ranks[run]}` : `start ${run + 1}`;
}
