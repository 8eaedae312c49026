// What is being weighed: one event, or a clock that is made of several. This follows --event and --clock.
import { NANOSECONDS } from "./format.js";
import { hasHeapHistory, historySigns, LIVE_EVENT, MOMENTARY_EVENTS } from "./heap.js";

export const UNUSED = -1;
export const OWN_WEIGHT = 0;

/**
 * @typedef {import("./profile.js").Profile} Profile
 * @typedef {import("./profile.js").ProfileEvent} ProfileEvent
 */

/**
 * @typedef {object} Measure
 * @property {string} clock
 * @property {string} event the one that stands for it in the list of events; "all" for several
 * @property {string} name
 * @property {string} unit
 * @property {Float64Array} weights by event: UNUSED, OWN_WEIGHT, or what each of its samples weighs
 * @property {Float64Array} paces by event: if its samples weigh their durations, the usual one; else 0
 * @property {Uint8Array} stretches by event: whether its samples are times off the CPU, which a range cuts
 * @property {boolean} traced its times are those of a hardware trace's calls
 */

/**
 * @param {Profile} profile
 * @param {string} clock
 * @param {ProfileEvent[]} events
 * @returns {Measure | null}
 */
function combine(profile, clock, events) {
  if (!events.length) return null;
  const unit = events[events.length - 1].unit;
  // In wall time, cycles stand for the time between their samples.
  const converts = (/** @type {ProfileEvent} */ event) => event.unit !== unit;
  if (events.some((event) => converts(event) && !(unit === NANOSECONDS && event.frequency))) return null;
  const names = [...new Set(events.map((event) => event.name))];
  return {
    clock,
    event: clock === "cpu" && names.length > 1 ? "all" : names[0],
    name: names.length > 3 ? `${names.length} events` : names.join(" + "),
    unit,
    weights: Float64Array.from(profile.events, (event) => (events.includes(event) ? OWN_WEIGHT : UNUSED)),
    paces: Float64Array.from(profile.events, (event) =>
      events.includes(event) && converts(event) ? Math.floor(1e9 / event.frequency) : 0,
    ),
    stretches: Uint8Array.from(profile.events, (event) =>
      Number(events.includes(event) && event.kind === "off-cpu" && event.unit === NANOSECONDS),
    ),
    traced: profile.calls.start.length > 0 && events.some((event) => !event.timedCount),
  };
}

/**
 * Of an event that is not shown at first, the page has timed samples or nothing. Beside waits, a clock that has no
 * samples still says something: that nothing ran.
 * @param {Profile} profile
 */
export function usableEvents({ events }) {
  const hasWaits = events.some(({ kind, timedCount }) => kind === "off-cpu" && timedCount);
  const isAlwaysUsable = (/** @type {ProfileEvent} */ { kind, name }) =>
    (hasWaits && kind === "cpu") || (name === LIVE_EVENT && hasHeapHistory(events));
  return events.filter(
    (event, i) => !historySigns(events)[i] && (event.shown || event.timedCount || isAlwaysUsable(event)),
  );
}

/**
 * Null if the profile lacks what it takes.
 * @param {Profile} profile
 * @param {string} clock "" for the command line's
 * @param {string} name of an event; "" for the command line's
 * @returns {Measure | null}
 */
export function findMeasure(profile, clock, name) {
  const events = usableEvents(profile);
  const away = events.filter((event) => event.kind === "off-cpu");
  const others = events.filter((event) => event.kind !== "off-cpu");
  const clockEvent = others.find((event) => event.kind === "cpu");
  // Where nothing ran, the command line falls back on the next event that has samples, such as context switches.
  const isIdle = !profile.namesEvent && clockEvent?.timedCount === 0 && !clockEvent.shown;
  const shown = isIdle ? [clockEvent] : others.filter((event) => event.shown);
  const shownAway = away.filter((event) => event.shown);
  const named = others.filter((event) => event.name === name);
  const chosen = named.length
    ? named
    : shown.length
      ? shown
      : others.filter((event) => event.name === (clockEvent ?? others[0]).name);
  const offCpu = shownAway.length ? shownAway : away.slice(0, 1);
  const usual = shownAway.length ? (others.some((event) => event.shown) ? "wall" : "off-cpu") : isIdle ? "wall" : "cpu";
  if (!clock && !name && !isIdle) return combine(profile, usual, [...shown, ...shownAway]);
  clock ||= named[0]?.kind === "other" ? "cpu" : usual;
  if (clock !== "wall") return combine(profile, clock, clock === "cpu" ? chosen : offCpu);
  const first = [...chosen, ...others].find((event) => event.kind === "cpu");
  const running = others.filter((event) => event.name === first?.name);
  return running.length && offCpu.length ? combine(profile, clock, [...running, ...offCpu]) : null;
}

/**
 * By event, how long a sample lasts: until the next is due. 0 where its weight is its length.
 * @param {Profile} profile
 */
export function sampleIntervals({ events, whole }) {
  return Float64Array.from(events, ({ name, unit, frequency, timedCount }) => {
    if (MOMENTARY_EVENTS.includes(name)) return 1;
    return unit === NANOSECONDS ? 0 : frequency ? 1e9 / frequency : (whole.to - whole.from) / timedCount;
  });
}
