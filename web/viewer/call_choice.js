// Choosing calls by their duration, and finding what lies inside them. This follows --slower-than and --calls-of: see
// src/analysis/slow_calls.c.
import { countBelow, NONE, remembering } from "./arrays.js";
import { readTime } from "./range.js";

/**
 * @typedef {import("./profile.js").Profile} Profile
 * @typedef {{name: string, calls: number[], durations: Float64Array, total: number}} TimedFunction its whole calls in
 *   the order of time, and their durations in ascending order
 * @typedef {{start: number[], end: number[]}} Windows ascending and disjoint
 */

/**
 * @typedef {object} ChosenCalls
 * @property {TimedFunction} timed
 * @property {number} above in nanoseconds; a chosen call is slower than this
 * @property {number} upTo and no slower than this
 * @property {number} count
 * @property {Map<unknown, Windows>} windows by task
 * @property {Uint8Array} samples whether each lies inside
 * @property {Uint8Array} stretches likewise, of a hardware trace
 */

/** See timing_cell() in src/render/viewer/tables.c. */
const [PART_OF_CALL, CALL_OF_GOROUTINE] = [0, 2];

/** Those that are called more than once come first, and then those with the most time. */
export const timedFunctions = remembering((/** @type {Profile} */ { spans, stacks, frames, names }) => {
  /** @type {Map<number, number[]>} */
  const byName = new Map();
  spans.timing.forEach((timing, i) => {
    if (timing === PART_OF_CALL) return;
    const name = frames.name[stacks.item[spans.stack[i]]];
    if (!byName.get(name)?.push(i)) byName.set(name, [i]);
  });
  return Array.from(byName, ([name, calls]) => {
    const durations = Float64Array.from(calls, (i) => spans.end[i] - spans.start[i]).sort();
    return { name: names[name].whole, calls, durations, total: durations.reduce((sum, time) => sum + time, 0) };
  }).sort((a, b) => Number(b.calls.length > 1) - Number(a.calls.length > 1) || b.total - a.total);
});

/**
 * @param {Profile} profile
 * @param {string} name "" for the first
 * @returns {TimedFunction | undefined}
 */
export function findTimedFunction(profile, name) {
  return timedFunctions(profile).find((timed) => !name || timed.name === name);
}

/**
 * The duration that this many percent of the calls do not exceed.
 * @param {TimedFunction} timed
 * @param {number} percent
 */
export function percentileOf({ durations }, percent) {
  const above = Math.floor((durations.length * Math.round(1e6 - percent * 1e4)) / 1e6);
  return durations[Math.max(0, durations.length - above - 1)];
}

/** @type {(timed: TimedFunction, above: number, upTo: number) => number} */
export function countCalls({ durations }, above, upTo) {
  const within = (/** @type {number} */ limit) => countBelow(durations.length, (i) => durations[i] <= limit);
  return within(upTo) - within(above);
}

/** @type {(timed: TimedFunction, text: string, otherwise: number) => number} NaN if it is no time or percentile */
function readLimit(timed, text, otherwise) {
  if (!text) return otherwise;
  return /^p\d\d?(\.\d+)?$/.test(text) ? percentileOf(timed, Number(text.slice(1))) : Number(readTime(text) ?? NaN);
}

/**
 * @param {Profile} profile
 * @param {number[]} calls
 */
function mergeWindows({ spans, taskOf }, calls) {
  /** @type {ChosenCalls["windows"]} */
  const windows = new Map();
  let sharesThreads = false;
  for (const i of calls) {
    const task = taskOf[spans.thread[i]];
    const own = windows.get(task) ?? { start: [], end: [] };
    windows.set(task, own);
    const last = own.end.length - 1;
    const overlaps = spans.start[i] < own.end[last];
    sharesThreads ||= spans.timing[i] === CALL_OF_GOROUTINE || (overlaps && spans.end[i] > own.end[last]);
    if (overlaps) own.end[last] = Math.max(own.end[last], spans.end[i]);
    else [own.start[last + 1], own.end[last + 1]] = [spans.start[i], spans.end[i]];
  }
  return { windows, sharesThreads };
}

/**
 * By stack, whether it has the function.
 * @param {Profile} profile
 * @param {string} name
 */
function markStacksWith({ stacks, frames, names }, name) {
  const marks = new Uint8Array(stacks.item.length);
  for (let node = 1; node < marks.length; node++)
    marks[node] = marks[stacks.caller[node]] || Number(names[frames.name[stacks.item[node]]].whole === name);
  return marks;
}

/**
 * @param {Profile} profile
 * @param {string} name of the function; "" for the first
 * @param {string} limits as the address spells them: "ABOVE,UP_TO", each a time, a percentile or nothing
 * @returns {ChosenCalls | null} null if they are no choice
 */
export function chooseCalls(profile, name, limits) {
  const timed = limits ? findTimedFunction(profile, name) : undefined;
  if (!timed) return null;
  const { spans, samples, calls, taskOf } = profile;
  const [low, high] = limits.split(",");
  const [above, upTo] = [readLimit(timed, low, -1), readLimit(timed, high, Infinity)];
  if (!(above <= upTo)) return null;
  const isChosen = (/** @type {number} */ duration) => duration > above && duration <= upTo;
  const chosen = timed.calls.filter((i) => isChosen(spans.end[i] - spans.start[i]));
  const { windows, sharesThreads } = mergeWindows(profile, chosen);
  // While a goroutine or a fiber waits, its thread runs others.
  const ownStacks = sharesThreads ? markStacksWith(profile, timed.name) : null;
  /** @type {(list: {thread: Int32Array, stack: Int32Array}, times: Float64Array) => Uint8Array} */
  const markInside = ({ thread, stack }, times) =>
    new Uint8Array(times.length).map((_, i) => {
      const own = windows.get(taskOf[thread[i]]);
      if (!own || ownStacks?.[stack[i]] === 0) return 0;
      return Number(own.start[countBelow(own.end.length, (at) => own.end[at] <= times[i])] <= times[i]);
    });
  const inside = { samples: markInside(samples, samples.time), stretches: markInside(calls, calls.start) };
  return { timed, above, upTo, count: chosen.length, windows, ...inside };
}

/**
 * @param {import("./weights.js").Places} places
 * @param {ChosenCalls} chosen
 * @returns {import("./weights.js").Places} totals have no times, so none of them is left
 */
export function placesInside(places, { samples, stretches }) {
  return {
    totals: places.totals.map(() => NONE),
    samples: places.samples.map((place, i) => (samples[i] ? place : NONE)),
    calls: places.calls.map((place, i) => (stretches[i] ? place : NONE)),
  };
}
