// The live heap and the resident memory over time, above the tracks. A click shows who held the heap at that moment.
import { greatest, remembering } from "./arrays.js";
import { byId } from "./dom.js";
import { asMoment, asPercentage } from "./format.js";
import { hasHeapHistory, historySigns, LIVE_EVENT } from "./heap.js";
import { writeRange } from "./range.js";
import { CanvasSurface } from "./surface.js";
import { colour } from "./theme.js";
import { drawBins, offerRanges, TimeAxis } from "./time_axis.js";
import { showTooltip } from "./tooltip.js";

/**
 * @typedef {import("./profile.js").Profile} Profile
 * @typedef {{time: ArrayLike<number>, bytes: ArrayLike<number>}} Steps each amount holds from its time on
 * @typedef {{bytes: Float64Array, time: Float64Array}} Highs by pixel: the highest amount, and when it was reached
 */

const HEAP_CHART_HEIGHT = 72;
const HEAP_CHART_MARGIN = 4;
const SIZE_UNITS = ["bytes", "KB", "MB", "GB", "TB", "PB"];

/**
 * As as_size() in src/base/text.c.
 * @param {number} bytes
 */
function asSize(bytes) {
  let unit = 0;
  for (; bytes >= 999.5 && unit + 1 < SIZE_UNITS.length; unit++) bytes /= 1000;
  return `${bytes.toFixed(!unit || bytes >= 99.95 ? 0 : bytes >= 9.995 ? 1 : 2)} ${SIZE_UNITS[unit]}`;
}

/** @type {(profile: Profile, keeps: Uint8Array) => Steps} */
function liveSteps({ events, samples }, keeps) {
  const signs = historySigns(events);
  /** @type {{time: number[], bytes: number[]}} */
  const steps = { time: [], bytes: [] };
  let sum = 0;
  samples.time.forEach((time, i) => {
    if (!signs[samples.event[i]] || !keeps[samples.thread[i]]) return;
    sum += signs[samples.event[i]] * samples.weight[i];
    if (steps.time.at(-1) !== time) steps.time.push(time);
    steps.bytes[steps.time.length - 1] = sum;
  });
  return steps;
}

/**
 * A pixel shows the highest amount within it, so that no spike is lost.
 * @type {(steps: Steps, axis: TimeAxis) => Highs}
 */
function findHighs({ time, bytes }, axis) {
  const highs = { bytes: new Float64Array(axis.width), time: new Float64Array(axis.width) };
  for (let x = 0, next = 0; x < axis.width; x++) {
    highs.time[x] = Math.ceil(axis.time(x));
    while (next < time.length && time[next] <= highs.time[x]) next++;
    highs.bytes[x] = next ? bytes[next - 1] : 0;
    for (; next < time.length && time[next] <= axis.time(x + 1); next++)
      if (bytes[next] > highs.bytes[x]) [highs.bytes[x], highs.time[x]] = [bytes[next], time[next]];
  }
  return highs;
}

/** @type {(surface: CanvasSurface, bytes: Float64Array, full: number) => void} */
function drawResidentLine(surface, bytes, full) {
  const yOf = (/** @type {number} */ x) =>
    HEAP_CHART_HEIGHT - 1 - Math.round(((HEAP_CHART_HEIGHT - HEAP_CHART_MARGIN) * bytes[x]) / full);
  for (let x = 0; x < bytes.length; x++) {
    const [y, before] = [yOf(x), yOf(Math.max(0, x - 1))];
    surface.rect(x, Math.min(y, before), 1, Math.abs(y - before) + 1.5, colour("warning"));
  }
}

/**
 * @param {import("./main.js").Page} page
 * @returns {(scene: import("./analysis.js").Scene) => void} call it once the tracks are drawn, to which it is aligned
 */
export function heapChart(page) {
  const { profile } = page;
  if (profile.comparison || !hasHeapHistory(profile.events)) return () => {};
  const [area, canvas] = [byId("heap"), /** @type {HTMLCanvasElement} */ (byId("heap-chart"))];
  const stepsOf = remembering(liveSteps);
  const measure = remembering((/** @type {Steps} */ steps, /** @type {number} */ width) => {
    const axis = new TimeAxis(profile.whole, width);
    return { axis, heap: findHighs(steps, axis), resident: findHighs(profile.resident, axis) };
  });
  let laneWidth = 1;
  const chart = () => measure(stepsOf(profile, page.scene().selection.keeps), laneWidth);
  const pixelAt = (/** @type {MouseEvent} */ event) =>
    Math.min(Math.max(0, Math.floor(event.offsetX)), chart().axis.width - 1);
  const showMoment = (/** @type {number} */ x) => {
    const time = writeRange(profile, { from: profile.whole.from, to: chart().heap.time[x] });
    page.store.update({ event: LIVE_EVENT, clock: "cpu", time, zoom: "" });
  };

  offerRanges(page, area, canvas, () => profile.whole);
  canvas.onclick = (event) => showMoment(pixelAt(event));
  byId("heap-peak").onclick = () => showMoment(chart().heap.bytes.indexOf(greatest(chart().heap.bytes)));
  canvas.onpointerleave = () => showTooltip(null);
  canvas.onpointermove = (event) => {
    const [{ axis, heap, resident }, x] = [chart(), pixelAt(event)];
    /** @type {[string, string][]} */
    const facts = [["Live heap", asSize(heap.bytes[x])]];
    if (resident.bytes[x]) facts.push(["RSS", asSize(resident.bytes[x])]);
    if (resident.bytes[x] >= heap.bytes[x] && heap.bytes[x])
      facts.push(["Heap's share of RSS", asPercentage(heap.bytes[x], resident.bytes[x])]);
    const remark = "Click to see who held it, drag to keep a range.";
    showTooltip({ title: `At ${asMoment(heap.time[x], axis.pixel)}`, remark, facts }, event);
  };

  return ({ selection: { range } }) => {
    area.hidden = byId("tracks").hidden;
    if (area.hidden) return;
    const lane = byId("tracks").querySelector(".ruler")?.getBoundingClientRect();
    canvas.style.left = `${lane?.left ?? 0}px`;
    laneWidth = lane?.width ?? 1;
    const { axis, heap, resident } = chart();
    const [peak, highest] = [greatest(heap.bytes), greatest(resident.bytes)];
    const full = Math.max(peak, highest, 1);
    byId("heap-peak").textContent = `Live heap, peak ${asSize(peak)}`;
    byId("heap-resident").textContent = highest ? `RSS, highest ${asSize(highest)}` : "";
    const surface = new CanvasSurface(canvas, axis.width, HEAP_CHART_HEIGHT);
    drawBins(surface, heap.bytes, full, HEAP_CHART_HEIGHT, HEAP_CHART_HEIGHT - HEAP_CHART_MARGIN, colour("track"));
    if (highest) drawResidentLine(surface, resident.bytes, full);
    if (!range) return;
    const [left, right] = [Math.floor(axis.x(range.from)), Math.ceil(axis.x(range.to))];
    surface.rect(0, 0, left, HEAP_CHART_HEIGHT, colour("veil"));
    surface.rect(right, 0, axis.width - right, HEAP_CHART_HEIGHT, colour("veil"));
    for (const x of [left, right - 1]) surface.rect(x, 0, 1, HEAP_CHART_HEIGHT, colour("accent"));
  };
}
