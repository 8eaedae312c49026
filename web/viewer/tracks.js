// The tracks above each view: every thread's weight over the whole recording. Threads and ranges are chosen here.
import { weigh } from "./analysis.js";
import { greatest, NONE, numbersBelow, remembering } from "./arrays.js";
import { byId } from "./dom.js";
import { asAmount, asMoment, asPercentage, counted, NANOSECONDS } from "./format.js";
import { sampleLengths, UNUSED } from "./measure.js";
import { Table, TABLE_ROW } from "./table.js";
import { colour } from "./theme.js";
import { drawBins } from "./time_axis.js";

/**
 * @typedef {import("./analysis.js").Scene} Scene
 * @typedef {import("./measure.js").Measure} Measure
 * @typedef {import("./time_axis.js").TimeAxis} TimeAxis
 * @typedef {{all: Float64Array, away: Float64Array, matched: Float64Array}} TrackBins
 */

export const NAME_WIDTH = 220;
const ALL_THREADS = NONE;

/** The sums by thread, whichever are chosen. */
export const weighThreads = remembering(
  /** @type {(profile: Scene["profile"], measure: Measure, range: Scene["range"] | null) => Scene["sums"]} */
  (profile, measure, range) => {
    const { totals, samples, calls, threads } = profile;
    const selection = { measure, range, threads: [], keeps: new Uint8Array(threads.length).fill(1) };
    return weigh(profile, selection, { totals: totals.thread, samples: samples.thread, calls: calls.thread }, threads.length);
  },
);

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

/**
 * @param {Scene} scene
 * @param {number} row a thread, or ALL_THREADS
 * @param {TimeAxis} axis
 * @returns {TrackBins}
 */
function fillTrack({ profile, shape, selection, matches }, row, axis) {
  const { samples, calls } = profile;
  const { weights, traced } = selection.measure;
  const [all, away, matched] = [0, 1, 2].map(() => new Float64Array(axis.width));
  const lengthOf = sampleLengths(profile);
  const isAway = profile.events.map((event) => event.kind === "off-cpu");
  /** @type {(node: number, start: number, end: number, weight: number) => void} */
  const add = (node, start, end, weight) => {
    axis.spread(all, start, end, weight);
    if (matches?.stacks[node]) axis.spread(matched, start, end, weight);
  };
  for (const thread of row === ALL_THREADS ? profile.threads.keys() : [row]) {
    const positions = samples.byThread[thread];
    for (let at = 0; at < positions.length; at++) {
      const i = positions[at];
      if (weights[samples.event[i]] === UNUSED) continue;
      const end = samples.time[i] + lengthOf(i);
      const weight = weights[samples.event[i]] || samples.weight[i];
      add(shape.nodes.samples[i], samples.time[i], end, weight);
      if (isAway[samples.event[i]]) axis.spread(away, samples.time[i], end, weight);
    }
    if (!traced) continue;
    for (const i of calls.byThread[thread]) add(shape.nodes.calls[i], calls.start[i], calls.end[i], calls.end[i] - calls.start[i]);
  }
  return { all, away, matched };
}

/**
 * @param {import("./main.js").Page} page
 * @returns {import("./table.js").Lane<number>}
 */
function trackLane(page) {
  const cacheFor = remembering((/** @type {unknown[]} */ ...key) => ({ key, rows: new Map() }));
  /** @type {(row: number, axis: TimeAxis) => TrackBins} */
  const binsOf = (row, axis) => {
    const scene = page.scene();
    const { rows } = cacheFor(scene.selection.measure, scene.matches, axis.width);
    if (!rows.has(row)) rows.set(row, fillTrack(scene, row, axis));
    return rows.get(row);
  };
  const inTime = () => page.scene().selection.measure.traced || page.scene().unit === NANOSECONDS;
  return {
    range: () => ({ from: 0, to: page.profile.duration }),
    draw(surface, axis, rows) {
      const { keeps, range } = page.scene().selection;
      const highest = greatest(binsOf(ALL_THREADS, axis).all);
      rows.forEach((row, line) => {
        const { all, away, matched } = binsOf(row, axis);
        const full = inTime() && row !== ALL_THREADS ? axis.pixel : highest;
        /** @type {(bins: Float64Array, name: string) => void} */
        const draw = (bins, name) => drawBins(surface, bins, full, (line + 1) * TABLE_ROW - 2, TABLE_ROW - 5, colour(name));
        draw(all, "away");
        draw(all.map((weight, x) => (weight - away[x] > weight / 1e6 ? weight - away[x] : 0)), row === ALL_THREADS || keeps[row] ? "track" : "unchosen");
        draw(matched, "match");
      });
      if (!range) return;
      const [left, right, height] = [Math.floor(axis.x(range.from)), Math.ceil(axis.x(range.to)), rows.length * TABLE_ROW];
      surface.rect(0, 0, left, height, colour("veil"));
      surface.rect(right, 0, axis.width - right, height, colour("veil"));
      for (const x of [left, right - 1]) surface.rect(x, 0, 1, height, colour("accent"));
    },
    describe(row, axis, x) {
      const weight = binsOf(row, axis).all[Math.floor(x)] ?? 0;
      const perSecond = `${asAmount((weight * 1e9) / axis.pixel, "")} ${page.scene().unit}/s`;
      return {
        title: row === ALL_THREADS ? "All threads" : page.profile.threads[row].labels.thread,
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
 * @returns {(scene: Scene) => void}
 */
export function threadTracks(page) {
  const { profile } = page;
  const heaviestFirst = remembering((/** @type {Measure} */ measure) => {
    const { self } = weighThreads(profile, measure, null);
    const threads = numbersBelow(self.length).filter((thread) => self[thread]);
    return threads.sort((a, b) => self[b] - self[a]);
  });
  let weights = new Float64Array(0);
  let whole = 0;
  let rows = [0];
  const weightOf = (/** @type {number} */ row) => (row === ALL_THREADS ? whole : weights[row]);
  /** @type {Table<number>} */
  const table = new Table(page, byId("tracks"), {
    columns: [
      {
        title: "Thread",
        width: profile.hasTimes ? NAME_WIDTH : undefined,
        text: (row) => (row === ALL_THREADS ? `All ${counted(rows.length, "thread")}` : profile.threads[row].labels.thread),
      },
      { title: "Share", width: 60, style: "number", text: (row) => asPercentage(weightOf(row), whole) },
    ],
    lane: profile.hasTimes ? trackLane(page) : undefined,
    isChosen: (row) => page.scene().selection.threads.includes(row),
    choose: (row, adding) => (row === ALL_THREADS ? page.store.update({ threads: "" }) : chooseThreads(page, [row], adding)),
  });
  return ({ selection, state }) => {
    rows = heaviestFirst(selection.measure);
    byId("tracks").hidden = state.view === "trust" || (!profile.hasTimes && (rows.length < 2 || state.tracks === "off"));
    weights = weighThreads(profile, selection.measure, selection.range).self;
    whole = weights.reduce((sum, weight) => sum + weight, 0);
    const hasOwnTracks = state.view === "states" || state.view === "cpus";
    table.show(rows.length < 2 ? rows : state.tracks === "off" || hasOwnTracks ? [ALL_THREADS] : [ALL_THREADS, ...rows]);
  };
}
