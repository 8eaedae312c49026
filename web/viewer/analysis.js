// From the user's choices to weights. Each step is redone only when what it depends on has changed.
import { compile } from "../names.js";
import { clamp, countBelow, remembering } from "./arrays.js";
import { NANOSECONDS } from "./format.js";
import { findMeasure, UNUSED } from "./measure.js";
import { buildShape, PAINT_GROUP } from "./shape.js";
import { Sums } from "./tree.js";
import { weigh } from "./weights.js";

/**
 * @typedef {import("./profile.js").Profile} Profile
 * @typedef {import("./measure.js").Measure} Measure
 * @typedef {import("./shape.js").Shape} Shape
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
 * @property {number[]} outermost the nodes that match and whose callers do not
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
 * @property {number} count of samples; 0 for a hardware trace
 * @property {() => Sums} counts the same by node, which only a tooltip asks for
 * @property {Matches | null} matches
 * @property {import("./tree.js").Weights | null} matched of the stacks that have a match
 */

/**
 * As --time takes it: in seconds on the recording's own clock, which may have more digits than a number holds.
 * @param {Profile} profile
 * @param {Range} range
 */
export function writeRange({ startSeconds, startNanoseconds }, { from, to }) {
  const write = (/** @type {number} */ time) => {
    const nanoseconds = startNanoseconds + Math.round(time);
    return `${startSeconds + Math.floor(nanoseconds / 1e9)}.${String(nanoseconds % 1e9).padStart(9, "0")}`;
  };
  return `${write(from)},${write(to)}`;
}

/**
 * Also as --time does, it counts from the recording's start if it would end before that.
 * @param {Profile} profile
 * @param {string} text
 * @returns {Range | null}
 */
export function readRange({ startSeconds, startNanoseconds, whole, hasTimes }, text) {
  /** @type {(seconds: number, nanoseconds: number) => number[]} */
  const since = (seconds, nanoseconds) =>
    text.split(",").map((time) => {
      const [digits, decimals = ""] = time.split(".");
      return (Number(digits) - seconds) * 1e9 + Math.round(Number(`0.${decimals}`) * 1e9) - nanoseconds;
    });
  const own = since(startSeconds, startNanoseconds);
  const [from, to] = (own[1] < 0 ? since(0, 0) : own).map((time) => clamp(time, whole.from, whole.to));
  return hasTimes && from < to ? { from, to } : null;
}

/**
 * @param {Shape} shape
 * @param {string} pattern
 * @returns {Matches | null}
 */
function findMatches({ labels, tree }, pattern) {
  if (!pattern) return null;
  const regex = compile(pattern);
  const hits = new Uint8Array(labels.map((label) => Number(label.paint !== PAINT_GROUP && regex.test(label.whole))));
  const stacks = new Uint8Array(tree.item.length);
  const outermost = [];
  const { item, end } = tree;
  for (let node = 1; node < stacks.length; node++) {
    if (!hits[item[node]]) continue;
    outermost.push(node);
    stacks.fill(1, node, end[node]);
    node = end[node] - 1;
  }
  return { labels: hits, stacks, outermost };
}

/**
 * @param {Sums} sums
 * @param {Matches} matches
 * @returns {import("./tree.js").Weights}
 */
function sumMatches(sums, { stacks, outermost }) {
  const running = new Float64Array(outermost.length + 1);
  outermost.forEach((node, i) => (running[i + 1] = running[i] + sums.total(node)));
  const before = (/** @type {number} */ node) => running[countBelow(outermost.length, (i) => outermost[i] < node)];
  return {
    self: (node) => (stacks[node] ? sums.self(node) : 0),
    total: (node) => (stacks[node] ? sums.total(node) : before(sums.end[node]) - before(node)),
  };
}

/**
 * @param {Profile} profile
 * @param {Shape} shape
 * @param {Selection} selection
 */
function sumNodes(profile, { tree, nodes }, selection) {
  const { weights, count } = weigh(profile, selection, nodes, tree.item.length);
  const countNodes = () => {
    const measure = {
      ...selection.measure,
      weights: selection.measure.weights.map((fixed) => (fixed === UNUSED ? fixed : 1)),
    };
    const none = new Float64Array(tree.item.length + 1);
    return new Sums(tree, count ? weigh(profile, { ...selection, measure }, nodes, tree.item.length).weights : none);
  };
  return { sums: new Sums(tree, weights), count, counts: remembering(countNodes) };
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
  const sumsOf = remembering(sumNodes);
  const matchesOf = remembering(findMatches);
  return (state) => {
    const switches = [state.short, state.inlined, state.lines, state.collapse].map((value) => value === "on");
    const shape = shapeOf(state.group, ...switches);
    const selection = select(measureOf(state.clock, state.event), state.time, state.threads);
    const weights = sumsOf(profile, shape, selection);
    const matches = matchesOf(shape, state.search);
    return {
      profile,
      state,
      shape,
      selection,
      range: selection.range ?? profile.whole,
      unit: selection.range && selection.measure.traced ? NANOSECONDS : selection.measure.unit,
      ...weights,
      matches,
      matched: matches && sumMatches(weights.sums, matches),
    };
  };
}
