// Each thread's states over time, and who woke it.
import { NONE, positionsByKey } from "./arrays.js";
import { byId } from "./dom.js";
import { asAmount, NANOSECONDS, withCommas } from "./format.js";
import {
  ACTIVITY_NAMES,
  activityAt,
  BLOCKED,
  cover,
  lengthWithin,
  RUNNING,
  timesOf,
  WAITING,
  within,
} from "./schedule.js";
import { Table, TABLE_ROW } from "./table.js";
import { colour } from "./theme.js";
import { drawBins } from "./time_axis.js";
import { chooseThreads, NAME_WIDTH } from "./tracks.js";

/**
 * @typedef {import("./profile.js").Profile} Profile
 * @typedef {{name: string, threads: number[], activities: Int32Array}} Task a thread, whatever names it has had
 * @typedef {Task & {times: number[], longestWait: number, switches: number}} StateRow
 */

// With more, they would hide the states.
const MOST_WAKE_LINES = 120;

/**
 * @param {Profile} profile
 * @returns {Task[]}
 */
function findTasks({ threads, schedule }) {
  // The threads are sorted, so those of one task are neighbours.
  const firsts = new Int32Array(threads.length);
  threads.forEach(
    ({ pid, tid }, i) => (firsts[i] = threads[i - 1]?.pid === pid && threads[i - 1].tid === tid ? firsts[i - 1] : i),
  );
  const members = positionsByKey(firsts, threads.length);
  const keys = schedule.thread.map((thread) => firsts[thread] ?? NONE);
  return positionsByKey(keys, threads.length).flatMap((activities, first) => {
    const last = threads[schedule.thread[activities[activities.length - 1]]];
    return last ? [{ name: last.labels.thread, threads: [...members[first]], activities }] : [];
  });
}

/**
 * As `perflame report --sched` does.
 * @param {Profile["schedule"]} schedule
 * @param {Task} task
 * @param {import("./analysis.js").Range} range
 * @returns {StateRow}
 */
function sumStates(schedule, task, range) {
  const { kind, start, end } = schedule;
  const row = { ...task, times: [0, 0, 0], longestWait: 0, switches: 0 };
  let before = NONE;
  for (const i of within(schedule, task.activities, range)) {
    const length = lengthWithin(schedule, i, range);
    row.times[kind[i]] += length;
    if (kind[i] === WAITING) row.longestWait = Math.max(row.longestWait, length);
    if (kind[before] === RUNNING && kind[i] !== RUNNING && end[before] === start[i]) row.switches++;
    before = i;
  }
  return row;
}

/**
 * A line from each waker's row to the thread that it woke.
 * @param {import("./surface.js").Surface} surface
 * @param {import("./time_axis.js").TimeAxis} axis
 * @param {Profile["schedule"]} schedule
 * @param {StateRow[]} rows
 */
function drawWakeUps(surface, axis, schedule, rows) {
  const middles = new Map(rows.flatMap((row, line) => row.threads.map((thread) => [thread, (line + 0.5) * TABLE_ROW])));
  const wakeUps = [];
  for (const [line, { activities }] of rows.entries()) {
    const to = (line + 0.5) * TABLE_ROW;
    for (const i of within(schedule, activities, axis)) {
      const from = middles.get(schedule.waker[i]);
      if (from && from !== to && schedule.end[i] <= axis.to)
        wakeUps.push({ x: Math.floor(axis.x(schedule.end[i])), from, to });
      if (wakeUps.length > MOST_WAKE_LINES) return;
    }
  }
  for (const { x, from, to } of wakeUps) {
    surface.rect(x, Math.min(from, to), 1, Math.abs(to - from), colour("wake"));
    for (let step = 1; step <= 2; step++)
      surface.rect(x - step, to - Math.sign(to - from) * 2 * step - 1, 2 * step + 1, 2, colour("wake"));
  }
}

/**
 * @param {import("./main.js").Page} page
 * @returns {import("./table.js").Lane<StateRow>}
 */
function stateLane(page) {
  const { schedule, threads, strings } = page.profile;
  return {
    range: () => page.scene().range,
    draw(surface, axis, rows) {
      rows.forEach(({ activities }, line) => {
        const bottom = (line + 1) * TABLE_ROW - 3;
        const running = cover(schedule, activities, RUNNING, axis);
        const runnable = cover(schedule, activities, WAITING, axis, running.slice());
        // Heights tell the states apart too, for readers to whom the colours do not.
        const tall = runnable.map((time, x) => 0.6 * time + 0.4 * running[x]);
        drawBins(surface, cover(schedule, activities, BLOCKED, axis), axis.pixel, bottom, 3, colour("blocked"));
        drawBins(surface, tall, axis.pixel, bottom, TABLE_ROW - 6, colour("waiting"));
        drawBins(surface, running, axis.pixel, bottom, TABLE_ROW - 6, colour("running"));
      });
      drawWakeUps(surface, axis, schedule, rows);
    },
    describe({ activities }, axis, x) {
      const i = activityAt(schedule, activities, axis, x);
      if (i === undefined) return null;
      /** @type {[string, string][]} */
      const facts = [["State", ACTIVITY_NAMES[schedule.kind[i]]], ...timesOf(schedule, i)];
      if (schedule.kind[i] !== BLOCKED && schedule.cpu[i] !== NONE) facts.push(["CPU", String(schedule.cpu[i])]);
      const waker = strings[schedule.name[i]] || threads[schedule.waker[i]]?.labels.thread;
      if (waker) facts.push(["Woken by", waker]);
      if (schedule.kind[i] === BLOCKED && schedule.kind[activities[activities.indexOf(i) + 1]] === RUNNING)
        facts.push(["Wake-up", "not recorded, so this includes the wait for a CPU"]);
      return { title: threads[schedule.thread[i]].labels.thread, facts };
    },
  };
}

/**
 * @param {import("./main.js").Page} page
 * @returns {import("./main.js").View}
 */
export function statesView(page) {
  const nameOf = (/** @type {StateRow} */ row) => row.name;
  const tasks = findTasks(page.profile);
  /** @type {(title: string, width: number, key: (row: StateRow) => number) => import("./table.js").Column<StateRow>} */
  const time = (title, width, key) => ({
    title,
    width,
    style: "number",
    key,
    text: (row) => asAmount(key(row), NANOSECONDS),
  });
  const table = new Table(page, byId("state-list"), {
    columns: [
      { title: "Thread", width: NAME_WIDTH, text: nameOf },
      time("Running", 80, (row) => row.times[RUNNING]),
      time("Waiting", 76, (row) => row.times[WAITING]),
      time("Longest wait", 104, (row) => row.longestWait),
      time("Blocked", 76, (row) => row.times[BLOCKED]),
      { ...time("Switches", 80, (row) => row.switches), text: (row) => withCommas(row.switches) },
    ],
    lane: stateLane(page),
    sortField: "order",
    choose: (row, adding) => chooseThreads(page, row.threads, adding),
    whenEmpty: "The scheduler's events say nothing of these threads in this range.",
  });
  return {
    show({ profile, range, selection }) {
      const chosen = tasks.filter(({ threads }) => threads.some((thread) => selection.keeps[thread]));
      table.show(
        chosen.map((task) => sumStates(profile.schedule, task, range)).filter(({ times }) => times.some(Boolean)),
      );
      const states = ["running", "waiting", "blocked"].map((name, kind) => [ACTIVITY_NAMES[kind], colour(name)]);
      return [...states, ["wake-up", colour("wake")]];
    },
    laneStart: table.laneStart(),
    lacks: ({ profile }) => (profile.schedule.start.length ? "" : "no-schedule"),
    drawings: [(surface) => table.draw(surface)],
  };
}
