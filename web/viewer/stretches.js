// One thread's stacks along time, and what is left of them where many fall into one pixel.
import { countBelow, NONE, remembering } from "./arrays.js";
import { sampleIntervals, UNUSED } from "./measure.js";
import { positionsOf } from "./tasks.js";

/**
 * @typedef {import("./analysis.js").Scene} Scene
 * @typedef {import("./range.js").Range} Range
 * @typedef {import("./tasks.js").Task} Task
 * @typedef {import("./tree.js").Tree} Tree
 * @typedef {(start: number, end: number, node: number, enters: boolean) => void} StretchVisitor
 * @typedef {(range: Range, visit: StretchVisitor) => void} Stretches visits those that touch a range, in order
 * @typedef {{start: number, end: number, node: number, enters: boolean, deepest: number}} Slice
 */

// Samples come a little late at times, and that is no pause.
const LATENESS = 1.5;

/**
 * @param {Scene} scene
 * @param {Task} task
 * @returns {Stretches}
 */
function callStretches({ profile: { calls, stacks }, shape, selection }, task) {
  const positions = positionsOf(task, calls.byThread, calls.start);
  return ({ from, to }, visit) => {
    for (const i of positions.subarray(countBelow(positions.length, (at) => calls.end[positions[at]] < from))) {
      if (calls.start[i] > to) return;
      const label = shape.frameLabels[stacks.item[calls.stack[i]]];
      const merged = shape.merges[label] && label === shape.frameLabels[stacks.item[stacks.caller[calls.stack[i]]]];
      if (shape.nodes.calls[i] !== NONE && selection.calls?.stretches[i] !== 0)
        visit(calls.start[i], calls.end[i], shape.nodes.calls[i], calls.enters[i] === 1 && label !== NONE && !merged);
    }
  };
}

const measuredSamples = remembering(
  /** @type {(samples: Scene["profile"]["samples"], measure: Scene["selection"]["measure"], task: Task) => Int32Array} */
  ({ byThread, time, event }, { weights }, task) =>
    positionsOf(task, byThread, time).filter((i) => weights[event[i]] !== UNUSED),
);

/**
 * @param {Scene} scene
 * @param {Task} task
 * @returns {Stretches}
 */
function sampleStretches({ profile, shape, selection }, task) {
  const { time, event, weight, duration } = profile.samples;
  const intervals = sampleIntervals(profile);
  const positions = measuredSamples(profile.samples, selection.measure, task);
  return ({ from, to }, visit) => {
    const first = Math.max(0, countBelow(positions.length, (at) => time[positions[at]] < from) - 1);
    for (let at = first; at < positions.length && time[positions[at]] <= to; at++) {
      const i = positions[at];
      const length = intervals[event[i]] || weight[i];
      const following = at + 1 < positions.length ? time[positions[at + 1]] : Infinity;
      const isExact = profile.events[event[i]].kind === "off-cpu";
      const isFollowed = following - time[i] <= length * (isExact ? 1 : LATENESS);
      const end = isFollowed ? following : time[i] + (duration[i] || length);
      const counts = shape.nodes.samples[i] !== NONE && selection.calls?.samples[i] !== 0;
      if (end >= from && counts) visit(time[i], end, shape.nodes.samples[i], false);
    }
  };
}

/**
 * A task's samples or calls. No two overlap.
 * @param {Scene} scene
 * @param {Task} task
 */
export function stretchesOf(scene, task) {
  return (scene.selection.measure.traced ? callStretches : sampleStretches)(scene, task);
}

/**
 * The time within a range for which a node was on the stack.
 * @param {Stretches} stretches
 * @param {Range} range
 * @param {Tree} tree
 * @param {number} wanted 0 for any
 */
export function timeOnStack(stretches, range, tree, wanted) {
  let time = 0;
  stretches(range, (start, end, node) => {
    if (node >= wanted && node < tree.end[wanted]) time += Math.min(end, range.to) - Math.max(start, range.from);
  });
  return time;
}

/** Finds the frames that most of a pixel's time shares. */
class Poll {
  /** @param {Tree} tree */
  constructor(tree) {
    this.tree = tree;
    /** By node. */
    this.times = new Float64Array(tree.item.length);
    /** Those that have time. @type {number[]} */
    this.nodes = [];
    this.all = 0;
  }

  /** @type {(node: number, time: number) => void} */
  add(node, time) {
    if (time && !this.times[node]) this.nodes.push(node);
    this.times[node] += time;
    this.all += time;
  }

  meanDepth() {
    return Math.round(this.nodes.reduce((sum, node) => sum + this.tree.depth[node] * this.times[node], 0) / this.all);
  }

  /** The deepest node that has more than half. A node's callees follow it, so that is a caller of the median. */
  majority() {
    const { times, tree } = this;
    const nodes = Int32Array.from(this.nodes).sort();
    let low = 0;
    for (let before = times[nodes[0]]; before < this.all / 2;) before += times[nodes[++low]];
    let node = nodes[low];
    for (let high = low + 1, time = times[node]; node; node = tree.caller[node]) {
      while (low > 0 && nodes[low - 1] >= node) time += times[nodes[--low]];
      while (high < nodes.length && nodes[high] < tree.end[node]) time += times[nodes[high++]];
      if (time > this.all / 2) break;
    }
    return node;
  }

  clear() {
    for (const node of this.nodes.splice(0)) this.times[node] = 0;
    this.all = 0;
  }
}

/**
 * A slice has the frames that most of its samples share, so that one odd stack wipes out nothing.
 * @param {Scene} scene
 * @param {Stretches} stretches
 * @param {number} length
 */
function sliceSamples({ shape: { tree }, range }, stretches, length) {
  /** @type {Slice[]} */
  const slices = [];
  const poll = new Poll(tree);
  const close = () => {
    const slice = slices[slices.length - 1];
    if (poll.nodes.length > 1) {
      slice.deepest = poll.meanDepth();
      // A tie goes to what was running before.
      if (slices.length > 1) poll.add(slices[slices.length - 2].node, 1);
      slice.node = poll.majority();
    }
    poll.clear();
  };
  stretches(range, (start, end, node) => {
    if (!slices.length || end - slices[slices.length - 1].start > length) {
      close();
      slices.push({ start, end, node, enters: false, deepest: tree.depth[node] });
    }
    slices[slices.length - 1].end = end;
    poll.add(node, end - start);
  });
  close();
  return slices;
}

/**
 * A slice has only the frames that all its calls share, since here a box is one call.
 * @param {Scene} scene
 * @param {Stretches} stretches
 * @param {number} length
 */
function sliceCalls({ shape: { tree }, range }, stretches, length) {
  /** @type {Slice[]} */
  const slices = [];
  stretches(range, (start, end, node, enters) => {
    const last = slices.at(-1);
    if (!last || end - last.start > length) {
      slices.push({ start, end, node, enters, deepest: tree.depth[node] });
      return;
    }
    const shared = enters ? tree.caller[node] : node;
    for (; shared < last.node || shared >= tree.end[last.node]; last.enters = false) last.node = tree.caller[last.node];
    last.end = end;
    last.deepest = Math.max(last.deepest, tree.depth[node]);
  });
  return slices;
}

/**
 * Stretches within `length` of time become one slice.
 * @param {Scene} scene
 * @param {Stretches} stretches
 * @param {number} length
 */
export function findSlices(scene, stretches, length) {
  return (scene.selection.measure.traced ? sliceCalls : sliceSamples)(scene, stretches, length);
}
