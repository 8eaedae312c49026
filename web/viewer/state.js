// All that the user has chosen. It lives in the URL's fragment, so that Back, reloading and links work.
import { Steps } from "./history.js";

/** The first of each is the default. */
const CHOICES = {
  view: ["flame", "functions", "chart", "states", "cpus", "trust"],
  group: ["comm", "process", "thread", "none"],
  clock: ["", "cpu", "off-cpu", "wall"],
  short: ["off", "on"],
  inlined: ["on", "off"],
  collapse: ["off", "on"],
  lines: ["off", "on"],
  icicle: ["off", "on"],
  inverted: ["off", "on"],
  sandwich: ["off", "on"],
  code: ["off", "on"],
  tracks: ["on", "off"],
  theme: ["", "light", "dark"],
};
const FREE_FIELDS = /** @type {const} */ ([
  "event",
  "threads",
  "time",
  "calls",
  "durations",
  "zoom",
  "search",
  "function",
  "sort",
  "order",
  "focus",
  "hide",
  "modules",
]);

/** @typedef {keyof typeof CHOICES | typeof FREE_FIELDS[number]} Field */
/** @typedef {Record<Field, string>} State */

// Browsers refuse a page that changes its URL at the rate of keys or of a wheel.
const SETTLING_MILLISECONDS = 400;

/**
 * A field that holds several names has one on each line.
 * @param {string} list
 */
export function listItems(list) {
  return list.split("\n").filter(Boolean);
}

/** @type {(list: string, item: string) => string} */
export const withoutItem = (list, item) =>
  listItems(list)
    .filter((other) => other !== item)
    .join("\n");

/** @type {(list: string, item: string) => string} */
export const withItem = (list, item) => [...listItems(withoutItem(list, item)), item].join("\n");

export class Store {
  /**
   * @param {Partial<State>} defaults that the command line has changed
   * @param {() => void} onChange
   */
  constructor(defaults, onChange) {
    const usual = [...Object.entries(CHOICES), ...FREE_FIELDS.map((field) => [field, [""]])];
    /** @type {State} */
    this.defaults = { ...Object.fromEntries(usual.map(([field, values]) => [field, values[0]])), ...defaults };
    this.onChange = onChange;
    this.state = this.read();
    this.steps = new Steps();
    this.timer = 0;
    /** Adjustments that are one step together. @type {{field: Field, saved: string, isPushed: boolean} | null} */
    this.run = null;
    window.addEventListener("popstate", () => {
      clearTimeout(this.timer);
      this.run = null;
      this.steps.follow();
      this.state = this.read();
      onChange();
    });
  }

  read() {
    const state = { ...this.defaults };
    for (const [field, value] of new URLSearchParams(location.hash.slice(1))) {
      const allowed = CHOICES[/** @type {keyof typeof CHOICES} */ (field)];
      if (Object.hasOwn(state, field) && (!allowed || allowed.includes(value)))
        state[/** @type {Field} */ (field)] = value;
    }
    return state;
  }

  fragment() {
    return Object.entries(this.state)
      .filter(([field, value]) => value !== this.defaults[/** @type {Field} */ (field)])
      .map(([field, value]) => `${field}=${encodeURIComponent(value).replaceAll("%2C", ",")}`)
      .join("&");
  }

  /** Puts a run's state so far into the address. */
  saveRun() {
    clearTimeout(this.timer);
    const fragment = this.fragment();
    if (!this.run || fragment === this.run.saved) return;
    if (this.run.isPushed) this.steps.replace(fragment);
    else this.steps.push(fragment);
    this.run = { ...this.run, saved: fragment, isPushed: true };
  }

  /** Ends a run, so that the next change is a step of its own. */
  settle() {
    this.saveRun();
    this.run = null;
  }

  /**
   * Makes the changes a step in the history.
   * @param {Partial<State>} changes
   */
  update(changes) {
    this.settle();
    this.steps.leave();
    const before = this.fragment();
    this.state = { ...this.state, ...changes };
    if (this.fragment() !== before) this.steps.push(this.fragment());
    this.onChange();
  }

  /**
   * For changes that are one step together: a burst of the wheel, or a search however slowly it is typed.
   * @param {"time" | "search"} field
   * @param {string} value
   */
  adjust(field, value) {
    if (this.run?.field !== field) {
      this.settle();
      this.steps.leave();
      this.run = { field, saved: this.fragment(), isPushed: false };
    }
    this.state = { ...this.state, [field]: value };
    clearTimeout(this.timer);
    this.timer = setTimeout(() => (field === "search" ? this.saveRun() : this.settle()), SETTLING_MILLISECONDS);
    this.onChange();
  }
}
