// The calls that probes have timed, as rows above a thread's flame chart.
import { NONE } from "./arrays.js";
import { addBox, CROWD, NARROWEST_BOX } from "./box_canvas.js";
import { asDuration, asStretch } from "./format.js";
import { writeRange } from "./range.js";
import { positionsOf } from "./tasks.js";

// By enum call_outcome in src/profile/call_timing.h. The first two have a known duration.
const OUTCOMES = [
  "returned",
  "an exception or a longjmp",
  "it was open at the start",
  "it was open at the end",
  "it was left at an unknown time",
  "an event was lost",
];
const WHOLE_OUTCOMES = 2;
const MOST_ROWS = 16;

/**
 * Each call takes the first row that is free, which nests those that nest. An empty row parts them from the samples.
 * @param {import("./analysis.js").Scene} scene
 * @param {import("./tasks.js").Task} task
 * @param {import("./time_axis.js").TimeAxis} axis
 * @param {import("./state.js").Store} store
 */
export function layOutProbedCalls({ profile, shape }, task, axis, store) {
  const { probed, stacks } = profile;
  /** @type {import("./box_canvas.js").Box[][]} */
  const rows = [];
  /** @type {(row: number, label: number, from: number, to: number, facts: () => [string, string][]) => void} */
  const add = (row, label, from, to, facts) => {
    const left = axis.x(Math.max(from, axis.from));
    addBox(rows, row, {
      left,
      right: Math.max(axis.x(Math.min(to, axis.to)), left + 1),
      label,
      facts: () => [...facts(), ["From", asStretch(from, to)]],
      choose: () => store.update({ time: writeRange(profile, { from, to }) }),
    });
  };
  /** By row, the calls that were too short to draw. @type {({from: number, to: number, count: number} | null)[]} */
  const crowds = [];
  /** @param {number} row */
  const closeCrowd = (row) => {
    const crowd = crowds[row];
    if (crowd) add(row, CROWD, crowd.from, crowd.to, () => [["Traced calls", crowd.count.toLocaleString("en")]]);
    crowds[row] = null;
  };
  /** By row, when its last call ends. @type {number[]} */
  const ends = [];
  for (const call of positionsOf(task, probed.byThread, probed.start)) {
    const [from, to, outcome] = [probed.start[call], probed.end[call], probed.outcome[call]];
    const label = shape.frameLabels[stacks.item[probed.stack[call]]];
    if (from > axis.to) break;
    if (to < axis.from || label === NONE) continue;
    let row = 0;
    while (ends[row] > from) row++;
    if (row >= MOST_ROWS) continue;
    ends[row] = to;
    const isNarrow = to - from < NARROWEST_BOX * axis.pixel;
    if (!isNarrow || from - (crowds[row]?.to ?? from) > axis.pixel) closeCrowd(row);
    if (isNarrow) crowds[row] = { from: crowds[row]?.from ?? from, to, count: (crowds[row]?.count ?? 0) + 1 };
    else
      add(row, label, from, to, () =>
        outcome >= WHOLE_OUTCOMES
          ? [["Not timed", OUTCOMES[outcome]]]
          : [["Traced call", asDuration(to - from) + (outcome ? `, until ${OUTCOMES[outcome]}` : "")]],
      );
  }
  crowds.forEach((_, row) => closeCrowd(row));
  return rows.length ? [...rows, []] : rows;
}
