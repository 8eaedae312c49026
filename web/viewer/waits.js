// What a blocked thread was waiting in, from the stack that was taken as it left the CPU.
import { countBelow } from "./arrays.js";
import { PAINT_KERNEL, PAINT_MARKER } from "./labels.js";

/** @typedef {import("./profile.js").Profile} Profile */

const CALLERS_NAMED = 3;
// These are on the kernel's side of every wait.
const SCHEDULER_FUNCTION = /schedule|^_*(perf_|trace)/;

/**
 * The sample is taken just before the switch, so it is the last one before the middle of the stretch.
 * @param {Profile} profile
 * @param {number} activity
 */
function findLeavingSample({ samples, schedule, events }, activity) {
  const positions = samples.byThread[schedule.thread[activity]];
  const [start, end] = [schedule.start[activity], schedule.end[activity]];
  const middle = (start + end) / 2;
  const before = countBelow(positions.length, (at) => samples.time[positions[at]] <= middle);
  return positions
    .subarray(0, before)
    .findLast((i) => events[samples.event[i]].kind === "off-cpu" && samples.time[i] + samples.weight[i] >= middle);
}

/**
 * @param {Profile} profile
 * @param {number} activity
 * @returns {[string, string][]}
 */
export function describeWait(profile, activity) {
  const { samples, stacks, frames, names } = profile;
  const sample = findLeavingSample(profile, activity);
  const leafFirst = [];
  for (let stack = sample === undefined ? 0 : samples.stack[sample]; stack; stack = stacks.caller[stack])
    if (!frames.inlined[stacks.item[stack]] && frames.paint[stacks.item[stack]] !== PAINT_MARKER)
      leafFirst.push(stacks.item[stack]);
  const nameOf = (/** @type {number} */ frame) => names[frames.name[frame]].brief;
  const kernel = leafFirst.filter((frame) => frames.paint[frame] === PAINT_KERNEL).map(nameOf);
  const user = leafFirst.filter((frame) => frames.paint[frame] !== PAINT_KERNEL);
  // Of the library that made the system call, only the function that the program called matters.
  const entry = Math.max(0, user.findIndex((frame) => frames.module[frame] !== frames.module[user[0]]) - 1);
  /** @type {[string, string][]} */
  const facts = [
    [
      "Blocked in",
      user
        .slice(entry, entry + 1 + CALLERS_NAMED)
        .map(nameOf)
        .join(" ← "),
    ],
    ["In the kernel", kernel.find((name) => !SCHEDULER_FUNCTION.test(name)) ?? ""],
  ];
  return facts.filter(([, text]) => text);
}
