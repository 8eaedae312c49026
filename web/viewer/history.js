// The steps of the browser's history, and how far the page was scrolled in each.

/** @typedef {[Element, number][]} Scrolling */

export class Steps {
  constructor() {
    /** @type {Map<number, Scrolling>} */
    this.scrollings = new Map();
    /** What to restore once the step that Back or Forward has reached is drawn. @type {Scrolling} */
    this.pending = [];
    this.current = this.identify();
  }

  /** A step that was typed into the address bar has no number yet. */
  identify() {
    if (typeof history.state !== "number") history.replaceState(Math.random(), "");
    return /** @type {number} */ (history.state);
  }

  /** Call it before anything of the next step is drawn. */
  leave() {
    const panes = [...document.querySelectorAll(".boxes, .table, #trust")].filter((pane) => pane.clientHeight);
    this.scrollings.set(
      this.current,
      panes.map((pane) => [pane, pane.scrollTop]),
    );
  }

  /** @param {string} fragment */
  push(fragment) {
    this.current = Math.random();
    history.pushState(this.current, "", `#${fragment}`);
    this.pending = [];
  }

  /** @param {string} fragment */
  replace(fragment) {
    history.replaceState(this.current, "", `#${fragment}`);
  }

  /** The browser has gone to another step. */
  follow() {
    this.leave();
    this.current = this.identify();
    this.pending = this.scrollings.get(this.current) ?? [];
  }

  restoreScrolling() {
    for (const [pane, top] of this.pending.splice(0)) pane.scrollTop = top;
  }
}
