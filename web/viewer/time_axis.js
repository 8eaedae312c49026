// Time across the screen: rulers, bins of one pixel, and choosing a range.
import { clamp } from "./arrays.js";
import { byId } from "./dom.js";
import { asDuration, asMoment } from "./format.js";
import { readRange, writeRange } from "./range.js";
import { colour } from "./theme.js";
import { showTooltip } from "./tooltip.js";

/**
 * @typedef {import("./range.js").Range} Range
 * @typedef {import("./surface.js").Surface} Surface
 * @typedef {import("./main.js").Page} Page
 */

export const RULER_HEIGHT = 22;
const LEAST_TICK_DISTANCE = 100;
const LEAST_DRAG = 4;
const SHORTEST_RANGE = 10;

export class TimeAxis {
  /**
   * @param {Range} range
   * @param {number} width in pixels
   */
  constructor({ from, to }, width) {
    this.from = from;
    this.to = to;
    this.width = Math.max(1, Math.floor(width));
    this.pixel = Math.max(1, to - from) / this.width;
    this.perNanosecond = 1 / this.pixel;
  }

  /** @param {number} time */
  x(time) {
    return clamp((time - this.from) / this.pixel, 0, this.width);
  }

  /** @param {number} x */
  time(x) {
    return this.from + clamp(x, 0, this.width) * this.pixel;
  }

  /**
   * Spreads a weight evenly over a stretch of time.
   * @param {Float64Array} bins one for each pixel
   * @param {number} start
   * @param {number} end
   * @param {number} weight
   */
  spread(bins, start, end, weight) {
    const left = (start - this.from) * this.perNanosecond;
    const right = (end - this.from) * this.perNanosecond;
    const first = Math.max(0, Math.floor(left));
    if (left >= 0 && right <= first + 1 && first < bins.length) {
      bins[first] += weight;
      return;
    }
    for (let x = first; x < right && x < bins.length; x++)
      bins[x] += ((Math.min(right, x + 1) - Math.max(left, x)) * weight) / (right - left);
  }

  /** @param {Surface} surface */
  drawRuler(surface) {
    const shortest = Math.max(1, LEAST_TICK_DISTANCE * this.pixel);
    const power = 10 ** Math.floor(Math.log10(shortest));
    const step = power * ([1, 2, 5].find((factor) => factor * power >= shortest) ?? 10);
    const first = Math.ceil(this.from / step) * step;
    for (let tick = 0; tick <= (this.to - first) / step; tick++) {
      const time = first + tick * step;
      const x = Math.floor(this.x(time));
      const text = asMoment(time, step, this.to);
      surface.rect(x, 6, 1, RULER_HEIGHT - 6, colour("rule"));
      if (x + 8 * text.length < this.width) surface.text(text, x + 5, RULER_HEIGHT / 2, colour("muted"));
    }
  }
}

/**
 * Draws bins as columns that stand on `bottom`.
 * @param {Surface} surface
 * @param {Float64Array} bins
 * @param {number} full the value that fills the height
 * @param {number} bottom
 * @param {number} height
 * @param {string} fill
 */
export function drawBins(surface, bins, full, bottom, height, fill) {
  const heightAt = (/** @type {number} */ x) => bins[x] && clamp(Math.round((height * bins[x]) / full), 1, height);
  for (let left = 0, right = 1; left < bins.length; left = right++) {
    const column = heightAt(left);
    while (right < bins.length && heightAt(right) === column) right++;
    if (column) surface.rect(left, bottom - column, right - left, column, fill);
  }
}

/**
 * The range, scaled and then moved by a share of its length, as the state spells it.
 * @param {Page} page
 * @param {{scale?: number, about?: number, shift?: number}} change `about` is the share that stays in place
 */
export function movedRange({ profile, store }, { scale = 1, about = 0.5, shift = 0 }) {
  const { whole } = profile;
  const { from, to } = readRange(profile, store.state.time) ?? whole;
  const length = Math.max(SHORTEST_RANGE, (to - from) * scale);
  const start = clamp(from + (to - from - length) * about + length * shift, whole.from, whole.to - length);
  return length >= whole.to - whole.from ? "" : writeRange(profile, { from: start, to: start + length });
}

/**
 * Follows a drag across `area` with a band.
 * @param {HTMLElement} area
 * @param {HTMLCanvasElement} canvas from whose left edge pixels count
 * @param {(low: number, high: number) => {text: string, choose: () => void}} describe what the band says, and what its
 *   release does
 */
export function offerDrag(area, canvas, describe) {
  area.addEventListener("pointerdown", (press) => {
    const { left, right } = canvas.getBoundingClientRect();
    if (press.button || press.clientX < left || press.clientX >= right) return;
    const band = byId("band");
    const dragging = new AbortController();
    const { top, height } = area.getBoundingClientRect();
    /** @param {PointerEvent} event */
    const follow = (event) => {
      const [low, high] = [press.clientX, clamp(event.clientX, left, right)].sort((a, b) => a - b);
      band.hidden = event.type !== "pointermove" || high - low < LEAST_DRAG;
      if (high - low < LEAST_DRAG) return;
      const { text, choose } = describe(low - left, high - left);
      showTooltip(null);
      band.style.cssText = `left: ${low}px; top: ${top}px; width: ${high - low}px; height: ${height}px`;
      band.textContent = text;
      area.setPointerCapture(event.pointerId); // so that the release is no click on what lies below
      if (event.type === "pointerup") choose();
    };
    for (const type of /** @type {const} */ (["pointermove", "pointerup", "pointercancel"]))
      window.addEventListener(type, follow, { signal: dragging.signal });
    for (const type of ["pointerup", "pointercancel"])
      window.addEventListener(type, () => dragging.abort(), { signal: dragging.signal });
  });
}

/**
 * Lets a drag across `area` choose a range, and the wheel zoom (with Ctrl) and move it.
 * @param {Page} page
 * @param {HTMLElement} area
 * @param {HTMLCanvasElement} canvas whose width stands for the range that is shown
 * @param {() => Range} shownRange
 */
export function offerRanges(page, area, canvas, shownRange) {
  offerDrag(area, canvas, (low, high) => {
    const axis = new TimeAxis(shownRange(), canvas.getBoundingClientRect().width);
    const range = { from: axis.time(low), to: axis.time(high) };
    return {
      text: asDuration(range.to - range.from),
      choose: () => page.store.update({ time: writeRange(page.profile, range) }),
    };
  });
  area.addEventListener(
    "wheel",
    (event) => {
      const { left, width } = canvas.getBoundingClientRect();
      const sideways = event.shiftKey
        ? event.deltaX || event.deltaY
        : Math.abs(event.deltaX) > Math.abs(event.deltaY)
          ? event.deltaX
          : 0;
      if (!event.ctrlKey && !event.metaKey && !sideways) return;
      event.preventDefault();
      const { range } = page.scene();
      const time = new TimeAxis(shownRange(), width).time(event.clientX - left);
      const about = clamp((time - range.from) / Math.max(1, range.to - range.from), 0, 1);
      const change = sideways
        ? { shift: sideways / width }
        : { scale: 2 ** clamp(event.deltaY / 100, -0.5, 0.5), about };
      page.store.adjust("time", movedRange(page, change));
    },
    { passive: false },
  );
}
