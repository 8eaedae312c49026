// The tabs, the toolbar and the keys. body.html says which control sets which field of the state.
import { byId } from "./dom.js";
import { frameActions } from "./frame_menu.js";
import { findMeasure, usableEvents } from "./measure.js";
import { describeFilters, headlineOf } from "./status.js";
import { movedRange } from "./time_axis.js";
import { findJudgement } from "./trust_view.js";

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
 * Does what a letter stands for: with the frame that is pointed at, or else with a control. Gives whether it did.
 * @param {Page} page
 * @param {string} key
 */
function useShortcut(page, key) {
  const label = page.view().pointed?.();
  const action = label && frameActions(page, label).find((action) => action.key === key);
  const control = controlsFor("[aria-keyshortcuts]").find(
    (control) => control.getAttribute("aria-keyshortcuts") === key && control.offsetParent,
  );
  if (action) action.run();
  else control?.click();
  return Boolean(action ?? control);
}

/**
 * What else must change with a field.
 * @param {Page} page
 * @param {Field} field
 * @param {string} value
 * @returns {Partial<import("./state.js").State>}
 */
function consequencesOf(page, field, value) {
  const clocks = page.profile.events.filter(({ kind }) => kind === "cpu").map(({ name }) => name);
  const { measure } = page.scene().selection;
  if (field === "event") return clocks.includes(value) ? {} : { clock: "cpu" };
  if (field === "clock") return countsOtherEvents(page.profile, measure) ? { event: clocks[0] } : {};
  // The function that is shown may be only the first of a list, which another shape would sort anew.
  const chosen = page.store.state.function ? undefined : page.view().chosen?.();
  const isRenaming = field === "short" || field === "lines" || field === "inlined";
  return { ...(RESHAPING.includes(field) && { zoom: "" }), ...(isRenaming && chosen && { function: chosen.whole }) };
}

/**
 * Whether the profile measures running time, and the measure is of something else, such as context switches.
 * @param {Page["profile"]} profile
 * @param {Scene["selection"]["measure"]} measure
 */
function countsOtherEvents(profile, { event }) {
  const kinds = new Map(usableEvents(profile).map(({ name, kind }) => [name, kind]));
  return kinds.get(event) === "other" && [...kinds.values()].includes("cpu");
}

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
    const removal = store.state.search ? { search: "" } : !typing && describeFilters(page.scene())[0]?.removal;
    if (removal) store.update(removal);
    searchBox.blur();
  } else if (event.key === "Enter" && event.target === searchBox) {
    if (store.state.search) page.view().goToMatch?.(event.shiftKey ? -1 : 1);
  } else if (event.ctrlKey || event.metaKey ? event.key === "f" : event.key === "/" && !typing) {
    if (searchBox.checkVisibility?.() === false) return;
    searchBox.select();
    searchBox.focus();
  } else if (typing || event.ctrlKey || event.metaKey || event.altKey) {
    return;
  } else if (change && page.profile.hasTimes) {
    store.adjust("time", movedRange(page, change));
  } else if (
    event.key.startsWith("Arrow") &&
    !(/** @type {Element} */ (event.target).closest(".table, .boxes, #trust"))
  ) {
    const main = /** @type {HTMLElement | null} */ (byId(store.state.view).querySelector("[tabindex]"));
    main?.focus();
    main?.dispatchEvent(new KeyboardEvent("keydown", { key: event.key }));
  } else if (!useShortcut(page, event.key)) {
    return;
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
      store.update({ [field]: value, ...consequencesOf(page, field, value) });
    });
  }
  for (const control of controlsFor("[data-field=clock]")) {
    control.disabled = !findMeasure(profile, control.value, "");
    if (control.disabled) control.title = "Record with: perflame record --off-cpu. With --db, give --clock";
  }
  byId("clocks").hidden = profile.exact;
  byId("headline").textContent = byId("headline").title = headlineOf(profile);
  document.body.classList.toggle("comparison", Boolean(profile.comparison));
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
    short: profile.names.every(({ whole, brief }) => whole === brief),
    inlined: !frames.inlined.includes(1),
    lines: !frames.line.some(Boolean),
    code: !profile.code,
  };
  for (const [field, disabled] of Object.entries(useless)) controlsFor(`[data-field=${field}]`)[0].disabled = disabled;
  searchBox.addEventListener("input", () => store.adjust("search", searchBox.value));
  searchBox.addEventListener("blur", () => store.settle());
  byId("theme").onclick = () =>
    store.update({ theme: document.documentElement.dataset.theme === "dark" ? "light" : "dark" });
  byId("open-help").onclick = () => helpDialog.showModal();
  helpDialog.onclick = () => helpDialog.close();
  byId("title").textContent = byId("title").title = profile.title;
  document.title = `${profile.title || "Profile"} – perflame`;
  window.addEventListener("keydown", (event) => pressKey(page, event));
}

/** @param {Scene} scene */
export function showControls({ profile, selection: { measure }, state: chosen }) {
  const state = { ...chosen, clock: countsOtherEvents(profile, measure) ? "" : measure.clock, event: measure.event };
  for (const control of controlsFor("[data-field=icicle], [data-field=inverted]"))
    control.disabled = state.sandwich === "on";
  for (const control of controlsFor("[data-field]")) {
    const value = state[/** @type {Field} */ (control.dataset.field)];
    if (!(control instanceof HTMLSelectElement))
      control.setAttribute("aria-pressed", String(!control.disabled && value === (control.value || "on")));
    else if ([...control.options].some((option) => option.value === value)) control.value = value;
  }
  for (const element of controlsFor("[data-views]"))
    element.hidden = !element.dataset.views?.split(" ").includes(state.view);
  if (searchBox.value !== state.search) searchBox.value = state.search;
  const isDoubtful = findJudgement(profile, measure)?.doubtful || profile.notes.some(({ warning }) => warning);
  byId("trust-tab").classList.toggle("doubtful", isDoubtful);
}
