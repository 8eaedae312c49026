// Adding up the samples that the user has selected.
import { countBelow, NONE } from "./arrays.js";
import { placesInside } from "./call_choice.js";
import { addLiveHeap, hasHeapHistory, LIVE_EVENT } from "./heap.js";
import { UNUSED } from "./measure.js";

/**
 * @typedef {import("./profile.js").Profile} Profile
 * @typedef {import("./analysis.js").Selection} Selection
 * @typedef {{totals: Int32Array, samples: Int32Array, calls: Int32Array}} Places for each entry of a profile's lists;
 *   NONE leaves it out
 */

/**
 * @param {Profile["samples"]} samples
 * @param {Selection} selection
 * @param {Int32Array} places
 * @param {Float64Array} sums
 * @returns {number} how many it took
 */
function addSamples({ time, thread, event, weight, duration }, { measure, range, keeps }, places, sums) {
  const weights = measure.weights.map((fixed, event) => (range && measure.stretches[event] ? UNUSED : fixed));
  const { paces } = measure;
  const first = range ? countBelow(time.length, (i) => time[i] < range.from) : 0;
  const end = range ? countBelow(time.length, (i) => time[i] <= range.to) : time.length;
  let count = 0;
  for (let i = first; i < end; i++) {
    const fixed = weights[event[i]];
    if (fixed === UNUSED || keeps[thread[i]] === 0 || places[i] === NONE) continue;
    sums[places[i]] += fixed > 0 ? fixed : paces[event[i]] > 0 ? duration[i] : weight[i];
    count++;
  }
  return count;
}

/**
 * Adds what lies within the range of each stretch off the CPU, which may begin at any time before.
 * @param {Profile["samples"]} samples
 * @param {Selection} selection
 * @param {Int32Array} places
 * @param {Float64Array} sums
 * @returns {number} how many it took
 */
function addCutStretches({ time, thread, event, weight }, { measure, range, keeps }, places, sums) {
  if (!range || !measure.stretches.includes(1)) return 0;
  let count = 0;
  for (let i = 0; i < time.length && time[i] < range.to; i++) {
    const overlap = Math.min(time[i] + weight[i], range.to) - Math.max(time[i], range.from);
    if (overlap <= 0 || !measure.stretches[event[i]] || !keeps[thread[i]] || places[i] === NONE) continue;
    sums[places[i]] += measure.weights[event[i]] || overlap;
    count++;
  }
  return count;
}

/**
 * @param {Profile["totals"]} totals
 * @param {Selection} selection
 * @param {Int32Array} places
 * @param {Float64Array} sums
 * @returns {number} how many samples it took
 */
function addTotals({ thread, event, weight, count }, { measure: { weights, paces }, keeps }, places, sums) {
  let samples = 0;
  for (let i = 0; i < weight.length; i++) {
    const fixed = weights[event[i]] || paces[event[i]];
    if (fixed === UNUSED || keeps[thread[i]] === 0 || places[i] === NONE) continue;
    sums[places[i]] += fixed > 0 ? fixed * count[i] : weight[i];
    samples += count[i];
  }
  return samples;
}

/**
 * @param {Profile["calls"]} calls
 * @param {import("./range.js").Range} range
 * @param {Uint8Array} keeps
 * @param {Int32Array} places
 * @param {Float64Array} sums
 */
function addCalls({ start, end, thread, counts }, { from, to }, keeps, places, sums) {
  for (let i = 0; i < start.length; i++) {
    const overlap = Math.min(end[i], to) - Math.max(start[i], from);
    if (overlap > 0 && counts[i] && keeps[thread[i]] && places[i] !== NONE) sums[places[i]] += overlap;
  }
}

/**
 * The selected weight at each place, and the number of samples. Where totals have no times, a hardware trace's calls
 * share them out over a range.
 * @param {Profile} profile
 * @param {Selection} selection
 * @param {Places} allPlaces
 * @param {number} placeCount
 */
export function weigh(profile, selection, allPlaces, placeCount) {
  const { totals, samples, calls, exact, whole } = profile;
  const places = selection.calls ? placesInside(allPlaces, selection.calls) : allPlaces;
  const { range, measure, keeps } = selection;
  const weights = new Float64Array(placeCount + 1);
  if (range && measure.event === LIVE_EVENT && hasHeapHistory(profile.events)) {
    addLiveHeap(profile, range, keeps, places.samples, weights);
    return { weights, count: 0 };
  }
  let count = addSamples(samples, selection, places.samples, weights);
  count += addCutStretches(samples, selection, places.samples, weights);
  if (!range && !selection.calls) count += addTotals(totals, selection, places.totals, weights);
  else if (measure.traced) addCalls(calls, range ?? whole, keeps, places.calls, weights);
  return { weights, count: exact ? 0 : count };
}
