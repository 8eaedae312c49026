// What ran on each CPU, and how much of them each process used.
import { plainName } from "../names.js";
import { greatest, NONE, numbersBelow, positionsByKey } from "./arrays.js";
import { byId } from "./dom.js";
import { asAmount, asMoment, asPercentage, NANOSECONDS } from "./format.js";
import {
  ACTIVITY_NAMES,
  activityAt,
  cover,
  INTERRUPT,
  lengthWithin,
  RUNNING,
  SOFT_INTERRUPT,
  timesOf,
  within,
} from "./schedule.js";
import { fit } from "./surface.js";
import { Table, TABLE_ROW } from "./table.js";
import { drawTable } from "./table_drawing.js";
import { colour } from "./theme.js";
import { drawBins } from "./time_axis.js";
import { chooseThreads, nameWidth } from "./tracks.js";

/**
 * @typedef {import("./main.js").Page} Page
 * @typedef {import("./profile.js").Profile} Profile
 * @typedef {{name: string, threads: number[], rank: number, time: number}} ProcessRow
 * @typedef {{cpu: number, lists: Record<number, Int32Array>, time: number}} CpuRow `lists` is by kind
 */

// The busiest processes have a colour each, and the rest share one.
const PROCESS_COLOURS = 6;
const INTERRUPT_HEIGHT = 4;
const RUN_HEIGHT = TABLE_ROW - INTERRUPT_HEIGHT - 3;

/** @param {ProcessRow} process */
function processColour({ rank }) {
  return colour(rank < PROCESS_COLOURS ? `process-${rank}` : "process-other");
}

/**
 * @param {Profile["schedule"]} schedule
 * @param {Int32Array[]} lists
 * @param {import("./range.js").Range} range
 */
function runningTime(schedule, lists, range) {
  let time = 0;
  for (const list of lists)
    for (const i of within(schedule, list, range))
      if (schedule.kind[i] === RUNNING) time += lengthWithin(schedule, i, range);
  return time;
}

/**
 * Ranked over the whole recording, so that colours stay as the range changes.
 * @param {Profile} profile
 */
function findProcesses({ threads, schedule, whole }) {
  /** @type {Map<number, ProcessRow>} */
  const processes = new Map();
  const ofThread = threads.map(({ pid, labels }, thread) => {
    const process = processes.get(pid) ?? { name: labels.process, threads: [], rank: 0, time: 0 };
    processes.set(pid, process);
    process.threads.push(thread);
    process.time += runningTime(schedule, [schedule.byThread[thread]], whole);
    return process;
  });
  // A process is known by the last name that it had.
  for (const thread of schedule.thread) if (thread !== NONE) ofThread[thread].name = threads[thread].labels.process;
  const ranked = [...processes.values()].sort((a, b) => b.time - a.time);
  ranked.forEach((process, rank) => (process.rank = rank));
  return { ranked, ofThread };
}

/**
 * @param {Profile["schedule"]} schedule
 * @returns {CpuRow[]}
 */
function findCpus({ cpu, kind }) {
  const numbers = [...new Set(cpu)].filter((number) => number !== NONE).sort((a, b) => a - b);
  const places = new Map(numbers.map((number, place) => [number, place]));
  const kinds = ACTIVITY_NAMES.length;
  const keys = cpu.map((number, i) => (number === NONE ? NONE : (places.get(number) ?? 0) * kinds + kind[i]));
  const lists = positionsByKey(keys, numbers.length * kinds);
  return numbersBelow(numbers.length).map((place) => ({
    cpu: numbers[place],
    lists: lists.slice(place * kinds, (place + 1) * kinds),
    time: 0,
  }));
}

/**
 * Each pixel is as high as the CPU was busy, in the colour of the longest run there.
 * @param {import("./surface.js").Surface} surface
 * @param {import("./time_axis.js").TimeAxis} axis
 * @param {Profile} profile
 * @param {Int32Array} runs
 * @param {(thread: number) => string} colourOf
 */
function drawRuns(surface, axis, profile, runs, colourOf) {
  const { schedule } = profile;
  const busy = cover(schedule, runs, RUNNING, axis);
  const owners = new Int32Array(axis.width).fill(NONE);
  const longest = new Float64Array(axis.width);
  for (const i of within(schedule, runs, axis)) {
    const left = axis.x(schedule.start[i]);
    const right = axis.x(schedule.end[i]);
    for (let x = Math.floor(left); x < right; x++) {
      const share = Math.min(right, x + 1) - Math.max(left, x);
      if (share > longest[x]) [longest[x], owners[x]] = [share, i];
    }
  }
  for (let left = 0, right = 1; left < axis.width; left = right++) {
    while (owners[right] === owners[left]) right++;
    const thread = schedule.thread[owners[left]];
    if (!profile.threads[thread]) continue;
    surface.move(left, 0);
    drawBins(
      surface,
      busy.subarray(left, right - Number(right - left > 3)),
      axis.pixel,
      RUN_HEIGHT,
      RUN_HEIGHT,
      colourOf(thread),
    );
    surface.move(-left, 0);
    const text = right - left > 30 && fit(plainName(profile.threads[thread].labels.comm), right - left - 8);
    if (text) surface.text(text, left + 4, RUN_HEIGHT / 2, colour("box-ink"));
  }
}

/**
 * @param {Page} page
 * @param {ProcessRow[]} processOfThread
 * @returns {import("./table.js").Lane<CpuRow>}
 */
function cpuLane(page, processOfThread) {
  const { schedule, threads, strings } = page.profile;
  return {
    range: () => page.scene().range,
    draw(surface, axis, rows) {
      const { keeps } = page.scene().selection;
      const colourOf = (/** @type {number} */ thread) =>
        keeps[thread] ? processColour(processOfThread[thread]) : colour("faint");
      rows.forEach(({ lists }, line) => {
        surface.move(0, line * TABLE_ROW + 2);
        drawRuns(surface, axis, page.profile, lists[RUNNING], colourOf);
        for (const kind of [SOFT_INTERRUPT, INTERRUPT]) {
          // However brief, they are drawn in full: most last microseconds.
          const bins = cover(schedule, lists[kind], kind, axis);
          const fill = colour(kind === INTERRUPT ? "interrupt" : "soft-interrupt");
          drawBins(surface, bins, Number.MIN_VALUE, TABLE_ROW - 3, INTERRUPT_HEIGHT - 1, fill);
        }
        surface.move(0, -line * TABLE_ROW - 2);
      });
    },
    describe({ lists, cpu }, axis, x, y) {
      const at = (/** @type {number} */ kind) => activityAt(schedule, lists[kind], axis, x, Number(kind !== RUNNING));
      const i = (y > RUN_HEIGHT ? (at(INTERRUPT) ?? at(SOFT_INTERRUPT)) : undefined) ?? at(RUNNING);
      if (i === undefined) return null;
      const title = threads[schedule.thread[i]]?.labels.thread ?? strings[schedule.name[i]];
      return { title, remark: `${ACTIVITY_NAMES[schedule.kind[i]]} on CPU ${cpu}`, facts: timesOf(schedule, i) };
    },
  };
}

/**
 * @param {Page} page
 * @returns {import("./table.js").Lane<ProcessRow>}
 */
function usageLane(page) {
  const { schedule } = page.profile;
  /** @type {(process: ProcessRow, axis: import("./time_axis.js").TimeAxis) => Float64Array} */
  const usage = ({ threads }, axis) =>
    threads.reduce(
      (bins, thread) => cover(schedule, schedule.byThread[thread], RUNNING, axis, bins),
      new Float64Array(axis.width),
    );
  return {
    range: () => page.scene().range,
    draw(surface, axis, rows) {
      rows.forEach((process, line) => {
        const bins = usage(process, axis);
        const full = Math.max(axis.pixel, greatest(bins));
        drawBins(surface, bins, full, (line + 1) * TABLE_ROW - 2, TABLE_ROW - 5, processColour(process));
      });
    },
    describe: (process, axis, x) => ({
      title: process.name,
      facts: [
        ["At", asMoment(axis.time(x), axis.pixel)],
        ["Of one CPU", `${Math.round((100 * (usage(process, axis)[Math.floor(x)] ?? 0)) / axis.pixel)}%`],
      ],
    }),
  };
}

/**
 * @param {Page} page
 * @returns {import("./main.js").View}
 */
export function cpusView(page) {
  const { schedule } = page.profile;
  const cpus = findCpus(schedule);
  const processes = findProcesses(page.profile);
  const length = () => page.scene().range.to - page.scene().range.from;
  /** @type {import("./table.js").Column<{time: number}>[]} */
  const figures = [
    { title: "Usage", width: 68, style: "number", text: ({ time }) => asPercentage(time, length()) },
    { title: "Running", width: 80, needs: 600, style: "number", text: ({ time }) => asAmount(time, NANOSECONDS) },
  ];
  /** @type {Table<CpuRow>} */
  const cpuTable = new Table(page, byId("cpu-list"), {
    columns: [{ title: "CPU", width: nameWidth, text: ({ cpu }) => `CPU ${cpu}` }, ...figures],
    lane: cpuLane(page, processes.ofThread),
    whenEmpty: "The recording does not say which CPU ran what. Record with --sample-cpu.",
  });
  /** @type {Table<ProcessRow>} */
  const usageTable = new Table(page, byId("usage-list"), {
    columns: [{ title: "Process", width: nameWidth, text: ({ name }) => name, swatch: processColour }, ...figures],
    lane: usageLane(page),
    choose: ({ threads }, adding) => chooseThreads(page, threads, adding),
    whenEmpty: "None of these threads ran in this range.",
  });
  return {
    show({ range, selection }) {
      cpuTable.show(cpus.map((row) => ({ ...row, time: runningTime(schedule, [row.lists[RUNNING]], range) })));
      const rows = processes.ranked.map((process) => {
        const threads = process.threads.filter((thread) => selection.keeps[thread]);
        const lists = threads.map((thread) => schedule.byThread[thread]);
        return { ...process, threads, time: runningTime(schedule, lists, range) };
      });
      usageTable.show(rows.filter(({ time }) => time).sort((a, b) => b.time - a.time));
      const interrupts = [
        [ACTIVITY_NAMES[INTERRUPT], colour("interrupt")],
        [ACTIVITY_NAMES[SOFT_INTERRUPT], colour("soft-interrupt")],
      ].filter((_, i) => cpus.some(({ lists }) => lists[INTERRUPT + i].length));
      return [["idle, or not recorded", colour("paper")], ...interrupts];
    },
    laneStart: () => cpuTable.laneStart(),
    lacks: () => (schedule.start.length ? "" : "no-schedule"),
    drawings: [cpuTable, usageTable].map((table) => (surface) => drawTable(table, surface)),
  };
}
