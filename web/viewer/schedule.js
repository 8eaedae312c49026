// Questions to the schedule: see `struct activity` in src/profile/timeline.h.
import { countBelow } from "./arrays.js";
import { asDuration, asStretch } from "./format.js";

/**
 * @typedef {import("./profile.js").Profile["schedule"]} Schedule
 * @typedef {import("./range.js").Range} Range
 * @typedef {import("./time_axis.js").TimeAxis} TimeAxis
 */

export const [RUNNING, WAITING, BLOCKED, INTERRUPT, SOFT_INTERRUPT] = [0, 1, 2, 3, 4];
export const ACTIVITY_NAMES = ["running", "waiting for a CPU", "blocked", "interrupt", "soft interrupt"];

/**
 * Those of a list that touch a range.
 * @param {Schedule} schedule
 * @param {Int32Array} activities in order, and without overlaps
 * @param {Range} range
 */
export function within({ start, end }, activities, { from, to }) {
  return activities.subarray(
    countBelow(activities.length, (at) => end[activities[at]] < from),
    countBelow(activities.length, (at) => start[activities[at]] <= to),
  );
}

/**
 * @param {Schedule} schedule
 * @param {number} activity
 * @param {Range} range
 */
export function lengthWithin({ start, end }, activity, { from, to }) {
  return Math.max(0, Math.min(end[activity], to) - Math.max(start[activity], from));
}

/**
 * The one that takes the most of a pixel.
 * @param {Schedule} schedule
 * @param {Int32Array} activities
 * @param {TimeAxis} axis
 * @param {number} x
 * @param {number} [reach] in pixels
 */
export function activityAt(schedule, activities, axis, x, reach = 0) {
  const pixel = { from: axis.time(x - reach), to: axis.time(x + 1 + reach) };
  const near = Array.from(within(schedule, activities, pixel));
  return near.sort((a, b) => lengthWithin(schedule, b, pixel) - lengthWithin(schedule, a, pixel)).at(0);
}

/**
 * Adds to each pixel's bin the time that activities of one kind take there.
 * @param {Schedule} schedule
 * @param {Int32Array} activities
 * @param {number} wanted
 * @param {TimeAxis} axis
 */
export function cover(schedule, activities, wanted, axis, bins = new Float64Array(axis.width)) {
  const { start, end, kind } = schedule;
  for (const i of within(schedule, activities, axis))
    if (kind[i] === wanted) axis.spread(bins, start[i], end[i], end[i] - start[i]);
  return bins;
}

/**
 * @param {Schedule} schedule
 * @param {number} activity
 * @returns {[string, string][]}
 */
export function timesOf({ start, end }, activity) {
  return [
    ["For", asDuration(end[activity] - start[activity])],
    ["From", asStretch(start[activity], end[activity])],
  ];
}
