// Where the boxes of a flame graph lie, and what each says of itself.
import { NONE } from "./arrays.js";
import { addBox, CROWD, NARROWEST_BOX } from "./box_canvas.js";
import { changeColour } from "./comparison.js";
import { asPercentage, asWeight, counted } from "./format.js";

/**
 * @typedef {import("./analysis.js").Scene} Scene
 * @typedef {import("./box_canvas.js").Box} Box
 * @typedef {import("./branches.js").Branch} Branch
 * @typedef {{branch: Branch, below: Path | null, depth: number}} Path
 */

/**
 * A box at or above the zoomed one, as a search needs it.
 * @typedef {object} Placed
 * @property {Path} path
 * @property {number} left
 * @property {number} caller its position in the list, or NONE
 * @property {Branch[]} crowd its callees that are too narrow or too deep to draw
 * @property {number} crowdLeft
 */

const CAPTIONED_WIDTH = 140;
// No row begins after this many boxes. A browser cannot scroll through a million rows, nor export them.
const MOST_BOXES = 100_000;

/** Notes where the outermost matches lie, so that the boxes on the way to them can be underlined there. */
class MatchMap {
  /** @param {number} width */
  constructor(width) {
    /** By pixel, the number of rows that lead to a match. */
    this.depths = new Int32Array(Math.ceil(width));
  }

  /** @type {(left: number, right: number, depth: number) => void} */
  add(left, right, depth) {
    const start = Math.min(Math.round(left), this.depths.length - 1);
    for (let x = start; x < Math.max(start + 1, Math.round(right)); x++)
      this.depths[x] = Math.max(this.depths[x], depth);
  }

  /** @type {(left: number, right: number, depth: number) => [number, number][]} */
  find(left, right, depth) {
    /** @type {[number, number][]} */
    const spans = [];
    for (let x = Math.round(left); x < Math.round(right); x++) {
      if (this.depths[x] <= depth) continue;
      const last = spans.at(-1);
      if (last?.[1] === x) last[1]++;
      else spans.push([x, x + 1]);
    }
    return spans;
  }
}

/**
 * @param {Scene} scene
 * @param {Placed[]} placed callers first
 * @param {number} width
 */
function mapMatches({ matches, matched }, placed, width) {
  const map = new MatchMap(width);
  if (!matches || !matched) return map;
  const zoomed = placed[0].path;
  const scale = width / zoomed.branch.weight;
  /** Whether a box or one of its callers matches. */
  const isMatched = new Uint8Array(placed.length);
  for (let /** @type {Path | null} */ path = zoomed; path; path = path.below) {
    if (!matches.labels[path.branch.label]) continue;
    map.depths.fill(path.depth);
    isMatched[0] = 1;
  }
  placed.forEach(({ path: { branch, depth }, left, caller, crowd, crowdLeft }, i) => {
    if ((isMatched[i] ||= isMatched[caller])) return;
    if ((isMatched[i] = matches.labels[branch.label])) return map.add(left, left + branch.weight * scale, depth);
    if (!crowd.length || !branch.share(matched)) return;
    let x = crowdLeft;
    for (const { share, weight } of crowd) {
      const part = share(matched);
      if (part) map.add(x, x + part * scale, depth + 2);
      x += weight * scale;
    }
  });
  return map;
}

/**
 * @param {Scene} scene
 * @param {Pick<Branch, "node" | "share">} branch
 * @param {boolean} isOfStacks whether the graph is of stacks from their roots, which is what `perflame diff` tests for noise
 */
function changeOf({ comparison }, { node, share }, isOfStacks) {
  if (isOfStacks && node !== undefined) return comparison?.judgeStack(node);
  return comparison?.measure(comparison.sides.map(share));
}

/**
 * @param {Scene} scene
 * @param {Pick<Branch, "share" | "self">} branch
 * @param {Branch | null} zoom that it is a part of
 */
function weightFacts({ sums, counts, matched, unit }, { share, self }, zoom) {
  /** @param {Branch["share"]} part */
  const figures = (part) => `${asPercentage(part(sums), sums.all)} (${asWeight(part(sums), part(counts()), unit)})`;
  /** @type {[string, string][]} */
  const facts = [["Total", figures(share)]];
  if (self?.(sums)) facts.push(["Self", figures(self)]);
  if (zoom) facts.push(["Of the zoom", asPercentage(share(sums), zoom.weight)]);
  if (matched && share(matched)) facts.push(["Matched", asPercentage(share(matched), sums.all)]);
  return facts;
}

/**
 * A search moves no box. So this gives a function that returns the rows for any scene that has the same weights.
 * @param {Scene} scene
 * @param {Path} zoomed
 * @param {number} width
 * @param {{choose: (path: Path) => void, showTable: () => void, isOfStacks: boolean}} options
 * @returns {(scene: Scene) => Box[][]}
 */
export function layOutFlame(scene, zoomed, width, { choose, showTable, isOfStacks }) {
  const { comparison } = scene;
  let matchMap = new MatchMap(width);
  /** @type {Box[][]} */
  const rows = [];
  let greatestChange = 0;
  /** @type {(path: Path, left: number, right: number) => Box} */
  const add = (path, left, right) => {
    const { branch, depth } = path;
    const change = changeOf(scene, branch, isOfStacks);
    greatestChange = Math.max(greatestChange, Math.abs(change?.size ?? 0));
    /** @type {Box} */
    const box = {
      left,
      right,
      label: branch.label,
      faint: depth < zoomed.depth,
      change,
      fill: change && (() => changeColour(change, greatestChange)),
      underlines: () => matchMap.find(left, right, depth),
      choose: () => choose(path),
      facts: () =>
        (change && comparison?.describe(change)) ??
        weightFacts(scene, branch, zoomed.depth && depth > zoomed.depth ? zoomed.branch : null),
    };
    addBox(rows, depth, box);
    return box;
  };
  for (let /** @type {Path | null} */ path = zoomed; path; path = path.below) add(path, 0, width);
  const scale = width / zoomed.branch.weight;
  /** Row by row, so that each is filled from left to right. @type {Placed[]} */
  const placed = [{ path: zoomed, left: 0, caller: NONE, crowd: [], crowdLeft: 0 }];
  let lastDepth = Infinity;
  for (let caller = 0; caller < placed.length; caller++) {
    const { path, left, crowd } = placed[caller];
    const depth = path.depth + 1;
    if (depth === rows.length && placed.length >= MOST_BOXES) lastDepth = depth;
    const isTooDeep = depth === lastDepth;
    let x = left;
    for (const branch of path.branch.branches()) {
      if (isTooDeep || branch.weight * scale < NARROWEST_BOX) {
        crowd.push(branch);
        continue;
      }
      const callee = { branch, below: path, depth };
      placed.push({ path: callee, left: x, caller, crowd: [], crowdLeft: 0 });
      add(callee, x, (x += branch.weight * scale));
    }
    const start = (placed[caller].crowdLeft = x);
    for (const { weight } of crowd) x += weight * scale;
    if (x - start < 1) continue;
    /** @type {Branch["share"]} */
    const share = (sums) => crowd.reduce((sum, branch) => sum + branch.share(sums), 0);
    const branch = { label: CROWD, weight: (x - start) / scale, share, branches: () => [] };
    const box = add({ branch, below: path, depth }, start, x);
    box.isTooDeep = isTooDeep;
    if (x - start > CAPTIONED_WIDTH) box.caption = isTooDeep ? "deeper frames" : counted(crowd.length, "narrow frame");
    // Where no zoom would widen them, the table has them.
    const isWidest = isTooDeep ? path.branch.weight === zoomed.branch.weight : path === zoomed;
    box.choose = isWidest ? showTable : () => choose(path);
  }
  return (present) => {
    scene = present;
    matchMap = mapMatches(scene, placed, width);
    return rows;
  };
}
