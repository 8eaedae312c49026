// Numbers as the command line prints them: see src/base/text.c.

export const NANOSECONDS = "nanoseconds";
export const TIME_UNITS = ["ns", "µs", "ms", "s"];

/** @param {number} number */
export function withCommas(number) {
  return String(Math.round(number)).replace(/\B(?=(\d{3})+$)/g, ",");
}

/**
 * @param {number} count
 * @param {string} noun
 */
export function counted(count, noun) {
  return `${withCommas(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/** @param {number} nanoseconds */
export function asDuration(nanoseconds) {
  let unit = 0;
  while (nanoseconds >= 999.5 * 1000 ** unit && unit + 1 < TIME_UNITS.length) unit++;
  const size = 1000 ** unit;
  const decimals =
    unit === 0 || nanoseconds >= 100 * size - size / 20 ? 0 : nanoseconds >= 10 * size - size / 200 ? 1 : 2;
  const rounded = Math.round(nanoseconds / (size / 10 ** decimals));
  return `${decimals ? (rounded / 10 ** decimals).toFixed(decimals) : withCommas(rounded)} ${TIME_UNITS[unit]}`;
}

/**
 * A point in time, with the digits that tell it from another `step` away.
 * @param {number} time
 * @param {number} step
 * @param {number} [latest] of those that are to have the same unit
 */
export function asMoment(time, step, latest = time) {
  const unit = TIME_UNITS.findLastIndex((_, power) => power === 0 || latest >= 1000 ** power);
  const decimals = Math.max(0, 3 * unit - Math.floor(Math.log10(Math.max(step, 1))));
  return `${(time / 1000 ** unit).toFixed(decimals)} ${TIME_UNITS[unit]}`;
}

/**
 * @param {number} from
 * @param {number} to
 */
export function asStretch(from, to) {
  const step = (to - from) / 100;
  return `${asMoment(from, step, to)} to ${asMoment(to, step)}`;
}

/**
 * Only the whole is 100% and only nothing is 0%.
 * @param {number} part
 * @param {number} whole
 */
export function asPercentage(part, whole) {
  const share = whole ? (100 * part) / whole : 0;
  if (part === 0 || part >= whole) return `${share.toFixed(0)}%`;
  if (share < 0.05) return "<0.1%";
  // A tie goes to the even digit, as in printf. Only quarters are exact ties.
  return `${(share % 1 === 0.25 ? share - 0.01 : Math.min(share, 99.9)).toFixed(1)}%`;
}

/**
 * For a column whose heading or neighbours tell the unit.
 * @param {number} weight
 * @param {string} unit
 */
export function asAmount(weight, unit) {
  return unit === NANOSECONDS && weight ? asDuration(weight) : withCommas(weight);
}

/**
 * "1.25 s, 1,250 samples"
 * @param {number} weight
 * @param {number} count 0 where there are no samples to count
 * @param {string} unit
 */
export function asWeight(weight, count, unit) {
  if (unit === "samples") return counted(weight, "sample");
  const amount = unit === NANOSECONDS ? asDuration(weight) : `${withCommas(weight)} ${unit}`;
  return count ? `${amount}, ${counted(count, "sample")}` : amount;
}
