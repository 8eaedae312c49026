// Rows of boxes that scroll, with a tooltip and a keyboard cursor: what the flame graph and the flame chart share.
import { cut, plainName } from "../names.js";
import { clamp, greatest, NONE } from "./arrays.js";
import { make, setAttributes } from "./dom.js";
import { openFrameMenu } from "./frame_menu.js";
import { groupLabel, PAINT_GROUP, PAINTS } from "./labels.js";
import { CanvasSurface, fit } from "./surface.js";
import { colour, faded, labelColour, PAINT_NAMES } from "./theme.js";
import { asPlainText, showTooltip } from "./tooltip.js";

/**
 * @typedef {import("./analysis.js").Scene} Scene
 * @typedef {import("./tooltip.js").Description} Description
 */

/**
 * @typedef {object} Box
 * @property {number} left
 * @property {number} right
 * @property {number} label or NONE for everything, or CROWD
 * @property {boolean} [faint]
 * @property {string} [caption] of a crowd
 * @property {boolean} [isTooDeep] whether a crowd is left out for its depth, and not for its width
 * @property {() => string} [fill] if that is not its label's colour
 * @property {import("./comparison.js").Change} [change]
 * @property {() => [number, number][]} [underlines] the parts of it that lead to a match, which may be out of sight
 * @property {() => [string, string][]} facts
 * @property {() => void} choose
 */

/** Stands for frames that are too narrow to draw, so that their place is not taken for their caller's own time. */
export const CROWD = -2;
export const NARROWEST_BOX = 1.5;
const BOX_HEIGHT = 18;
const TEXT_INSET = 4;
const EVERYTHING = groupLabel("all");
const MOST_NAME_CHARACTERS = 1 << 24;

/**
 * The length to which an export cuts the names in its tooltips, as find_name_limit() in src/render/svg.c has it.
 * @param {number[]} lengths by box
 */
function findNameLimit(lengths) {
  let limit = MOST_NAME_CHARACTERS;
  while (lengths.reduce((sum, length) => sum + Math.min(length, limit), 0) > MOST_NAME_CHARACTERS) limit /= 2;
  return limit;
}

/**
 * @param {Box[][]} rows by depth; each from left to right
 * @param {number} depth
 * @param {Box} box
 */
export function addBox(rows, depth, box) {
  while (rows.length <= depth) rows.push([]);
  rows[depth].push(box);
}

export class BoxCanvas {
  /**
   * @param {import("./main.js").Page} page
   * @param {HTMLElement} scroller
   */
  constructor(page, scroller) {
    this.scroller = scroller;
    this.canvas = make("canvas", "");
    this.outline = make("div", "outline");
    this.content = scroller.appendChild(make("div", "content", this.canvas, this.outline));
    /** @type {Box[][]} */
    this.rows = [];
    /** @type {Scene | null} */
    this.scene = null;
    this.upward = false;
    this.home = 0; // the row of the root, or of the middle of a sandwich
    /** @type {Box | null} */
    this.pointed = null;
    /** The last that Enter in the search went to. @type {Box | null} */
    this.match = null;
    this.fromRoot = 0; // how far it is scrolled
    this.paintedTop = 0;
    this.cursor = { depth: NONE, x: 0 };
    setAttributes(scroller, { tabindex: 0, role: "application" });
    scroller.addEventListener("scroll", () => {
      // The event of our own scrolling comes late, when the height may be another.
      if (scroller.scrollTop === this.paintedTop) return;
      this.fromRoot = this.upward ? this.slack() - scroller.scrollTop : scroller.scrollTop;
      this.paint();
    });
    scroller.addEventListener("keydown", (event) => this.press(event));
    scroller.addEventListener("blur", () => this.point(null));
    this.canvas.addEventListener("mousemove", (event) => this.point(this.follow(event), event));
    this.canvas.addEventListener("mouseleave", () => this.point(null));
    // The first click of a double click has put another box under the pointer.
    this.canvas.addEventListener("click", (event) => event.detail < 2 && this.follow(event)?.choose());
    scroller.addEventListener("contextmenu", (event) => {
      const byMouse = event.target === this.canvas;
      if (byMouse) this.point(this.follow(event), event);
      const label = this.pointedFrame();
      if (!label) return;
      event.preventDefault();
      const { left, bottom } = this.outline.getBoundingClientRect();
      openFrameMenu(page, label, byMouse ? event : { clientX: left, clientY: bottom });
      showTooltip(null);
    });
  }

  get width() {
    return this.content.clientWidth;
  }

  slack() {
    return this.scroller.scrollHeight - this.scroller.clientHeight;
  }

  /**
   * @param {Scene} scene
   * @param {Box[][]} rows
   * @param {{upward: boolean, home: number, firstRow?: number, middleRow?: number}} options without a row, it stays
   *   scrolled as it is
   */
  show(scene, rows, { upward, home, firstRow = this.fromRoot / BOX_HEIGHT, middleRow }) {
    Object.assign(this, { scene, rows, upward, home, match: null });
    this.content.style.height = `${rows.length * BOX_HEIGHT}px`;
    this.canvas.style.height = "0";
    this.point(null);
    this.scrollPast(middleRow === undefined ? firstRow : middleRow - Math.floor(this.rowsInSight() / 2));
  }

  /** @param {number} rows how many at the root are to be out of sight */
  scrollPast(rows) {
    this.fromRoot = clamp(rows * BOX_HEIGHT, 0, this.slack());
    this.scroller.scrollTop = this.upward ? this.slack() - this.fromRoot : this.fromRoot;
    this.paint();
  }

  rowsInSight() {
    return Math.floor(this.scroller.clientHeight / BOX_HEIGHT);
  }

  /** @param {number} depth */
  reveal(depth) {
    this.scrollPast(clamp(this.fromRoot / BOX_HEIGHT, depth + 1 - this.rowsInSight(), depth));
  }

  /**
   * @param {number} depth
   * @param {number} height of the whole picture
   */
  top(depth, height = this.content.clientHeight) {
    return this.upward ? height - (depth + 1) * BOX_HEIGHT : depth * BOX_HEIGHT;
  }

  paint() {
    const { scrollTop, clientHeight } = this.scroller;
    this.paintedTop = scrollTop;
    const surface = new CanvasSurface(this.canvas, this.width, clientHeight);
    const height = this.content.clientHeight;
    this.rows.forEach((row, depth) => {
      const y = this.top(depth, height) - Math.round(scrollTop);
      if (y > -BOX_HEIGHT && y < clientHeight) this.drawRow(surface, row, y);
    });
  }

  /** @type {import("./export.js").Drawing} */
  draw(surface) {
    const height = this.rows.length * BOX_HEIGHT;
    const longestName = findNameLimit(this.rows.flatMap((row) => row.map((box) => this.labelOf(box).whole.length)));
    this.rows.forEach((row, depth) => this.drawRow(surface, row, this.top(depth, height), longestName));
    return { width: this.width, height, opensAt: this.top(this.home, height) };
  }

  /** @param {Box} box */
  labelOf(box) {
    return (box.label >= 0 && this.scene?.shape.labels[box.label]) || EVERYTHING;
  }

  /**
   * @param {Box} box
   * @param {boolean} faint
   */
  fillOf(box, faint) {
    if (box.label === CROWD) return colour("crowd");
    if (!box.fill) return labelColour(this.labelOf(box), faint);
    return faint ? faded(box.fill()) : box.fill();
  }

  /**
   * @param {import("./surface.js").Surface} surface
   * @param {Box[]} row
   * @param {number} y
   * @param {number} [longestName] in an export's tooltips
   */
  drawRow(surface, row, y, longestName = Infinity) {
    const hits = this.scene?.matches?.labels;
    for (const box of row) {
      const label = this.labelOf(box);
      const left = Math.round(box.left);
      const room = Math.round(box.right) - left;
      const hit = hits?.[box.label];
      const faint = !hit && Boolean(hits || box.faint);
      // In a comparison every colour has a meaning, so a match keeps its own and is underlined.
      const isPainted = hit && !box.change;
      const fill = isPainted ? colour("match") : this.fillOf(box, faint);
      surface.rect(left, y, room > 2 ? room - 1 : room, BOX_HEIGHT - 1, fill, () => {
        const description = this.describe(box);
        return asPlainText({ ...description, title: cut(description.title, longestName, longestName / 2) });
      });
      const underlines = !hits || isPainted ? [] : hit ? [[left, left + room]] : (box.underlines?.() ?? []);
      for (const [from, to] of underlines) {
        const width = Math.max(1, Math.min(to, left + room - 1) - from);
        surface.rect(from, y + BOX_HEIGHT - 3, width, 2, colour(box.change ? "ink" : "match"));
      }
      const text = fit(box.label === CROWD ? plainName(box.caption ?? "") : label, room - 2 * TEXT_INSET);
      const ink = colour(isPainted ? "match-ink" : faint || box.label === CROWD ? "muted" : "box-ink");
      if (text) surface.text(text, left + TEXT_INSET, y + BOX_HEIGHT / 2 - 1, ink);
    }
  }

  /**
   * @param {Box} box
   * @returns {Description}
   */
  describe(box) {
    if (box.label === CROWD) return { title: `Too ${box.isTooDeep ? "deep" : "narrow"} to draw`, facts: box.facts() };
    const { whole, paint, module } = this.labelOf(box);
    return { title: whole, remark: module && `${PAINT_NAMES[paint]} code in ${module}`, facts: box.facts() };
  }

  /** @returns {import("./main.js").Legend} */
  legend() {
    const used = new Set();
    for (const row of this.rows) for (const box of row) used.add(box.label === CROWD ? NONE : this.labelOf(box).paint);
    const isCut = this.rows.at(-1)?.some((box) => box.isTooDeep);
    /** @type {import("./main.js").Legend} */
    const kinds = PAINTS.slice(0, PAINT_GROUP).map((name, paint) => [PAINT_NAMES[paint], colour(name)]);
    return [
      ...kinds.filter((_, paint) => used.has(paint)),
      ...(used.has(NONE) ? [[isCut ? "too narrow or deep" : "too narrow", colour("crowd")]] : []),
    ];
  }

  pointedFrame() {
    return this.pointed ? this.scene?.shape.labels[this.pointed.label] : undefined;
  }

  /**
   * Goes through the matches from the widest on. One that is too narrow to draw is shown by the box that stands for it.
   * @param {number} step
   */
  goToMatch(step) {
    const hits = this.scene?.matches?.labels;
    const isStop = (/** @type {Box} */ box) => (box.label === CROWD ? box.underlines?.().length : hits?.[box.label]);
    const widthOf = (/** @type {Box} */ box) => (box.label === CROWD ? 0 : box.right - box.left);
    const stops = this.rows.flatMap((row, depth) => row.filter(isStop).map((box) => ({ box, depth })));
    stops.sort((a, b) => widthOf(b.box) - widthOf(a.box));
    const position = this.match ? stops.findIndex(({ box }) => box === this.match) + step : Math.min(step, 0);
    const stop = stops.at(position % stops.length);
    if (stop) this.goTo((this.match = stop.box), stop.depth);
  }

  /**
   * @param {Box} box
   * @param {number} depth
   */
  goTo(box, depth) {
    this.cursor = { depth, x: (box.left + box.right) / 2 };
    this.reveal(depth);
    this.point(box);
  }

  boxAtCursor() {
    const { depth, x } = this.cursor;
    return this.rows[depth]?.find((box) => box.left <= x && x < box.right) ?? null;
  }

  /** @param {MouseEvent} event */
  follow(event) {
    const { left, top, bottom } = this.content.getBoundingClientRect();
    const distance = this.upward ? bottom - event.clientY - 1 : event.clientY - top;
    this.cursor = { depth: Math.floor(distance / BOX_HEIGHT), x: event.clientX - left + 0.5 };
    return this.boxAtCursor();
  }

  /**
   * @param {Box | null} box in the cursor's row
   * @param {MouseEvent} [event]
   */
  point(box, event) {
    this.pointed = box;
    this.outline.hidden = !box;
    this.canvas.style.cursor = box ? "pointer" : "";
    if (!box) return showTooltip(null);
    const left = Math.round(box.left);
    const width = Math.max(2, Math.round(box.right) - left - 1);
    this.outline.style.cssText = `left: ${left}px; top: ${this.top(this.cursor.depth)}px; width: ${width}px`;
    const place = this.outline.getBoundingClientRect();
    showTooltip(this.describe(box), event ?? { clientX: place.left, clientY: place.top + BOX_HEIGHT / 2 });
  }

  /** @param {KeyboardEvent} event */
  press(event) {
    if (event.altKey || event.ctrlKey || event.metaKey) return;
    const box = this.boxAtCursor();
    if (event.key === "Enter") return box?.choose();
    if (!event.key.startsWith("Arrow")) return;
    event.preventDefault();
    let depth = box ? this.cursor.depth : this.home;
    let next = box ?? this.rows[depth]?.[0];
    if (box && (event.key === "ArrowLeft" || event.key === "ArrowRight")) {
      const row = this.rows[depth].filter((other) => other === box || other.label !== CROWD);
      next = row[row.indexOf(box) + (event.key === "ArrowLeft" ? -1 : 1)] ?? box;
    } else if (box) {
      const other = depth + ((event.key === "ArrowUp") === this.upward ? 1 : -1);
      const touching = this.rows[other]?.filter(({ left, right }) => left < box.right && right > box.left) ?? [];
      const widest = greatest(touching.map(({ left, right }) => right - left));
      next = touching.find(({ left, right }) => right - left === widest) ?? box;
      if (next !== box) depth = other;
    }
    if (next) this.goTo(next, depth);
  }
}
