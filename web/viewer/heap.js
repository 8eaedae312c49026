// What was live in a heap profile at any time. src/profile/heap.h describes the events that tell.
import { NONE, remembering } from "./arrays.js";

/** @typedef {import("./profile.js").Profile} Profile */

export const LIVE_EVENT = "live";
/** All their samples are of one moment. */
export const MOMENTARY_EVENTS = ["peak", LIVE_EVENT];

const HISTORY_SIGNS = new Map([
  ["heap:obtained", 1],
  ["heap:released", -1],
]);

/** By event: 1 if its samples add to the live heap, -1 if they take from it, else 0. */
export const historySigns = remembering((/** @type {Profile["events"]} */ events) =>
  Int8Array.from(events, ({ name, timedCount }) => (timedCount && HISTORY_SIGNS.get(name)) || 0),
);

/** @param {Profile["events"]} events */
export function hasHeapHistory(events) {
  return historySigns(events).includes(1);
}

/**
 * Adds what was live at the end of the range, whenever it was allocated.
 * @param {Profile} profile
 * @param {import("./range.js").Range} range
 * @param {Uint8Array} keeps
 * @param {Int32Array} places
 * @param {Float64Array} sums
 */
export function addLiveHeap({ events, samples: { time, thread, event, weight } }, range, keeps, places, sums) {
  const signs = historySigns(events);
  for (let i = 0; i < time.length && time[i] <= range.to; i++)
    if (keeps[thread[i]] && places[i] !== NONE) sums[places[i]] += signs[event[i]] * weight[i];
}
