// The functions of a scene, and which of them is chosen.
import { numbersBelow, remembering } from "./arrays.js";
import { framesEverCalled, PAINT_GROUP } from "./labels.js";

/**
 * @typedef {import("./analysis.js").Scene} Scene
 * @typedef {object} FunctionRow
 * @property {number} number of its label
 * @property {import("./labels.js").Label} label
 * @property {number} self
 * @property {number} total
 * @property {{self: number[], total: number[]}} sides in a comparison, the weights before and after
 */

/**
 * The labels that have weight, heaviest first. Groups of threads are left out.
 * @param {Pick<Scene, "shape" | "sums" | "comparison">} scene
 * @param {(node: number) => number} labelOf
 * @returns {FunctionRow[]}
 */
export function rankLabels({ shape: { labels }, sums, comparison }, labelOf) {
  const [{ self, total }, ...sides] = [sums, ...(comparison?.sides ?? [])].map((some) =>
    some.tally(labels.length, labelOf),
  );
  return numbersBelow(labels.length)
    .filter((number) => total[number] && labels[number].paint !== PAINT_GROUP)
    .sort((a, b) => total[b] - total[a])
    .map((number) => ({
      number,
      label: labels[number],
      self: self[number],
      total: total[number],
      sides: { self: sides.map((side) => side.self[number]), total: sides.map((side) => side.total[number]) },
    }));
}

const rankFunctions = remembering(
  /** @type {(shape: Scene["shape"], sums: Scene["sums"], comparison: Scene["comparison"]) => FunctionRow[]} */
  (shape, sums, comparison) => {
    const rows = rankLabels({ shape, sums, comparison }, (node) => shape.tree.item[node]);
    /** @param {FunctionRow} row */
    const rank = (row) => (comparison ? Math.abs(comparison.measure(row.sides.self).size) : row.self);
    return rows.filter(({ label }) => label.whole !== "[truncated]").sort((a, b) => rank(b) - rank(a));
  },
);

/**
 * By self weight, or in a comparison by its change.
 * @param {Scene} scene
 */
export function allFunctions({ shape, sums, comparison }) {
  return rankFunctions(shape, sums, comparison);
}

const rememberedFrames = remembering(framesEverCalled);

/**
 * The row of the state's function, or else the first. It may have been chosen under other names, or with its line.
 * @param {Scene} scene
 * @param {FunctionRow[]} rows
 * @returns {FunctionRow | undefined}
 */
export function findChosen({ profile, shape, state }, rows) {
  if (!state.function) return rows[0];
  const exact = rows.find(({ label }) => label.whole === state.function);
  if (exact) return exact;
  const labels = new Set(rememberedFrames(profile, state.function).map((frame) => shape.frameLabels[frame]));
  return rows.filter(({ number }) => labels.has(number)).sort((a, b) => b.total - a.total)[0] ?? rows[0];
}
