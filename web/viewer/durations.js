// The histogram of one function's call durations, above the views. Dragging over it chooses calls.
import { clamp, greatest } from "./arrays.js";
import { countCalls, findTimedFunction, percentileOf, timedFunctions } from "./call_choice.js";
import { byId } from "./dom.js";
import { asDuration, asPercentage, counted } from "./format.js";
import { CanvasSurface } from "./surface.js";
import { colour } from "./theme.js";
import { offerDrag } from "./time_axis.js";
import { showTooltip } from "./tooltip.js";

/** @typedef {import("./call_choice.js").TimedFunction} TimedFunction */

const HISTOGRAM_HEIGHT = 58;
const BARS_HEIGHT = 40;
const BAR_WIDTH = 6;
const LOWEST_BAR = 3;
const DURATION_TICK_DISTANCE = 60;
const MOST_LISTED_FUNCTIONS = 300;

/** Durations span powers of ten, so they lie on a logarithmic scale. The first bar also holds all shorter calls. */
class DurationAxis {
  /**
   * @param {TimedFunction} timed
   * @param {number} width in pixels
   */
  constructor({ durations }, width) {
    this.width = width;
    this.low = Math.log(Math.max(1, durations[0]) / 1.5);
    this.high = Math.log(Math.max(1, durations[durations.length - 1]) * 1.5);
  }

  /** @param {number} duration */
  x(duration) {
    return clamp(((Math.log(Math.max(duration, 0)) - this.low) / (this.high - this.low)) * this.width, 0, this.width);
  }

  /** @param {number} x */
  duration(x) {
    return x <= 0 ? -1 : Math.round(Math.exp(this.low + (x / this.width) * (this.high - this.low)));
  }

  /**
   * The limits of the bar at `x`.
   * @param {number} x
   * @returns {[number, number]}
   */
  bar(x) {
    const left = x - (x % BAR_WIDTH);
    return [this.duration(left), this.duration(left + BAR_WIDTH)];
  }

  /** @param {CanvasSurface} surface */
  drawRuler(surface) {
    const factors = (this.width * Math.LN2) / (this.high - this.low) > DURATION_TICK_DISTANCE ? [1, 2, 5] : [1];
    for (let power = 1; Math.log(power) < this.high; power *= 10) {
      for (const tick of factors.map((factor) => factor * power)) {
        const x = Math.floor(this.x(tick));
        if (x <= 0 || x + DURATION_TICK_DISTANCE > this.width) continue;
        surface.rect(x, 0, 1, HISTOGRAM_HEIGHT, colour("rule"));
        surface.text(asDuration(tick).replace(/\.0+ /, " "), x + 4, HISTOGRAM_HEIGHT - 8, colour("muted"));
      }
    }
  }
}

/**
 * The slow calls are few, so the heights are logarithmic too.
 * @param {CanvasSurface} surface
 * @param {DurationAxis} axis
 * @param {TimedFunction} timed
 * @param {import("./call_choice.js").ChosenCalls | null} chosen
 */
function drawHistogram(surface, axis, timed, chosen) {
  axis.drawRuler(surface);
  const bottom = BARS_HEIGHT + 2;
  const counts = Array.from({ length: Math.ceil(axis.width / BAR_WIDTH) }, (_, bar) =>
    countCalls(timed, ...axis.bar(bar * BAR_WIDTH)),
  );
  const full = Math.log(greatest(counts)) || 1;
  counts.forEach((count, bar) => {
    const height = Math.round(LOWEST_BAR + ((BARS_HEIGHT - LOWEST_BAR) * Math.log(count)) / full);
    if (count) surface.rect(bar * BAR_WIDTH, bottom - height, BAR_WIDTH - 1, height, colour("track"));
  });
  if (!chosen) return;
  const [left, right] = [Math.floor(axis.x(chosen.above)), Math.ceil(axis.x(chosen.upTo))];
  surface.rect(0, 0, left, bottom, colour("veil"));
  surface.rect(right, 0, axis.width - right, bottom, colour("veil"));
  for (const x of [left, right - 1]) surface.rect(x, 0, 1, bottom, colour("accent"));
}

/**
 * @param {import("./main.js").Page} page
 * @returns {(scene: import("./analysis.js").Scene) => void}
 */
export function durationHistogram({ profile, store }) {
  const area = byId("histogram");
  const canvas = /** @type {HTMLCanvasElement} */ (area.firstElementChild);
  const list = /** @type {HTMLSelectElement} */ (byId("timed-function"));
  const button = /** @type {HTMLButtonElement} */ (byId("slowest-calls"));
  const functions = timedFunctions(profile);
  if (!functions.length) return () => {};
  const shown = () => findTimedFunction(profile, store.state.calls) ?? functions[0];
  const shownAxis = () => new DurationAxis(shown(), area.clientWidth);
  /** @param {string} durations */
  const choose = (durations) => store.update({ calls: shown().name, durations });
  list.append(...functions.slice(0, MOST_LISTED_FUNCTIONS).map(({ name }) => new Option(name, name)));
  list.onchange = () => store.update({ calls: list.value, durations: "" });
  // Without the short calls, there are no percentiles.
  button.disabled = profile.shortestCall > 1;
  button.onclick = () => choose(store.state.durations === "p99" ? "" : "p99");
  offerDrag(area, canvas, (low, high) => {
    const [above, upTo] = [shownAxis().duration(low), shownAxis().duration(high)];
    return {
      text: counted(countCalls(shown(), above, upTo), "call"),
      choose: () => choose(`${above < 0 ? "" : `${above}ns`},${upTo}ns`),
    };
  });
  canvas.onpointerleave = () => showTooltip(null);
  canvas.onpointermove = (event) => {
    const [above, upTo] = shownAxis().bar(Math.floor(event.offsetX));
    const all = shown().calls.length;
    /** @type {(count: number) => string} */
    const asCalls = (count) => `${counted(count, "call")} (${asPercentage(count, all)})`;
    /** @type {[string, string][]} */
    const facts = [
      ["Here", asCalls(countCalls(shown(), above, upTo))],
      ["Slower", asCalls(countCalls(shown(), upTo, Infinity))],
    ];
    const title = `${asDuration(Math.max(above, 0))} to ${asDuration(upTo)}`;
    showTooltip({ title, remark: "Drag to keep what happened inside those calls.", facts }, event);
  };
  return ({ state, selection }) => {
    byId("durations").hidden = !["flame", "functions", "chart"].includes(state.view);
    if (byId("durations").hidden) return;
    const timed = shown();
    if (![...list.options].some(({ value }) => value === timed.name)) list.append(new Option(timed.name, timed.name));
    list.value = timed.name;
    button.setAttribute("aria-pressed", String(state.durations === "p99"));
    const [median, slow] = [50, 99].map((percent) => asDuration(percentileOf(timed, percent)));
    const figures = button.disabled
      ? `without those under ${asDuration(profile.shortestCall)}`
      : `median ${median}, p99 ${slow}`;
    byId("call-figures").textContent = `${counted(timed.calls.length, "call")}, ${figures}`;
    drawHistogram(new CanvasSurface(canvas, area.clientWidth, HISTOGRAM_HEIGHT), shownAxis(), timed, selection.calls);
  };
}
