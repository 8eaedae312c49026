// The flame chart: one thread's stacks in the order of time.
import { greatest } from "./arrays.js";
import { addBox, BoxCanvas, CROWD, NARROWEST_BOX } from "./box_canvas.js";
import { byId } from "./dom.js";
import { asDuration, asStretch } from "./format.js";
import { PAINT_GROUP } from "./labels.js";
import { layOutProbedCalls } from "./probed_calls.js";
import { writeRange } from "./range.js";
import { findSlices, stretchesOf, timeOnStack } from "./stretches.js";
import { CanvasSurface } from "./surface.js";
import { offerRanges, RULER_HEIGHT, TimeAxis } from "./time_axis.js";
import { busiestTasks } from "./tracks.js";

/**
 * @typedef {import("./analysis.js").Scene} Scene
 * @typedef {import("./tasks.js").Task} Task
 */

// A thread that was less busy than this share of another counts as idle.
const IDLE_SHARE = 0.1;

/**
 * The busiest of the whole recording, so that zooming stays with one thread; but not one that was idle in the range.
 * @param {Scene} scene
 */
function chooseTask(scene) {
  const { profile, selection, shape, range } = scene;
  const isKept = (/** @type {Task} */ { threads }) => selection.keeps[threads[0]];
  const tasks = busiestTasks(profile, selection.measure).filter(isKept);
  const timeOf = (/** @type {Task} */ task) => timeOnStack(stretchesOf(scene, task), range, shape.tree, 0);
  if (tasks.length && timeOf(tasks[0]) >= IDLE_SHARE * (range.to - range.from)) return tasks[0];
  const times = tasks.map(timeOf);
  const most = greatest(times);
  return tasks.find((_, i) => times[i] >= IDLE_SHARE * most) ?? /** @type {Task} */ (profile.tasks.find(isKept));
}

/**
 * @param {Scene} scene
 * @param {Task} task
 * @param {TimeAxis} axis
 * @param {import("./state.js").Store} store
 */
function layOutChart(scene, task, axis, store) {
  const { tree, labels } = scene.shape;
  const { traced } = scene.selection.measure;
  const stretches = stretchesOf(scene, task);
  const slices = findSlices(scene, stretches, axis.pixel);
  const top = scene.state.group === "none" || scene.profile.threads[task.threads[0]].nameless ? 1 : 2;
  /** @type {import("./box_canvas.js").Box[][]} */
  const rows = [];
  /** @type {(node: number, range: Scene["range"]) => number} */
  const timeOf = (node, range) =>
    traced || node === CROWD ? range.to - range.from : timeOnStack(stretches, range, tree, node);
  /** @type {(node: number, start: number, end: number) => import("./box_canvas.js").Box} */
  const boxOf = (node, start, end) => {
    const label = node === CROWD ? CROWD : tree.item[node];
    const [from, to] = [Math.max(start, axis.from), Math.min(end, axis.to)];
    const isCut = start < axis.from || end > axis.to;
    const named = label >= 0 && labels[label].paint !== PAINT_GROUP;
    return {
      left: axis.x(from),
      right: Math.max(axis.x(to), axis.x(from) + 1),
      label,
      facts: () => [
        [isCut ? "In view" : traced ? "Lasted" : "Sampled for", asDuration(timeOf(node, { from, to }))],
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
      addBox(rows, depth - top, boxOf(open, starts[depth], now));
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
  const boxes = new BoxCanvas(page, byId("chart-boxes"));
  const ruler = /** @type {HTMLCanvasElement} */ (byId("chart-ruler"));
  const axis = () => new TimeAxis(page.scene().range, boxes.width);
  offerRanges(page, byId("chart"), ruler, () => page.scene().range);
  return {
    show(scene) {
      const task = chooseTask(scene);
      byId("chart-thread").textContent = task.name;
      axis().drawRuler(new CanvasSurface(ruler, boxes.width, RULER_HEIGHT));
      const rows = [layOutProbedCalls, layOutChart].flatMap((layOut) => layOut(scene, task, axis(), page.store));
      boxes.show(scene, rows, { upward: false, home: 0 });
      return boxes.legend();
    },
    lacks: ({ profile }) => (profile.samples.time.length + profile.calls.start.length ? "" : "no-times"),
    pointed: () => boxes.pointedFrame(),
    goToMatch: (step) => boxes.goToMatch(step),
    subject: () => `The timeline of ${byId("chart-thread").textContent}`,
    drawings: [
      (surface) => {
        axis().drawRuler(surface);
        return { width: boxes.width, height: RULER_HEIGHT };
      },
      (surface) => boxes.draw(surface),
    ],
  };
}
