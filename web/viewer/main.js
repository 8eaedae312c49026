// The viewer. Controls change the state, the state makes a scene, and the present view draws that.
import { sceneMaker } from "./analysis.js";
import { remembering } from "./arrays.js";
import { chartView } from "./chart_view.js";
import { connectControls, showControls } from "./controls.js";
import { cpusView } from "./cpus_view.js";
import { byId } from "./dom.js";
import { durationHistogram } from "./durations.js";
import { saveSvg } from "./export.js";
import { flameView } from "./flame_view.js";
import { functionsView } from "./functions_view.js";
import { heapChart } from "./heap_chart.js";
import { unpackProfile } from "./profile.js";
import { Store } from "./state.js";
import { statesView } from "./states_view.js";
import { exportHeadings, showLegend, showStatus } from "./status.js";
import { applyTheme, prefersDark } from "./theme.js";
import { showTooltip } from "./tooltip.js";
import { threadTracks } from "./tracks.js";
import { trustView } from "./trust_view.js";

/**
 * @typedef {import("./analysis.js").Scene} Scene
 * @typedef {{profile: import("./profile.js").Profile, store: Store, scene: () => Scene, view: () => View}} Page
 * @typedef {import("./labels.js").Label} Label
 * @typedef {string[][]} Legend pairs of a name and a colour, which may be ""
 */

/**
 * @typedef {object} View
 * @property {(scene: Scene) => string} lacks the id of the advice to show instead, or ""
 * @property {(scene: Scene) => Legend} show
 * @property {() => number} [laneStart] in pixels, if it has lanes
 * @property {() => Label | undefined} [chosen] the function that it is about
 * @property {() => Label | undefined} [pointed] the frame that keys apply to
 * @property {(step: number) => void} [goToMatch] 1 for the next, -1 for the one before
 * @property {() => string} [subject] for the heading of an export
 * @property {import("./export.js").Drawing[]} drawings for export, from top to bottom
 */

/** @type {Record<string, (page: Page) => View>} */
const VIEW_MAKERS = {
  flame: flameView,
  functions: functionsView,
  chart: chartView,
  states: statesView,
  cpus: cpusView,
  trust: trustView,
};

/** @param {import("./profile.js").Profile} profile */
function startViewer(profile) {
  let frame = 0;
  let drawnSize = "";
  const sizeOfViews = () => `${byId("views").clientWidth} ${byId("views").clientHeight}`;
  const redraw = () => {
    frame ||= requestAnimationFrame(draw);
  };
  const diagnosis = profile.judgements[0]?.diagnosis;
  // Of `perf sched record`, a flame graph would only count tracepoints.
  const isOfScheduler =
    profile.schedule.start.length &&
    profile.events.every(({ kind, shown }) => !shown || kind === "other") &&
    diagnosis.stacks.absent === diagnosis.samples;
  const store = new Store(
    { view: isOfScheduler ? "states" : "flame", group: profile.grouping, lines: profile.lines ? "on" : "off" },
    redraw,
  );
  const sceneOf = remembering(sceneMaker(profile, store.defaults));
  /** @type {Page} */
  const page = { profile, store, scene: () => sceneOf(store.state), view: drawnView };
  const showTracks = threadTracks(page);
  const showHeap = heapChart(page);
  const showDurations = durationHistogram(page);
  const exportButton = /** @type {HTMLButtonElement} */ (byId("export"));
  /** @type {Record<string, View>} */
  const views = {};

  /** A key may come before the drawing that the last one asked for. */
  function drawnView() {
    if (frame) draw();
    return views[store.state.view];
  }

  function draw() {
    cancelAnimationFrame(frame);
    frame = 0;
    const scene = page.scene();
    const name = scene.state.view;
    const view = (views[name] ??= VIEW_MAKERS[name](page));
    const lacks = view.lacks(scene);
    const lacking = lacks && lacks !== "no-samples" && profile.abridged && !profile.hasTimes ? "too-long" : lacks;
    applyTheme(scene.state.theme);
    showTooltip(null);
    for (const section of /** @type {Iterable<HTMLElement>} */ (byId("views").children))
      section.hidden = section.id !== (lacking || name);
    showControls(scene);
    showStatus(store, scene);
    showTracks(scene, lacking ? undefined : view.laneStart?.());
    showHeap(scene);
    showDurations(scene);
    drawnSize = sizeOfViews();
    const legend = lacking ? [] : view.show(scene);
    showLegend(legend);
    store.steps.restoreScrolling();
    exportButton.disabled = Boolean(lacking) || !view.drawings.length;
    exportButton.onclick = () =>
      saveSvg(`${name}.svg`, exportHeadings(scene, view.subject?.() ?? ""), legend, view.drawings);
  }

  connectControls(page);
  byId("page").hidden = false;
  draw();
  performance.mark("drawn");
  prefersDark.addEventListener("change", redraw);
  // The tracks can be resized too, and a legend that takes a second line is known only after the drawing.
  new ResizeObserver(() => sizeOfViews() !== drawnSize && redraw()).observe(byId("views"));
}

applyTheme(new URLSearchParams(location.hash.slice(1)).get("theme") ?? "");
unpackProfile(byId("data").textContent ?? "").then(startViewer, (error) => {
  byId("unreadable").hidden = false;
  throw error;
});
