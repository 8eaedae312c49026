// The root of the flame graph, and the box in it that the address names.
import { remembering } from "./arrays.js";
import { calleeBranch, invertedBranch, mergedBranches } from "./branches.js";
import { hashOf } from "./labels.js";
import { findOutermost } from "./tree.js";

/**
 * @typedef {import("./analysis.js").Scene} Scene
 * @typedef {import("./branches.js").Branch} Branch
 * @typedef {import("./flame_layout.js").Path} Path
 */

/** A link names the zoomed box by a hash of each name on the way to it. @param {import("./labels.js").Label} label */
function stepName(label) {
  return (hashOf(label) % 36 ** 5).toString(36);
}

const rootBranch = remembering(
  /** @type {(shape: Scene["shape"], sums: Scene["sums"], inverted: boolean) => Branch} */
  (shape, sums, inverted) => {
    const root = (inverted ? invertedBranch : calleeBranch)(shape, sums, 0);
    if (inverted || !shape.focused.size) return root;
    const isFocused = shape.labels.map((_, label) => Number(shape.focused.has(label)));
    const branches = mergedBranches(shape, sums, findOutermost(shape.tree, isFocused));
    return Object.assign(root, { branches: () => branches });
  },
);

/**
 * As far as the selected samples go. It is the root if the box is as wide as that, since nothing is then left out.
 * @param {Scene} scene
 * @returns {Path}
 */
export function findZoomed({ state, shape, sums }) {
  const root = { branch: rootBranch(shape, sums, state.inverted === "on"), below: null, depth: 0 };
  /** @type {Path} */
  let path = root;
  for (const step of state.zoom ? state.zoom.split(".") : []) {
    const branch = path.branch.branches().find(({ label }) => stepName(shape.labels[label]) === step);
    if (!branch) break;
    path = { branch, below: path, depth: path.depth + 1 };
  }
  return path.branch.weight < root.branch.weight ? path : root;
}

/**
 * As the state spells it.
 * @param {Scene} scene
 * @param {Path} path
 */
export function writeZoom({ shape }, path) {
  const steps = [];
  for (let step = path; step.below; step = step.below) steps.push(stepName(shape.labels[step.branch.label]));
  return steps.reverse().join(".");
}
