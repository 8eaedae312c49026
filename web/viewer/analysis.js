// From the user's choices to weights. Each step is redone only when what it depends on has changed.
import { compile } from "../names.js";
import { clamp, countBelow, NONE, remembering } from "./arrays.js";
import { NANOSECONDS } from "./format.js";
import { findMeasure, UNUSED } from "./measure.js";
import { buildShape, PAINT_GROUP } from "./shape.js";
import { emptySums, includeCallees, tally } from "./tree.js";

/**
 * @typedef {import("./profile.js").Profile} Profile
 * @typedef {import("./measure.js").Measure} Measure
 * @typedef {import("./shape.js").Shape} Shape
 * @typedef {import("./tree.js").Sums} Sums
 * @typedef {{from: number, to: number}} Range both ends belong to it
 */

/**
 * Which samples count.
 * @typedef {object} Selection
 * @property {Measure} measure
 * @property {Range | null} range
 * @property {number[]} threads those chosen; none means all
 * @property {Uint8Array} keeps by thread
 */

/**
 * @typedef {object} Matches
 * @property {Uint8Array} labels
 * @property {Uint8Array} stacks by node: whether it or one of its callers matches
 */

/**
 * What every view is drawn from.
 * @typedef {object} Scene
 * @property {Profile} profile
 * @property {import("./state.js").State} state
 * @property {Shape} shape
 * @property {Selection} selection
 * @property {Range} range the selected one, or the whole recording
 * @property {string} unit
 * @property {Sums} sums by node of the shape
 * @property {Matches | null} matches
 * @property {number} matched the weight of the stacks that have a match
 */

/**
 * Adds the selected weights up by the number that `nodes` gives each entry of the profile's lists.
 * @param {Profile} profile
 * @param {Selection} selection
 * @param {Shape["nodes"]} nodes
 * @param {number} count of such numbers
 */
export function weigh({ totals, samples, calls, exact }, { measure, range, keeps }, nodes, count) {
  const sums = emptySums(count);
  const { self, selfCount } = sums;
  const { weights } = measure;
  const { time, thread, event, weight } = samples;
  const end = range ? countBelow(time.length, (i) => time[i] <= range.to) : time.length;
  for (let i = range ? countBelow(time.length, (i) => time[i] < range.from) : 0; i < end; i++) {
    if (weights[event[i]] === UNUSED || !keeps[thread[i]]) continue;
    self[nodes.samples[i]] += weights[event[i]] || weight[i];
    selfCount[nodes.samples[i]]++;
  }
  for (let i = 0; !range && i < totals.weight.length; i++) {
    if (weights[totals.event[i]] === UNUSED || !keeps[totals.thread[i]]) continue;
    self[nodes.totals[i]] += weights[totals.event[i]] * totals.count[i] || totals.weight[i];
    if (!exact) selfCount[nodes.totals[i]] += totals.count[i];
  }
  for (let i = 0; range && measure.traced && i < calls.start.length; i++) {
    const overlap = Math.min(calls.end[i], range.to) - Math.max(calls.start[i], range.from);
    if (overlap > 0 && keeps[calls.thread[i]]) self[nodes.calls[i]] += overlap;
  }
  return sums;
}

/**
 * In seconds, as --time takes it.
 * @param {Range} range
 */
export function writeRange({ from, to }) {
  return [from, to].map((time) => (time / 1e9).toFixed(9).replace(/\.?0+$/, "")).join(",");
}

/**
 * @param {Profile} profile
 * @param {string} text
 * @returns {Range | null}
 */
export function readRange(profile, text) {
  const [from, to] = text.split(",").map((seconds) => clamp(Math.round(Number(seconds) * 1e9), 0, profile.duration));
  return profile.hasTimes && from < to ? { from, to } : null;
}

/**
 * @param {Shape} shape
 * @param {string} pattern
 * @returns {Matches | null}
 */
function findMatches({ labels, tree }, pattern) {
  if (!pattern) return null;
  const regex = compile(pattern);
  const hits = Uint8Array.from(labels, (label) => Number(label.paint !== PAINT_GROUP && regex.test(label.whole)));
  const stacks = new Uint8Array(tree.item.length);
  for (let node = 1; node < stacks.length; node++) stacks[node] = stacks[tree.caller[node]] | hits[tree.item[node]];
  return { labels: hits, stacks };
}

/**
 * @param {Profile} profile
 * @returns {(state: import("./state.js").State) => Scene}
 */
export function sceneMaker(profile) {
  const shapeOf = remembering((/** @type {string} */ group, /** @type {boolean[]} */ ...switches) => {
    const [short, inlined, lines, collapse] = switches;
    return buildShape(profile, { group, short, inlined, lines, collapse });
  });
  const measureOf = remembering(
    (/** @type {string} */ clock, /** @type {string} */ event) =>
      /** @type {Measure} */ (findMeasure(profile, clock, event) ?? findMeasure(profile, "", "")),
  );
  const select = remembering((/** @type {Measure} */ measure, /** @type {string[]} */ ...[time, list]) => {
    const threads = [...new Set(list.match(/\d+/g)?.map(Number))].filter((thread) => thread < profile.threads.length);
    const keeps = new Uint8Array(profile.threads.length).fill(Number(!threads.length));
    for (const thread of threads) keeps[thread] = 1;
    return { measure, range: readRange(profile, time), threads, keeps };
  });
  const sumsOf = remembering((/** @type {Shape} */ shape, /** @type {Selection} */ selection) => {
    const sums = weigh(profile, selection, shape.nodes, shape.tree.item.length);
    includeCallees(shape.tree, sums);
    return sums;
  });
  const matchesOf = remembering(findMatches);
  const matchedOf = remembering((/** @type {Shape} */ { tree }, /** @type {Sums} */ sums, /** @type {Matches} */ found) =>
    tally(tree, sums, 1, (node) => (found.labels[tree.item[node]] ? 0 : NONE)),
  );
  const whole = { from: 0, to: profile.duration };
  return (state) => {
    const switches = [state.short, state.inlined, state.lines, state.collapse].map((value) => value === "on");
    const shape = shapeOf(state.group, ...switches);
    const selection = select(measureOf(state.clock, state.event), state.time, state.threads);
    const sums = sumsOf(shape, selection);
    const matches = matchesOf(shape, state.search);
    return {
      profile,
      state,
      shape,
      selection,
      range: selection.range ?? whole,
      unit: selection.range && selection.measure.traced ? NANOSECONDS : selection.measure.unit,
      sums,
      matches,
      matched: matches ? matchedOf(shape, sums, matches).total[0] : 0,
    };
  };
}
