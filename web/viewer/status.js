// What the page says of the present choices: in the status line, and in the heading of an export.
import { sumMatches } from "./analysis.js";
import { byId, make, swatch } from "./dom.js";
import { asDuration, asPercentage, asStretch, asWeight, counted } from "./format.js";
import { listItems, withoutItem } from "./state.js";
import { findZoomed } from "./zoom.js";

/**
 * @typedef {import("./analysis.js").Scene} Scene
 * @typedef {{text: string, removal: Partial<import("./state.js").State>}} Filter
 */

/** @param {import("./call_choice.js").ChosenCalls} calls */
function describeCalls({ timed, count, above, upTo }) {
  const limits = [above >= 0 && `over ${asDuration(above)}`, upTo < Infinity && `up to ${asDuration(upTo)}`];
  return [`${counted(count, "call")} of ${timed.name}`, ...limits.filter(Boolean)].join(", ");
}

/**
 * What narrows the view, in the order in which Esc drops it.
 * @param {Scene} scene
 * @returns {Filter[]}
 */
export function describeFilters(scene) {
  const { profile, selection, state } = scene;
  const { range } = selection;
  const tasks = [...new Set(selection.threads.map((thread) => profile.taskOf[thread]))];
  const isZoomed = state.zoom && state.view === "flame" && state.sandwich === "off" && findZoomed(scene).depth;
  /** @type {(field: "hide" | "modules", verb: string) => Filter[]} */
  const each = (field, verb) =>
    listItems(state[field])
      .reverse()
      .map((item) => ({ text: `${verb} ${item}`, removal: { [field]: withoutItem(state[field], item) } }));
  return [
    { text: isZoomed ? "zoomed" : "", removal: { zoom: "" } },
    {
      text: range ? `${asStretch(range.from, range.to)} (${asDuration(range.to - range.from)})` : "",
      removal: { time: "" },
    },
    { text: selection.calls ? describeCalls(selection.calls) : "", removal: { durations: "" } },
    { text: tasks.length > 1 ? counted(tasks.length, "thread") : (tasks[0]?.name ?? ""), removal: { threads: "" } },
    { text: state.focus && `focus on ${state.focus}`, removal: { focus: "", zoom: "" } },
    ...each("hide", "hiding"),
    ...each("modules", "collapsing"),
  ].filter(({ text }) => text);
}

/** @param {Scene} scene */
function describeWeight({ selection, sums, count, unit, comparison }) {
  if (!comparison) return `${selection.measure.name}: ${asWeight(sums.all, count, unit)}`;
  if (!comparison.absolute) return "Shares are compared";
  const means = comparison.perRun(comparison.sides.map(({ all }) => all));
  const [before, after] = means.map((mean) => asWeight(mean, 0, unit));
  return `${before} before, ${after} after${comparison.runs.some((runs) => runs > 1) ? ", per run" : ""}`;
}

/** @param {Scene} scene */
function describeMatches({ matches, matched, sums, comparison }) {
  if (!matches || !matched) return "";
  if (!comparison) return `Matched: ${asPercentage(matched.total(0), sums.all)}`;
  const [before, after] = comparison.sides.map((side) => asPercentage(sumMatches(side, matches).total(0), side.all));
  return `Matched: ${before} before, ${after} after`;
}

/** @param {Scene["profile"]} profile */
export const headlineOf = ({ comparison, callChoice }) =>
  comparison?.headline ?? (callChoice && `Only within ${callChoice}`);

/**
 * @param {Scene} scene
 * @param {string} subject of the view, or ""
 */
export function exportHeadings(scene, subject) {
  const { profile, state } = scene;
  return [
    profile.title || "Profile",
    headlineOf(profile),
    [describeWeight(scene), ...describeFilters(scene).map(({ text }) => text)].join(" · "),
    state.search && `${describeMatches(scene)} by the search for ${state.search}`,
    subject,
  ].filter(Boolean);
}

/**
 * @param {import("./state.js").Store} store
 * @param {Scene} scene
 */
export function showStatus(store, scene) {
  byId("matched").textContent = describeMatches(scene);
  byId("weight").textContent = describeWeight(scene);
  const chips = describeFilters(scene).map(({ text, removal }) => {
    const chip = make("button", "chip", make("span", "", text));
    chip.title = `${text}\nClick to remove (Esc)`;
    chip.onclick = () => store.update(removal);
    return chip;
  });
  byId("filters").replaceChildren(...chips);
}

/** @param {import("./main.js").Legend} legend */
export function showLegend(legend) {
  byId("legend").replaceChildren(...legend.map(([text, fill]) => make("span", "", fill && swatch(fill), text)));
}
