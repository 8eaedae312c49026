// The tracks above each view: every thread's weight over the whole recording. Threads and ranges are chosen here.
import { clamp, greatest, remembering } from "./arrays.js";
import { byId } from "./dom.js";
import { asAmount, asMoment, asPercentage, NANOSECONDS } from "./format.js";
import { sampleIntervals, UNUSED } from "./measure.js";
import { Table, TABLE_ROW } from "./table.js";
import { abbreviateTask } from "./tasks.js";
import { colour } from "./theme.js";
import { drawBins } from "./time_axis.js";
import { weigh } from "./weights.js";

/**
 * @typedef {import("./analysis.js").Scene} Scene
 * @typedef {import("./measure.js").Measure} Measure
 * @typedef {import("./time_axis.js").TimeAxis} TimeAxis
 * @typedef {import("./tasks.js").Task} Task
 * @typedef {import("./range.js").Range} Range
 * @typedef {Scene["selection"]["calls"]} Inside
 * @typedef {"all" | "running" | "matched"} Layer
 */

const SHARE_WIDTH = 60;
/** @type {Task} */
const ALL_THREADS = { name: "All threads", threads: [] };

/** Of the column that names a lane. */
export function nameWidth() {
  return clamp(Math.round(innerWidth / 4), 120, 200);
}

/** @type {(weights: Float64Array, task: Task) => number} */
const weighTask = (weights, { threads }) => threads.reduce((sum, thread) => sum + weights[thread], 0);

/** The weights by thread, whichever are chosen. */
const weighThreads = remembering(
  /** @type {(profile: Scene["profile"], measure: Measure, range: Range | null, inside: Inside) => Float64Array} */
  (profile, measure, range, inside) => {
    const { totals, samples, calls, threads } = profile;
    const selection = { measure, range, calls: inside, threads: [], keeps: new Uint8Array(threads.length).fill(1) };
    const places = { totals: totals.thread, samples: samples.thread, calls: calls.thread };
    return weigh(profile, selection, places, threads.length).weights.subarray(0, threads.length);
  },
);

/** Those that have weight, heaviest first. */
export const busiestTasks = remembering((/** @type {Scene["profile"]} */ profile, /** @type {Measure} */ measure) => {
  const weights = weighThreads(profile, measure, null, null);
  return profile.tasks
    .filter((task) => weighTask(weights, task))
    .sort((a, b) => weighTask(weights, b) - weighTask(weights, a));
});

/**
 * Chooses these threads alone, or adds them; and takes them back if they were chosen.
 * @param {import("./main.js").Page} page
 * @param {number[]} threads
 * @param {boolean} adding
 */
export function chooseThreads(page, threads, adding) {
  const before = page.scene().selection.threads;
  const others = before.filter((thread) => !threads.includes(thread));
  const takesBack = before.length - others.length === threads.length && (adding || !others.length);
  page.store.update({ threads: [...(adding ? others : []), ...(takesBack ? [] : threads)].join(",") });
}

/** @type {(positions: Int32Array, nodes: Int32Array, wanted: Uint8Array) => Int32Array} */
function keepMatched(positions, nodes, wanted) {
  const kept = new Int32Array(positions.length);
  let count = 0;
  for (let at = 0; at < positions.length; at++) if (wanted[nodes[positions[at]]]) kept[count++] = positions[at];
  return kept.subarray(0, count);
}

/**
 * @param {Scene["profile"]["samples"]} samples
 * @param {Int32Array} positions
 * @param {Pick<import("./measure.js").Measure, "weights" | "paces">} measure
 * @param {Float64Array} intervals
 * @param {TimeAxis} axis
 * @param {Float64Array} bins
 */
function spreadSamples({ time, event, weight, duration }, positions, { weights, paces }, intervals, axis, bins) {
  for (let at = 0; at < positions.length; at++) {
    const i = positions[at];
    if (weights[event[i]] === UNUSED) continue;
    const length = duration[i] || intervals[event[i]] || weight[i];
    axis.spread(bins, time[i], time[i] + length, paces[event[i]] > 0 ? duration[i] : weight[i]);
  }
}

/**
 * Adds a thread's weight to each pixel's bin.
 * @param {Scene} scene
 * @param {number} thread
 * @param {TimeAxis} axis
 * @param {Layer} layer
 * @param {Float64Array} bins
 */
function fillTrack({ profile, shape, selection, matches }, thread, axis, layer, bins) {
  const { calls, samples, events } = profile;
  const { weights, paces, traced } = selection.measure;
  const wanted = layer === "matched" ? matches?.stacks : undefined;
  const counted = weights.map((fixed, i) => (layer === "running" && events[i].kind === "off-cpu" ? UNUSED : fixed));
  const positions = wanted
    ? keepMatched(samples.byThread[thread], shape.nodes.samples, wanted)
    : samples.byThread[thread];
  spreadSamples(samples, positions, { weights: counted, paces }, sampleIntervals(profile), axis, bins);
  for (const i of traced ? calls.byThread[thread] : [])
    if (calls.counts[i] && (!wanted || wanted[shape.nodes.calls[i]]))
      axis.spread(bins, calls.start[i], calls.end[i], calls.end[i] - calls.start[i]);
}

/**
 * For each pixel, whether a chosen call lies there.
 * @param {import("./call_choice.js").ChosenCalls} calls
 * @param {Task} row
 * @param {TimeAxis} axis
 */
function markCalls({ windows }, row, axis) {
  const bins = new Float64Array(axis.width);
  for (const [task, { start, end }] of windows)
    if (row === ALL_THREADS || row === task)
      start.forEach((time, i) => bins.fill(1, Math.floor(axis.x(time)), Math.floor(axis.x(end[i])) + 1));
  return bins;
}

/**
 * @param {import("./main.js").Page} page
 * @returns {import("./table.js").Lane<Task>}
 */
function trackLane(page) {
  const emptyCache = (/** @type {unknown[]} */ ...validFor) => ({ validFor, rows: new Map() });
  const caches = { all: remembering(emptyCache), running: remembering(emptyCache), matched: remembering(emptyCache) };
  /** @type {(row: Task, axis: TimeAxis, layer: Layer) => Float64Array} */
  const binsOf = (row, axis, layer) => {
    const scene = page.scene();
    const { rows } = caches[layer](scene.selection.measure, axis.width, layer === "matched" && scene.matches);
    if (rows.has(row)) return rows.get(row);
    const bins = new Float64Array(axis.width);
    for (const task of row === ALL_THREADS ? page.profile.tasks : [row]) {
      // The bins of a busy thread are worth keeping for its own track.
      const isBusy = task.threads.some((thread) => page.profile.samples.byThread[thread].length >= axis.width);
      if (task !== row && isBusy) binsOf(task, axis, layer).forEach((weight, x) => (bins[x] += weight));
      else for (const thread of task.threads) fillTrack(scene, thread, axis, layer, bins);
    }
    rows.set(row, bins);
    return bins;
  };
  const inTime = () => page.scene().selection.measure.traced || page.scene().unit === NANOSECONDS;
  return {
    range: () => page.profile.whole,
    draw(surface, axis, rows) {
      const {
        matches,
        selection: { keeps, range, measure, calls },
      } = page.scene();
      const highest = greatest(binsOf(ALL_THREADS, axis, "all"));
      rows.forEach((row, line) => {
        const full = inTime() && row !== ALL_THREADS ? axis.pixel : highest;
        /** @type {(layer: Layer, name: string) => void} */
        const draw = (layer, name) =>
          drawBins(surface, binsOf(row, axis, layer), full, (line + 1) * TABLE_ROW - 2, TABLE_ROW - 5, colour(name));
        const isChosen = row === ALL_THREADS || keeps[row.threads[0]];
        if (measure.clock === "wall") draw("all", "away");
        draw(measure.clock === "wall" ? "running" : "all", isChosen ? "track" : "unchosen");
        if (matches) draw("matched", "match");
        if (calls) drawBins(surface, markCalls(calls, row, axis), 1, line * TABLE_ROW + 3, 3, colour("accent"));
      });
      if (!range) return;
      const [left, right, height] = [
        Math.floor(axis.x(range.from)),
        Math.ceil(axis.x(range.to)),
        rows.length * TABLE_ROW,
      ];
      surface.rect(0, 0, left, height, colour("veil"));
      surface.rect(right, 0, axis.width - right, height, colour("veil"));
      for (const x of [left, right - 1]) surface.rect(x, 0, 1, height, colour("accent"));
    },
    describe(row, axis, x) {
      const weight = binsOf(row, axis, "all")[Math.floor(x)] ?? 0;
      const perSecond = `${asAmount((weight * 1e9) / axis.pixel, "")} ${page.scene().unit}/s`;
      return {
        title: row.threads.map((thread) => page.profile.threads[thread].labels.thread).join(", then ") || row.name,
        remark: "Click to choose, drag to keep a range.",
        facts: [
          ["At", asMoment(axis.time(x), axis.pixel)],
          inTime() ? ["Share of the time", `${Math.round((100 * weight) / axis.pixel)}%`] : ["Rate", perSecond],
        ],
      };
    },
  };
}

/**
 * @param {import("./main.js").Page} page
 * @returns {(scene: Scene, laneStart?: number) => void} above a view that has lanes, it is one track, aligned with those
 */
export function threadTracks(page) {
  const { profile } = page;
  let weights = new Float64Array(0);
  let whole = 0;
  let firstWidth = 0;
  const weightOf = (/** @type {Task} */ row) => (row === ALL_THREADS ? whole : weighTask(weights, row));
  /** @type {import("./table.js").Column<Task>} */
  const shareBar = { title: "", style: "number", text: () => "", bar: (row) => weightOf(row) / whole };
  /** @type {Table<Task>} */
  const table = new Table(page, byId("tracks"), {
    columns: [
      { title: "Thread", width: () => firstWidth, text: (row) => row.name, name: abbreviateTask },
      { title: "Share", width: SHARE_WIDTH, style: "number", text: (row) => asPercentage(weightOf(row), whole) },
      ...(profile.hasTimes ? [] : [shareBar]),
    ],
    lane: profile.hasTimes ? trackLane(page) : undefined,
    isChosen: (row) => page.scene().selection.threads.includes(row.threads[0]),
    choose: (row, adding) =>
      row === ALL_THREADS ? page.store.update({ threads: "" }) : chooseThreads(page, row.threads, adding),
  });
  return ({ selection, state }, laneStart) => {
    firstWidth = laneStart ? laneStart - SHARE_WIDTH : nameWidth();
    const rows = busiestTasks(profile, selection.measure);
    const isUseless = profile.comparison || (!profile.hasTimes && (rows.length < 2 || state.tracks === "off"));
    byId("tracks").hidden = state.view === "trust" || Boolean(isUseless);
    weights = weighThreads(profile, selection.measure, selection.range, selection.calls);
    whole = weights.reduce((sum, weight) => sum + weight, 0);
    table.show(rows.length < 2 ? rows : state.tracks === "off" || laneStart ? [ALL_THREADS] : [ALL_THREADS, ...rows]);
  };
}
