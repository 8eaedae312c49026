// Each thread's states over time, and who woke it.
import { NONE } from "./arrays.js";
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
import { drawTable } from "./table_drawing.js";
import { abbreviateTask, positionsOf } from "./tasks.js";
import { colour } from "./theme.js";
import { drawBins } from "./time_axis.js";
import { chooseThreads, nameWidth } from "./tracks.js";
import { describeWait } from "./waits.js";

/**
 * @typedef {import("./profile.js").Profile} Profile
 * @typedef {import("./tasks.js").Task & {activities: Int32Array}} Task
 * @typedef {Task & {times: number[], longestWait: number, switches: number}} StateRow
 */

// With more, they would hide the states.
const MOST_WAKE_LINES = 120;

/**
 * As `perflame report --sched` does.
 * @param {Profile["schedule"]} schedule
 * @param {Task} task
 * @param {import("./range.js").Range} range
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
 * @param {Profile} profile
 * @param {Int32Array} activities of one task
 * @param {number} i one of them
 * @returns {import("./tooltip.js").Description}
 */
function describeActivity(profile, activities, i) {
  const { schedule, threads, strings } = profile;
  const isBlocked = schedule.kind[i] === BLOCKED;
  /** @type {[string, string][]} */
  const facts = [["State", ACTIVITY_NAMES[schedule.kind[i]]], ...timesOf(schedule, i)];
  if (isBlocked) facts.push(...describeWait(profile, i));
  else if (schedule.cpu[i] !== NONE) facts.push(["CPU", String(schedule.cpu[i])]);
  const waker = strings[schedule.name[i]] || threads[schedule.waker[i]]?.labels.thread;
  if (waker) facts.push(["Woken by", waker]);
  if (isBlocked && schedule.kind[activities[activities.indexOf(i) + 1]] === RUNNING)
    facts.push(["Wake-up", "not recorded, so this includes the wait for a CPU"]);
  return { title: threads[schedule.thread[i]].labels.thread, facts };
}

/**
 * The chosen tasks, and those that woke one of them in the range.
 * @param {import("./analysis.js").Scene} scene
 * @param {Task[]} tasks
 */
function withWakers({ profile: { schedule }, selection: { keeps }, range }, tasks) {
  const shown = keeps.slice();
  for (const { activities } of tasks.filter(({ threads }) => keeps[threads[0]]))
    for (const i of within(schedule, activities, range)) if (schedule.waker[i] !== NONE) shown[schedule.waker[i]] = 1;
  return tasks.filter(({ threads }) => threads.some((thread) => shown[thread]));
}

/**
 * @param {import("./main.js").Page} page
 * @returns {import("./table.js").Lane<StateRow>}
 */
function stateLane(page) {
  const { schedule } = page.profile;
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
      return i === undefined ? null : describeActivity(page.profile, activities, i);
    },
    stretchBeside({ activities }, present, step) {
      const shown = within(schedule, activities, page.scene().range).filter((i) => schedule.end[i] > schedule.start[i]);
      const i = present
        ? shown[shown.findIndex((i) => schedule.start[i] === present.from) + step]
        : shown.at(Math.min(step, 0));
      if (i === undefined) return null;
      return { from: schedule.start[i], to: schedule.end[i], ...describeActivity(page.profile, activities, i) };
    },
  };
}

/**
 * @param {import("./main.js").Page} page
 * @returns {import("./main.js").View}
 */
export function statesView(page) {
  const nameOf = (/** @type {StateRow} */ row) => row.name;
  const { schedule } = page.profile;
  const tasks = page.profile.tasks.map((task) => ({
    ...task,
    activities: positionsOf(task, schedule.byThread, schedule.start),
  }));
  const isChosen = (/** @type {StateRow} */ { threads }) => page.scene().selection.threads.includes(threads[0]);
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
      { title: "Thread", width: nameWidth, text: nameOf, name: abbreviateTask },
      time("Running", 80, (row) => row.times[RUNNING]),
      { ...time("Waiting", 76, (row) => row.times[WAITING]), needs: 900 },
      { ...time("Longest wait", 104, (row) => row.longestWait), needs: 1200 },
      { ...time("Blocked", 76, (row) => row.times[BLOCKED]), needs: 600 },
      { ...time("Switches", 80, (row) => row.switches), needs: 1100, text: (row) => withCommas(row.switches) },
    ],
    lane: stateLane(page),
    sortField: "order",
    isChosen,
    choose: (row, adding) => chooseThreads(page, row.threads, adding),
    whenEmpty: "The scheduler's events say nothing of these threads in this range.",
  });
  return {
    show(scene) {
      const rows = withWakers(scene, tasks).map((task) => sumStates(schedule, task, scene.range));
      table.show(rows.filter(({ times }) => times.some(Boolean)));
      const states = ["running", "waiting", "blocked"].map((name, kind) => [ACTIVITY_NAMES[kind], colour(name)]);
      return [...states, ["wake-up", colour("wake")]];
    },
    laneStart: () => table.laneStart(),
    lacks: ({ profile }) => (profile.schedule.start.length ? "" : "no-schedule"),
    drawings: [(surface) => drawTable(table, surface)],
  };
}
