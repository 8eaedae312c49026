// The flame chart: one thread's stacks in the order of time.
import { writeRange } from "./analysis.js";
import { countBelow, greatest, NONE, remembering } from "./arrays.js";
import { addBox, BoxCanvas, CROWD, NARROWEST_BOX } from "./box_canvas.js";
import { byId } from "./dom.js";
import { asDuration, asStretch } from "./format.js";
import { sampleIntervals, UNUSED } from "./measure.js";
import { PAINT_GROUP } from "./shape.js";
import { CanvasSurface } from "./surface.js";
import { offerRanges, RULER_HEIGHT, TimeAxis } from "./time_axis.js";
import { weighThreads } from "./tracks.js";

/**
 * @typedef {import("./analysis.js").Scene} Scene
 * @typedef {(start: number, end: number, node: number, enters: boolean) => void} StretchVisitor
 */

// Samples come a little late at times, and that is no pause.
const LATENESS = 1.5;

/**
 * Visits the thread's samples or calls, in order. No two overlap.
 * @param {Scene} scene
 * @param {number} thread
 * @param {StretchVisitor} visit
 */
function visitStretches({ profile, state, shape, selection, range }, thread, visit) {
  const { samples, calls } = profile;
  if (selection.measure.traced) {
    const { item, caller } = profile.stacks;
    for (const i of calls.byThread[thread]) {
      if (calls.end[i] < range.from || calls.start[i] > range.to) continue;
      const label = shape.frameLabels[item[calls.stack[i]]];
      const merged = state.collapse === "on" && label === shape.frameLabels[item[caller[calls.stack[i]]]];
      visit(calls.start[i], calls.end[i], shape.nodes.calls[i], calls.enters[i] === 1 && label !== NONE && !merged);
    }
    return;
  }
  const intervals = sampleIntervals(profile);
  const positions = samples.byThread[thread];
  const isUsed = (/** @type {number} */ at) => selection.measure.weights[samples.event[positions[at]]] !== UNUSED;
  let at = countBelow(positions.length, (at) => samples.time[positions[at]] < range.from);
  while (at > 0 && !isUsed(--at)) continue;
  for (let next = at + 1; at < positions.length && samples.time[positions[at]] <= range.to; at = next++) {
    while (next < positions.length && !isUsed(next)) next++;
    if (!isUsed(at)) continue;
    const start = samples.time[positions[at]];
    const length = intervals[samples.event[positions[at]]] || samples.weight[positions[at]];
    const following = next < positions.length ? samples.time[positions[next]] : Infinity;
    const isExact = profile.events[samples.event[positions[at]]].kind === "off-cpu";
    const end = following - start <= length * (isExact ? 1 : LATENESS) ? following : start + length;
    if (end >= range.from) visit(start, end, shape.nodes.samples[positions[at]], false);
  }
}

/**
 * Stretches within one pixel become a slice that has only the frames which they share. So a box is never drawn across
 * a moment at which its function was seen not to be on the stack.
 * @param {Scene} scene
 * @param {number} thread
 * @param {number} pixel its length of time
 */
function findSlices(scene, thread, pixel) {
  const { caller, end: ends, depth } = scene.shape.tree;
  /** @type {{start: number, end: number, node: number, enters: boolean, deepest: number}[]} */
  const slices = [];
  visitStretches(scene, thread, (start, end, node, enters) => {
    const last = slices[slices.length - 1];
    if (!last || end - last.start > pixel) {
      slices.push({ start, end, node, enters, deepest: depth[node] });
      return;
    }
    const shared = enters ? caller[node] : node;
    for (; shared < last.node || shared >= ends[last.node]; last.enters = false) last.node = caller[last.node];
    last.end = end;
    last.deepest = Math.max(last.deepest, depth[node]);
  });
  return slices;
}

/**
 * @param {Scene} scene
 * @param {number} thread
 * @param {TimeAxis} axis
 * @param {import("./state.js").Store} store
 */
function layOutChart(scene, thread, axis, store) {
  const { tree, labels } = scene.shape;
  const slices = findSlices(scene, thread, axis.pixel);
  const top = scene.state.group === "none" || scene.profile.threads[thread].nameless ? 1 : 2;
  /** @type {import("./box_canvas.js").Box[][]} */
  const rows = [];
  /** @type {(label: number, start: number, end: number) => import("./box_canvas.js").Box} */
  const boxOf = (label, start, end) => {
    const [from, to] = [Math.max(start, axis.from), Math.min(end, axis.to)];
    const isCut = start < axis.from || end > axis.to;
    const named = label >= 0 && labels[label].paint !== PAINT_GROUP;
    return {
      left: axis.x(from),
      right: Math.max(axis.x(to), axis.x(from) + 1),
      label,
      facts: () => [
        [isCut ? "In view" : scene.selection.measure.traced ? "Lasted" : "Sampled for", asDuration(to - from)],
        ["From", asStretch(from, to)],
      ],
      choose: () =>
        store.update({
          time: writeRange(scene.profile, { from, to }),
          ...(named && { function: labels[label].whole }),
        }),
    };
  };
  /** By depth, the stretch that was too busy to draw. @type {({start: number, end: number} | null)[]} */
  const crowds = [];
  /** @param {number} depth */
  const closeCrowd = (depth) => {
    const crowd = crowds[depth];
    if (crowd) addBox(rows, depth - top, boxOf(CROWD, crowd.start, crowd.end));
    crowds[depth] = null;
  };
  /** @type {(depth: number, start: number, end: number) => void} */
  const addCrowd = (depth, start, end) => {
    if (start - (crowds[depth]?.end ?? start) > axis.pixel) closeCrowd(depth);
    crowds[depth] = { start: crowds[depth]?.start ?? start, end };
  };
  /** By depth, when the frames of `open` began. @type {number[]} */
  const starts = [];
  let open = 0;
  let now = -Infinity;
  const closeInnermost = () => {
    const depth = tree.depth[open];
    if (depth >= top && now - starts[depth] < NARROWEST_BOX * axis.pixel) addCrowd(depth, starts[depth], now);
    else if (depth >= top) {
      closeCrowd(depth);
      addBox(rows, depth - top, boxOf(tree.item[open], starts[depth], now));
    }
    open = tree.caller[open];
  };
  for (const { start, end, node, enters, deepest } of slices) {
    const kept = start - now > axis.pixel ? 0 : enters ? tree.caller[node] : node;
    while (kept < open || kept >= tree.end[open]) closeInnermost();
    for (let depth = tree.depth[open] + 1; depth <= tree.depth[node]; depth++) starts[depth] = start;
    for (let depth = Math.max(top, tree.depth[node] + 1); depth <= deepest; depth++) addCrowd(depth, start, end);
    open = node;
    now = end;
  }
  while (open) closeInnermost();
  crowds.forEach((_, depth) => closeCrowd(depth));
  return rows;
}

/**
 * @param {import("./main.js").Page} page
 * @returns {import("./main.js").View}
 */
export function chartView(page) {
  const boxes = new BoxCanvas(byId("chart-boxes"));
  const ruler = /** @type {HTMLCanvasElement} */ (byId("chart-ruler"));
  // Of the whole recording, so that zooming stays with one thread.
  const wholeWeights = remembering(weighThreads);
  const axis = () => new TimeAxis(page.scene().range, boxes.width);
  offerRanges(page, byId("chart"), ruler, () => page.scene().range);
  return {
    show(scene) {
      const all = wholeWeights(scene.profile, scene.selection.measure, null);
      const weights = all.map((weight, thread) => (weight + 1) * scene.selection.keeps[thread]);
      const thread = weights.indexOf(greatest(weights));
      byId("chart-thread").textContent = scene.profile.threads[thread].labels.thread;
      axis().drawRuler(new CanvasSurface(ruler, boxes.width, RULER_HEIGHT));
      boxes.show(scene, layOutChart(scene, thread, axis(), page.store), false);
      return boxes.legend();
    },
    lacks: ({ profile }) => (profile.samples.time.length + profile.calls.start.length ? "" : "no-times"),
    drawings: [
      (surface) => {
        axis().drawRuler(surface);
        return { width: boxes.width, height: RULER_HEIGHT };
      },
      (surface) => boxes.draw(surface),
    ],
  };
}
