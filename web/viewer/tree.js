// Trees of stacks, and sums over them.
import { NONE } from "./arrays.js";

/**
 * Nodes are numbered depth first from the root, 0, so a node and all that it calls are the numbers up to its `end`.
 * @typedef {object} Tree
 * @property {Int32Array} caller
 * @property {Int32Array} item what a node stands for: a frame or a label
 * @property {Int32Array} end
 * @property {Int32Array} depth
 */

/**
 * @param {Int32Array} caller of nodes that are in depth-first order
 * @param {Int32Array} item
 * @returns {Tree}
 */
export function makeTree(caller, item) {
  const end = new Int32Array(caller.length).fill(1, 0, 1);
  const depth = new Int32Array(caller.length);
  for (let node = 1; node < caller.length; node++) depth[node] = depth[caller[node]] + 1;
  for (let node = caller.length - 1; node > 0; node--) {
    end[node] ||= node + 1;
    if (end[node] > end[caller[node]]) end[caller[node]] = end[node];
  }
  return { caller, item, end, depth };
}

/**
 * The nodes whose item is wanted and that have no such caller.
 * @param {Tree} tree
 * @param {ArrayLike<number>} isWanted by item
 */
export function findOutermost({ item, end }, isWanted) {
  const nodes = [];
  for (let node = 1; node < item.length; node++) {
    if (!isWanted[item[node]]) continue;
    nodes.push(node);
    node = end[node] - 1;
  }
  return nodes;
}

/**
 * By node, whether it is one of these or is called by one.
 * @param {Tree} tree
 * @param {number[]} nodes
 */
export function markSubtrees({ end }, nodes) {
  const marks = new Uint8Array(end.length);
  for (const node of nodes) marks.fill(1, node, end[node]);
  return marks;
}

/** @param {Int32Array} column */
function doubled(column) {
  const larger = new Int32Array(2 * column.length);
  larger.set(column);
  return larger;
}

export class TreeBuilder {
  /** @param {number} capacity a guess at the number of nodes */
  constructor(capacity) {
    this.count = 1;
    this.caller = new Int32Array(capacity + 1);
    this.item = new Int32Array(capacity + 1).fill(NONE, 0, 1);
    /** A hash table of the nodes that do not directly follow their caller, as most do. A Map takes twice as long. */
    this.branches = new Int32Array(2 ** Math.ceil(Math.log2(capacity / 2 + 2)));
    this.branchCount = 0;
  }

  /**
   * The place in `branches` that has this node, or else the empty one where it belongs.
   * @param {number} caller
   * @param {number} item
   */
  slotOf(caller, item) {
    const { branches } = this;
    const mask = branches.length - 1;
    let slot = (Math.imul(caller + Math.imul(item, 0x85ebca6b), 0x9e3779b1) >>> 4) & mask;
    for (let node; (node = branches[slot]); slot = (slot + 1) & mask)
      if (this.caller[node] === caller && this.item[node] === item) break;
    return slot;
  }

  growBranches() {
    const nodes = this.branches.filter(Boolean);
    this.branches = new Int32Array(4 * this.branches.length);
    for (const node of nodes) this.branches[this.slotOf(this.caller[node], this.item[node])] = node;
  }

  /**
   * The node for `item` on top of `caller`.
   * @param {number} caller
   * @param {number} item
   */
  push(caller, item) {
    const next = caller + 1;
    if (next < this.count) {
      if (this.caller[next] === caller && this.item[next] === item) return next;
      if (2 * this.branchCount >= this.branches.length) this.growBranches();
      const slot = this.slotOf(caller, item);
      if (this.branches[slot]) return this.branches[slot];
      this.branches[slot] = this.count;
      this.branchCount++;
    }
    if (this.count === this.caller.length) [this.caller, this.item] = [doubled(this.caller), doubled(this.item)];
    this.caller[this.count] = caller;
    this.item[this.count] = item;
    return this.count++;
  }

  /** The tree, and for each node of the builder its number there. */
  finish() {
    const { caller, item, count } = this;
    const sizes = new Int32Array(count).fill(1);
    for (let node = count - 1; node > 0; node--) sizes[caller[node]] += sizes[node];
    const [numbers, callers, items] = [new Int32Array(count), new Int32Array(count), new Int32Array(count)];
    // Once a node has its number, its size gives way to the number of its next callee.
    const next = sizes.fill(1, 0, 1);
    items[0] = NONE;
    for (let node = 1; node < count; node++) {
      const number = (numbers[node] = next[caller[node]]);
      next[caller[node]] += sizes[node];
      next[node] = number + 1;
      callers[number] = numbers[caller[node]];
      items[number] = item[node];
    }
    return { tree: makeTree(callers, items), numbers };
  }
}

/** @typedef {Pick<Sums, "self" | "total">} Weights */

/** The weights of a tree's nodes. With callees right behind their caller, a total is the difference of two sums. */
export class Sums {
  /**
   * @param {Tree} tree
   * @param {Float64Array} weights each node's own, and room for one more. It is taken over
   */
  constructor(tree, weights) {
    let sum = 0;
    for (let node = 0; node < weights.length; node++) {
      const own = weights[node];
      weights[node] = sum;
      sum += own;
    }
    this.before = weights;
    this.end = tree.end;
    this.all = sum;
  }

  /** @param {number} node */
  self(node) {
    return this.before[node + 1] - this.before[node];
  }

  /** @param {number} node */
  total(node) {
    return this.before[this.end[node]] - this.before[node];
  }

  /**
   * Adds the nodes up by row. A stack adds to a row's total once, however often it is in that row.
   * @param {number} rowCount
   * @param {(node: number) => number} rowOf may give NONE
   */
  tally(rowCount, rowOf) {
    const [self, total] = [new Float64Array(rowCount), new Float64Array(rowCount)];
    const countedUntil = new Int32Array(rowCount);
    for (let node = 1; node < this.end.length; node++) {
      const row = rowOf(node);
      if (row === NONE) continue;
      self[row] += this.self(node);
      if (node < countedUntil[row]) continue;
      countedUntil[row] = this.end[node];
      total[row] += this.total(node);
    }
    return { self, total };
  }
}
