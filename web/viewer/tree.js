// Trees of stacks, and sums over them.
import { NONE, positionsByKey } from "./arrays.js";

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

/** @param {Int32Array} column */
function doubled(column) {
  const larger = new Int32Array(2 * column.length);
  larger.set(column);
  return larger;
}

export class TreeBuilder {
  /**
   * @param {number} itemCount
   * @param {number} capacity a guess at the number of nodes
   */
  constructor(itemCount, capacity) {
    this.itemCount = itemCount;
    this.count = 1;
    this.caller = new Int32Array(capacity + 1);
    this.item = new Int32Array(capacity + 1).fill(NONE, 0, 1);
    /** The nodes that do not directly follow their caller, as most do. @type {Map<number, number>} */
    this.branches = new Map();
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
      const key = caller * this.itemCount + item;
      const known = this.branches.get(key);
      if (known) return known;
      this.branches.set(key, this.count);
    }
    if (this.count === this.caller.length) [this.caller, this.item] = [doubled(this.caller), doubled(this.item)];
    this.caller[this.count] = caller;
    this.item[this.count] = item;
    return this.count++;
  }

  /** The tree, with callees in the order of their items, and for each node of the builder its number there. */
  finish() {
    const { caller, count } = this;
    const sizes = new Int32Array(count).fill(1);
    for (let node = count - 1; node > 0; node--) sizes[caller[node]] += sizes[node];
    const numbers = new Int32Array(count);
    const taken = new Int32Array(count);
    for (const nodes of positionsByKey(this.item.subarray(0, count), this.itemCount)) {
      for (let i = 0; i < nodes.length; i++) {
        numbers[nodes[i]] = 1 + taken[caller[nodes[i]]];
        taken[caller[nodes[i]]] += sizes[nodes[i]];
      }
    }
    const callers = new Int32Array(count);
    const items = new Int32Array(count);
    for (let node = 0; node < count; node++) {
      numbers[node] += numbers[caller[node]];
      callers[numbers[node]] = numbers[caller[node]];
      items[numbers[node]] = this.item[node];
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
