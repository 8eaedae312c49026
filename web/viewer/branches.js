// The boxes of a flame graph, found only when they are wide enough to be drawn. A whole inverted tree would have a
// node for nearly every frame of every stack.
import { NONE } from "./arrays.js";
import { PAINT_GROUP } from "./shape.js";

/**
 * @typedef {import("./shape.js").Shape} Shape
 * @typedef {import("./tree.js").Sums} Sums
 */

/**
 * @typedef {object} Branch
 * @property {number} label
 * @property {number} weight
 * @property {number} count
 * @property {number} node in the shape; NONE for one that stands for many
 * @property {() => Branch[]} branches in the order of their names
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
      if (sums.total[callee]) callees.push(calleeBranch(shape, sums, callee));
    return callees;
  };
  return { label: item[node], weight: sums.total[node], count: sums.totalCount[node], node, branches };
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
  /** @type {Map<number, {weight: number, count: number, further: number[]}>} */
  const parts = new Map();
  for (let i = 0; i < places.length; i += 2) {
    const leaf = places[i];
    const node = places[i + 1];
    let part = parts.get(item[node]);
    if (!part) parts.set(item[node], (part = { weight: 0, count: 0, further: [] }));
    part.weight += sums.self[leaf];
    part.count += sums.selfCount[leaf];
    if (caller[node] !== root) part.further.push(leaf, caller[node]);
  }
  return Array.from(parts, ([label, { weight, count, further }]) => {
    /** @type {Branch[] | undefined} */
    let known;
    return { label, weight, count, node: NONE, branches: () => (known ??= callerBranches(shape, sums, root, further)) };
  }).sort((a, b) => a.label - b.label);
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
    for (let node = root + 1; node < end[root]; ) {
      const isGroup = root === 0 && shape.labels[item[node]].paint === PAINT_GROUP;
      if (isGroup && sums.total[node]) groups.push(invertedBranch(shape, sums, node));
      else if (sums.self[node]) places.push(node, node);
      node = isGroup || !sums.total[node] ? end[node] : node + 1;
    }
    return [...groups, ...callerBranches(shape, sums, root, places)];
  };
  /** @type {Branch[] | undefined} */
  let known;
  return { ...calleeBranch(shape, sums, root), branches: () => (known ??= find()) };
}
