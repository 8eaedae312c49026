// From the user's choices to weights. Each step is redone only when what it depends on has changed.
import { findNames } from "../search.js";
import { countBelow, remembering } from "./arrays.js";
import { chooseCalls } from "./call_choice.js";
import { Comparison } from "./comparison.js";
import { NANOSECONDS } from "./format.js";
import { findMeasure, UNUSED } from "./measure.js";
import { readRange } from "./range.js";
import { buildShape } from "./shape.js";
import { listItems } from "./state.js";
import { findOutermost, markSubtrees, Sums } from "./tree.js";
import { weigh } from "./weights.js";

/**
 * @typedef {import("./profile.js").Profile} Profile
 * @typedef {import("./measure.js").Measure} Measure
 * @typedef {import("./range.js").Range} Range
 * @typedef {import("./shape.js").Shape} Shape
 * @typedef {import("./state.js").State} State
 */

/**
 * Which samples count.
 * @typedef {object} Selection
 * @property {Measure} measure
 * @property {Range | null} range
 * @property {import("./call_choice.js").ChosenCalls | null} calls only what lies inside these counts
 * @property {number[]} threads those chosen, each under all of its names; none means all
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
 * @property {State} state
 * @property {Shape} shape
 * @property {Selection} selection
 * @property {Range} range the selected one, or the whole recording
 * @property {string} unit
 * @property {Sums} sums by node of the shape; in a comparison, widths
 * @property {number} count of samples; 0 for a hardware trace
 * @property {() => Sums} counts the same by node, which only a tooltip asks for
 * @property {Comparison | null} comparison
 * @property {Matches | null} matches
 * @property {import("./tree.js").Weights | null} matched of the stacks that have a match
 */

/** The fields of the state that the shape depends on. */
const SHAPING = /** @type {const} */ (["group", "short", "inlined", "lines", "collapse", "focus", "hide", "modules"]);

/**
 * @param {Shape} shape
 * @param {string} query
 * @returns {Matches | null}
 */
function findMatches({ labels, tree }, query) {
  if (!query) return null;
  const spellings = labels.map((label) => label.spellings);
  const hits = new Uint8Array(findNames(query, spellings).map(Number));
  const outermost = findOutermost(tree, hits);
  return { labels: hits, stacks: markSubtrees(tree, outermost), outermost };
}

/**
 * @param {Sums} sums
 * @param {Matches} matches
 * @returns {import("./tree.js").Weights}
 */
export function sumMatches(sums, { stacks, outermost }) {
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
 * @param {boolean} isAsWritten whether the shape is that with which the page opens
 */
function sumNodes(profile, shape, selection, isAsWritten) {
  const { tree, nodes } = shape;
  const { measure } = selection;
  /** @param {(fixed: number, event: number) => number} weightOf what replaces each of the measure's weights */
  const sumWith = (weightOf) => {
    const other = { ...selection, measure: { ...measure, weights: measure.weights.map(weightOf) } };
    return new Sums(tree, weigh(profile, other, nodes, tree.item.length).weights);
  };
  const { weights, count } = weigh(profile, selection, nodes, tree.item.length);
  const counts = remembering(() =>
    count ? sumWith((fixed) => (fixed === UNUSED ? fixed : 1)) : new Sums(tree, new Float64Array(weights.length)),
  );
  if (!profile.comparison) return { sums: new Sums(tree, weights), count, counts, comparison: null };
  const sides = [0, 1].map((side) => sumWith((fixed, event) => (event === side ? fixed : UNUSED)));
  const tested = isAsWritten && !selection.threads.length ? shape : null;
  const comparison = new Comparison(profile.comparison, sides, measure.unit, tested);
  return { sums: comparison.widths(tree), count, counts, comparison };
}

/**
 * @param {Profile} profile
 * @param {State} defaults
 * @returns {(state: State) => Scene}
 */
export function sceneMaker(profile, defaults) {
  const shapeOf = remembering((/** @type {string[]} */ ...values) => {
    const [group, short, inlined, lines, collapse, focus, hide, modules] = values;
    return buildShape(profile, {
      group,
      short: short === "on",
      inlined: inlined === "on",
      lines: lines === "on",
      collapse: collapse === "on",
      focus,
      hidden: listItems(hide),
      modules: listItems(modules),
    });
  });
  const measureOf = remembering(
    (/** @type {string} */ clock, /** @type {string} */ event) =>
      /** @type {Measure} */ (findMeasure(profile, clock, event) ?? findMeasure(profile, "", "")),
  );
  const callsOf = remembering(chooseCalls);
  /** @type {(measure: Measure, calls: Selection["calls"], time: string, list: string) => Selection} */
  const makeSelection = (measure, calls, time, list) => {
    const threads = [
      ...new Set(list.match(/\d+/g)?.flatMap((thread) => profile.taskOf[Number(thread)]?.threads ?? [])),
    ];
    const keeps = new Uint8Array(profile.threads.length).fill(Number(!threads.length));
    for (const thread of threads) keeps[thread] = 1;
    return { measure, range: readRange(profile, time), calls, threads, keeps };
  };
  const select = remembering(makeSelection);
  const sumsOf = remembering(sumNodes);
  const matchesOf = remembering(findMatches);
  return (state) => {
    const shape = shapeOf(...SHAPING.map((field) => state[field]));
    const measure = profile.comparison ? measureOf("", "") : measureOf(state.clock, state.event);
    const selection = select(measure, callsOf(profile, state.calls, state.durations), state.time, state.threads);
    const isAsWritten = SHAPING.every((field) => state[field] === defaults[field]);
    const weights = sumsOf(profile, shape, selection, isAsWritten);
    const matches = matchesOf(shape, state.search);
    return {
      profile,
      state,
      shape,
      selection,
      range: selection.range ?? profile.whole,
      unit: (selection.range ?? selection.calls) && measure.traced ? NANOSECONDS : measure.unit,
      ...weights,
      matches,
      matched: matches && sumMatches(weights.sums, matches),
    };
  };
}
