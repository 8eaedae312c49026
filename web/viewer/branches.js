// The boxes of a flame graph, found only when they are wide enough to be drawn. A whole inverted tree would have a
// node for nearly every frame of every stack.
import { remembering } from "./arrays.js";
import { PAINT_GROUP } from "./labels.js";
import { findOutermost } from "./tree.js";

/**
 * @typedef {import("./shape.js").Shape} Shape
 * @typedef {import("./tree.js").Sums} Sums
 * @typedef {import("./tree.js").Weights} Weights
 */

/**
 * @typedef {object} Branch
 * @property {number} label
 * @property {number} [node] of the shape, if it is one stack from its root
 * @property {number} weight
 * @property {(weights: Weights) => number} share the same, of other weights
 * @property {(weights: Weights) => number} [self] the part of that which is not in its callees
 * @property {() => Branch[]} branches callees in the order of their names; callers heaviest first
 */

/** @type {(a: Branch, b: Branch) => number} */
const byLabel = (a, b) => a.label - b.label;

/** A graph has tens of thousands of these, most too narrow to draw. So their functions are made only when asked for. */
class CalleeBranch {
  /**
   * @param {Shape} shape
   * @param {Sums} sums
   * @param {number} node
   */
  constructor(shape, sums, node) {
    this.shape = shape;
    this.sums = sums;
    this.node = node;
    this.label = shape.tree.item[node];
    this.weight = sums.total(node);
  }

  get share() {
    return (/** @type {Weights} */ other) => other.total(this.node);
  }

  get self() {
    return (/** @type {Weights} */ other) => other.self(this.node);
  }

  /** @returns {Branch[]} */
  branches() {
    const { shape, sums, node } = this;
    const { end } = shape.tree;
    const callees = [];
    for (let callee = node + 1; callee < end[node]; callee = end[callee])
      if (sums.total(callee)) callees.push(new CalleeBranch(shape, sums, callee));
    return callees.length > 1 ? callees.sort(byLabel) : callees;
  }
}

/** @type {(shape: Shape, sums: Sums, node: number) => Branch} */
export const calleeBranch = (shape, sums, node) => new CalleeBranch(shape, sums, node);

/**
 * One branch for each label among the nodes, none of which may call another.
 * @param {Shape} shape
 * @param {Sums} sums
 * @param {number[]} nodes
 * @returns {Branch[]}
 */
export function mergedBranches(shape, sums, nodes) {
  const { item, end } = shape.tree;
  /** @type {Map<number, number[]>} */
  const parts = new Map();
  for (const node of nodes) {
    if (!sums.total(node)) continue;
    if (!parts.has(item[node])) parts.set(item[node], []);
    parts.get(item[node])?.push(node);
  }
  return Array.from(parts, ([label, alike]) => {
    const share = (/** @type {Weights} */ some) => alike.reduce((sum, node) => sum + some.total(node), 0);
    const self = (/** @type {Weights} */ some) => alike.reduce((sum, node) => sum + some.self(node), 0);
    const branches = remembering(() => {
      const callees = [];
      for (const node of alike)
        for (let callee = node + 1; callee < end[node]; callee = end[callee]) callees.push(callee);
      return mergedBranches(shape, sums, callees);
    });
    return { label, weight: share(sums), share, self, branches };
  }).sort(byLabel);
}

/**
 * Splits stacks by the frame that each has reached on its way from its leaf to its root.
 * @param {Shape} shape
 * @param {Sums} sums
 * @param {number} root where the way ends
 * @param {number[]} places pairs of a leaf and the node that it has reached
 * @param {keyof Weights} counted what of a leaf's weight counts
 * @returns {Branch[]}
 */
function callerBranches(shape, sums, root, places, counted) {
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
      for (let i = 0; i < further.length; i += 2) sum += some[counted](further[i]);
      return sum;
    };
    const branches = remembering(() => callerBranches(shape, sums, root, further, counted));
    return { label, weight: share(sums), share, branches };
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
    return [...groups.sort(byLabel), ...callerBranches(shape, sums, root, places, "self")];
  };
  return Object.assign(calleeBranch(shape, sums, root), { branches: remembering(find) });
}

/**
 * A function with its callers, and with its callees. A stack counts once, at its outermost call of the function.
 * @param {Shape} shape
 * @param {Sums} sums
 * @param {number} label which must have weight
 * @returns {Branch[]}
 */
export function sandwichBranches(shape, sums, label) {
  const isWanted = shape.labels.map((_, other) => Number(other === label));
  const nodes = findOutermost(shape.tree, isWanted).filter((node) => sums.total(node));
  const [callees] = mergedBranches(shape, sums, nodes);
  const places = nodes.flatMap((node) => [node, shape.tree.caller[node]]);
  return [{ ...callees, branches: () => callerBranches(shape, sums, 0, places, "total") }, callees];
}
