// The boxes of a flame graph, found only when they are wide enough to be drawn. A whole inverted tree would have a
// node for nearly every frame of every stack.
import { NONE, remembering } from "./arrays.js";
import { PAINT_GROUP } from "./shape.js";

/**
 * @typedef {import("./shape.js").Shape} Shape
 * @typedef {import("./tree.js").Sums} Sums
 * @typedef {import("./tree.js").Weights} Weights
 */

/**
 * @typedef {object} Branch
 * @property {number} label
 * @property {number} weight
 * @property {(weights: Weights) => number} share the same, of other weights
 * @property {number} node in the shape; NONE for one that stands for many
 * @property {() => Branch[]} branches callees in the order of their names; callers heaviest first
 */

/**
 * @param {Shape} shape
 * @param {Sums} sums
 * @param {number} node
 * @returns {Branch}
 */
export function calleeBranch(shape, sums, node) {
  const { item, end } = shape.tree;
  const branches = () => {
    const callees = [];
    for (let callee = node + 1; callee < end[node]; callee = end[callee])
      if (sums.total(callee)) callees.push(calleeBranch(shape, sums, callee));
    return callees;
  };
  return { label: item[node], weight: sums.total(node), share: (other) => other.total(node), node, branches };
}

/**
 * Splits stacks by the frame that each has reached on its way from its leaf to its root.
 * @param {Shape} shape
 * @param {Sums} sums
 * @param {number} root where the way ends
 * @param {number[]} places pairs of a leaf and the node that it has reached
 * @returns {Branch[]}
 */
function callerBranches(shape, sums, root, places) {
  const { item, caller } = shape.tree;
  /** @type {Map<number, number[]>} */
  const parts = new Map();
  for (let i = 0; i < places.length; i += 2) {
    const node = places[i + 1];
    if (node === root) continue;
    const part = parts.get(item[node]);
    if (part) part.push(places[i], caller[node]);
    else parts.set(item[node], [places[i], caller[node]]);
  }
  return Array.from(parts, ([label, further]) => {
    const share = (/** @type {Weights} */ some) => {
      let sum = 0;
      for (let i = 0; i < further.length; i += 2) sum += some.self(further[i]);
      return sum;
    };
    const branches = remembering(() => callerBranches(shape, sums, root, further));
    return { label, weight: share(sums), share, node: NONE, branches };
  }).sort((a, b) => b.weight - a.weight || a.label - b.label);
}

/**
 * The groups stay at the root. Above each are the functions that were running, and then their callers.
 * @param {Shape} shape
 * @param {Sums} sums
 * @param {number} root
 * @returns {Branch}
 */
export function invertedBranch(shape, sums, root) {
  const { item, end } = shape.tree;
  const find = () => {
    const groups = [];
    const places = [];
    for (let node = root + 1; node < end[root];) {
      const isGroup = root === 0 && shape.labels[item[node]].paint === PAINT_GROUP;
      if (isGroup && sums.total(node)) groups.push(invertedBranch(shape, sums, node));
      else if (sums.self(node)) places.push(node, node);
      node = isGroup ? end[node] : node + 1;
    }
    return [...groups, ...callerBranches(shape, sums, root, places)];
  };
  return { ...calleeBranch(shape, sums, root), branches: remembering(find) };
}
