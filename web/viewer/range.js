// A range of time as the address spells it, which is as --time does: see parse_time() in src/cli/values.c.

/**
 * @typedef {import("./profile.js").Profile} Profile
 * @typedef {{from: number, to: number}} Range both ends belong to it
 */

/** @type {Record<string, number>} */
const UNIT_NANOSECONDS = { ns: 1, us: 1e3, ms: 1e6, s: 1e9, m: 60e9, h: 3600e9, d: 86400e9 };
const TIME_WITH_UNIT = /^(?=\.?\d)(\d*)\.?(\d*)(ns|us|ms|s|m|h|d)?$/;
const SECOND = 10n ** 9n;

/**
 * The recording's own clock may have more digits than a number holds.
 * @param {Profile} profile
 */
function startOf({ startSeconds, startNanoseconds }) {
  return BigInt(startSeconds) * SECOND + BigInt(startNanoseconds);
}

/**
 * @param {Profile} profile
 * @param {Range} range
 */
export function writeRange(profile, { from, to }) {
  const times = [from, to].map((time) => startOf(profile) + BigInt(Math.round(time)));
  return times.map((time) => `${time / SECOND}.${String(time % SECOND).padStart(9, "0")}`).join(",");
}

/** @param {string} text */
export function readTime(text) {
  const [, digits, decimals, unit = "s"] = TIME_WITH_UNIT.exec(text) ?? [];
  if (digits === undefined) return null;
  return (BigInt(digits + decimals) * BigInt(UNIT_NANOSECONDS[unit])) / 10n ** BigInt(decimals.length);
}

/**
 * Either end may be left out. The times count from the recording's start if both lie before that.
 * @param {Profile} profile
 * @param {string} text
 * @returns {Range | null} null if the text is no range
 */
export function readRange(profile, text) {
  const { whole, hasTimes } = profile;
  const ends = text.split(",");
  if (!hasTimes || ends.length !== 2) return null;
  const first = readTime(ends[0] || "0");
  const last = ends[1] ? readTime(ends[1]) : first;
  if (first === null || last === null || first > last) return null;
  const start = last < startOf(profile) ? 0n : startOf(profile);
  const from = Math.max(0, Number(first - start));
  const to = ends[1] ? Number(last - start) : Math.max(from, whole.to);
  // One that misses the recording stays as it is, and holds nothing.
  if (from > whole.to || to < whole.from) return { from, to };
  return { from: Math.max(from, whole.from), to: Math.min(to, whole.to) };
}
