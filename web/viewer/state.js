// All that the user has chosen. It lives in the URL's fragment, so that Back, reloading and links work.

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
  tracks: ["on", "off"],
  theme: ["", "light", "dark"],
};
const FREE_FIELDS = /** @type {const} */ (["event", "threads", "time", "zoom", "search", "function", "sort", "order"]);

/** @typedef {keyof typeof CHOICES | typeof FREE_FIELDS[number]} Field */
/** @typedef {Record<Field, string>} State */

// Browsers refuse a page that changes its URL at the rate of keys or of a wheel.
const SETTLING_MILLISECONDS = 400;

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
    this.timer = 0;
    window.addEventListener("popstate", () => {
      clearTimeout(this.timer);
      this.timer = 0;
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

  /** Makes the present state a step in the history. */
  save() {
    clearTimeout(this.timer);
    this.timer = 0;
    const fragment = Object.entries(this.state)
      .filter(([field, value]) => value !== this.defaults[/** @type {Field} */ (field)])
      .map(([field, value]) => `${field}=${encodeURIComponent(value).replaceAll("%2C", ",")}`)
      .join("&");
    if (fragment !== location.hash.slice(1)) history.pushState(null, "", `#${fragment}`);
  }

  /** @param {Partial<State>} changes */
  update(changes) {
    if (this.timer) this.save();
    this.state = { ...this.state, ...changes };
    this.save();
    this.onChange();
  }

  /**
   * For changes that come in bursts, and are one step together.
   * @param {Partial<State>} changes
   */
  adjust(changes) {
    clearTimeout(this.timer);
    this.timer = setTimeout(() => this.save(), SETTLING_MILLISECONDS);
    this.state = { ...this.state, ...changes };
    this.onChange();
  }
}
