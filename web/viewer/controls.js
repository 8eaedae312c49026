// The tabs, the toolbar, the status line and the keys. body.html says which control sets which field of the state.
import { byId, make, swatch } from "./dom.js";
import { asDuration, asPercentage, asStretch, asWeight, counted } from "./format.js";
import { findMeasure, usableEvents } from "./measure.js";
import { movedRange } from "./time_axis.js";

/**
 * @typedef {import("./main.js").Page} Page
 * @typedef {import("./analysis.js").Scene} Scene
 * @typedef {import("./state.js").Field} Field
 */

// After one of these has changed, the way to the zoomed box is another.
const RESHAPING = ["group", "short", "inlined", "collapse", "lines", "inverted"];
const RANGE_KEYS = new Map([
  ["+", { scale: 0.5 }],
  ["=", { scale: 0.5 }],
  ["-", { scale: 2 }],
  ["[", { shift: -0.25 }],
  ["]", { shift: 0.25 }],
]);

/** @param {string} selector */
function controlsFor(selector) {
  return /** @type {(HTMLButtonElement | HTMLSelectElement)[]} */ ([...document.querySelectorAll(selector)]);
}

const searchBox = /** @type {HTMLInputElement} */ (byId("search"));
const helpDialog = /** @type {HTMLDialogElement} */ (byId("help"));

/**
 * @param {Page} page
 * @param {KeyboardEvent} event
 */
function pressKey(page, event) {
  const { store } = page;
  const typing = event.target === searchBox || event.target instanceof HTMLSelectElement;
  const change = RANGE_KEYS.get(event.key);
  if (helpDialog.open) return;
  if (event.key === "Escape") {
    // One thing at a time, the latest kind first.
    const fields = /** @type {Field[]} */ (["search", store.state.view === "flame" && "zoom", "time", "threads"]);
    const field = fields.find((field) => store.state[field]);
    if (field && (field === "search" || !typing)) store.update({ [field]: "" });
    searchBox.blur();
  } else if (event.ctrlKey || event.metaKey ? event.key === "f" : event.key === "/" && !typing) {
    if (searchBox.checkVisibility?.() === false) return;
    searchBox.select();
    searchBox.focus();
  } else if (typing || event.ctrlKey || event.metaKey || event.altKey) {
    return;
  } else if (change && page.profile.hasTimes) {
    store.adjust({ time: movedRange(page, change) });
  } else if (
    event.key.startsWith("Arrow") &&
    !(/** @type {Element} */ (event.target).closest(".table, .boxes, #trust"))
  ) {
    const main = /** @type {HTMLElement | null} */ (byId(store.state.view).querySelector("[tabindex]"));
    main?.focus();
    main?.dispatchEvent(new KeyboardEvent("keydown", { key: event.key }));
  } else {
    const control = controlsFor("[aria-keyshortcuts]").find(
      (control) => control.getAttribute("aria-keyshortcuts") === event.key,
    );
    if (!control?.offsetParent) return;
    control.click();
  }
  event.preventDefault();
}

/** @param {Page} page */
export function connectControls(page) {
  const { profile, store } = page;
  for (const control of controlsFor("[data-field]")) {
    const field = /** @type {Field} */ (control.dataset.field);
    control.addEventListener(control instanceof HTMLSelectElement ? "change" : "click", () => {
      const value = control.value || (store.state[field] === "on" ? "off" : "on");
      const isOther = field === "event" && !profile.events.some(({ name, kind }) => name === value && kind === "cpu");
      store.update({
        [field]: value,
        ...(RESHAPING.includes(field) && { zoom: "" }),
        ...(isOther && { clock: "cpu" }),
      });
    });
  }
  for (const control of controlsFor("[data-field=clock]")) {
    control.disabled = !findMeasure(profile, control.value, "");
    if (control.disabled) control.title = "Record with: perflame record --off-cpu. With --db, give --clock";
  }
  byId("clocks").hidden = profile.exact;
  const events = usableEvents(profile)
    .filter(({ kind }) => kind !== "off-cpu")
    .map(({ name }) => name);
  const names = new Set(findMeasure(profile, "cpu", "")?.event === "all" ? ["all", ...events] : events);
  byId("event").append(...Array.from(names, (name) => new Option(name, name)));
  if (profile.groupKey) {
    const choices = [new Option(`By ${profile.groupKey}`, "comm"), new Option("Not grouped", "none")];
    controlsFor("[data-field=group]")[0].replaceChildren(...choices);
  }
  const { frames } = profile;
  const useless = {
    event: names.size < 2,
    short: frames.name.every((name, frame) => name === frames.brief[frame]),
    inlined: !frames.inlined.includes(1),
    lines: !frames.line.some(Boolean),
  };
  for (const [field, disabled] of Object.entries(useless)) controlsFor(`[data-field=${field}]`)[0].disabled = disabled;
  searchBox.addEventListener("input", () => store.adjust({ search: searchBox.value }));
  byId("theme").onclick = () =>
    store.update({ theme: document.documentElement.dataset.theme === "dark" ? "light" : "dark" });
  byId("open-help").onclick = () => helpDialog.showModal();
  helpDialog.onclick = () => helpDialog.close();
  byId("title").textContent = byId("title").title = profile.title;
  document.title = `${profile.title || "Profile"} – perflame`;
  byId("trust-tab").classList.toggle("doubtful", profile.doubtful || profile.notes.some(({ warning }) => warning));
  window.addEventListener("keydown", (event) => pressKey(page, event));
}

/**
 * What narrows the view, by the field that holds it.
 * @param {Scene} scene
 */
export function describeFilters({ profile, selection, state }) {
  const { range, threads } = selection;
  return Object.entries({
    time: range ? `${asStretch(range.from, range.to)} (${asDuration(range.to - range.from)})` : "",
    threads:
      threads.length > 1 ? counted(threads.length, "thread") : (profile.threads[threads[0]]?.labels.thread ?? ""),
    zoom: state.view === "flame" && state.zoom ? "zoomed" : "",
  }).filter(([, text]) => text);
}

/** @param {Scene} scene */
export function describeWeight({ selection, sums, count, unit }) {
  return `${selection.measure.name}: ${asWeight(sums.all, count, unit)}`;
}

/** @param {Scene} scene */
export function describeMatches({ matched, sums }) {
  return matched ? `Matched: ${asPercentage(matched.total(0), sums.all)}` : "";
}

/**
 * @param {Page} page
 * @param {Scene} scene
 */
export function showControls({ store }, scene) {
  const { clock, event } = scene.selection.measure;
  const state = { ...scene.state, clock, event };
  for (const control of controlsFor("[data-field]")) {
    const value = state[/** @type {Field} */ (control.dataset.field)];
    if (!(control instanceof HTMLSelectElement))
      control.setAttribute("aria-pressed", String(!control.disabled && value === (control.value || "on")));
    else if ([...control.options].some((option) => option.value === value)) control.value = value;
  }
  for (const element of controlsFor("[data-views]"))
    element.hidden = !element.dataset.views?.split(" ").includes(state.view);
  if (searchBox.value !== state.search) searchBox.value = state.search;
  byId("matched").textContent = describeMatches(scene);
  byId("weight").textContent = describeWeight(scene);
  const chips = describeFilters(scene).map(([field, text]) => {
    const chip = make("button", "chip", text);
    chip.title = "Remove (Esc)";
    chip.onclick = () => store.update({ [field]: "" });
    return chip;
  });
  byId("filters").replaceChildren(...chips);
}

/** @param {import("./main.js").Legend} legend */
export function showLegend(legend) {
  byId("legend").replaceChildren(...legend.map(([text, fill]) => make("span", "", swatch(fill), text)));
}
