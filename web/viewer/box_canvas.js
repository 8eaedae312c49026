// Rows of boxes that scroll, with a tooltip and a keyboard cursor: what the flame graph and the flame chart share.
import { clamp, greatest, NONE } from "./arrays.js";
import { make, setAttributes } from "./dom.js";
import { groupLabel, PAINT_GROUP, PAINTS } from "./shape.js";
import { CanvasSurface, fit } from "./surface.js";
import { colour, labelColour, PAINT_NAMES } from "./theme.js";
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
 * @property {() => number} [matched] the share of it that leads to a match, which may be out of sight
 * @property {() => [string, string][]} facts
 * @property {() => void} choose
 */

/** Stands for frames that are too narrow to draw, so that their place is not taken for their caller's own time. */
export const CROWD = -2;
export const NARROWEST_BOX = 1.5;
const BOX_HEIGHT = 18;
const TEXT_INSET = 4;
const EVERYTHING = groupLabel("all");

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
  /** @param {HTMLElement} scroller */
  constructor(scroller) {
    this.scroller = scroller;
    this.canvas = make("canvas", "");
    this.outline = make("div", "outline");
    this.content = scroller.appendChild(make("div", "content", this.canvas, this.outline));
    /** @type {Box[][]} */
    this.rows = [];
    /** @type {Scene | null} */
    this.scene = null;
    this.upward = false;
    this.fromRoot = 0; // how far it is scrolled
    this.cursor = { depth: NONE, x: 0 };
    setAttributes(scroller, { tabindex: 0, role: "application" });
    scroller.addEventListener("scroll", () => {
      this.fromRoot = this.upward ? this.slack() - scroller.scrollTop : scroller.scrollTop;
      this.paint();
    });
    scroller.addEventListener("keydown", (event) => this.press(event));
    scroller.addEventListener("blur", () => this.point(null));
    this.canvas.addEventListener("mousemove", (event) => this.point(this.follow(event), event));
    this.canvas.addEventListener("mouseleave", () => this.point(null));
    this.canvas.addEventListener("click", (event) => this.follow(event)?.choose());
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
   * @param {boolean} upward
   * @param {number} [firstRow] to scroll to
   */
  show(scene, rows, upward, firstRow = this.fromRoot / BOX_HEIGHT) {
    Object.assign(this, { scene, rows, upward });
    this.content.style.height = `${rows.length * BOX_HEIGHT}px`;
    this.canvas.style.height = "0";
    this.scrollPast(firstRow);
    this.point(null);
    this.paint();
  }

  /** @param {number} rows how many at the root are to be out of sight */
  scrollPast(rows) {
    this.fromRoot = clamp(rows * BOX_HEIGHT, 0, this.slack());
    this.scroller.scrollTop = this.upward ? this.slack() - this.fromRoot : this.fromRoot;
  }

  /** @param {number} depth */
  reveal(depth) {
    const inSight = Math.floor(this.scroller.clientHeight / BOX_HEIGHT);
    this.scrollPast(clamp(this.fromRoot / BOX_HEIGHT, depth + 1 - inSight, depth));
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
    this.rows.forEach((row, depth) => this.drawRow(surface, row, this.top(depth, height)));
    return { width: this.width, height };
  }

  /** @param {Box} box */
  labelOf(box) {
    return (box.label >= 0 && this.scene?.shape.labels[box.label]) || EVERYTHING;
  }

  /**
   * @param {import("./surface.js").Surface} surface
   * @param {Box[]} row
   * @param {number} y
   */
  drawRow(surface, row, y) {
    const hits = this.scene?.matches?.labels;
    for (const box of row) {
      const label = this.labelOf(box);
      const left = Math.round(box.left);
      const room = Math.round(box.right) - left;
      const hit = hits?.[box.label];
      const faint = !hit && Boolean(hits || box.faint);
      const fill = box.label === CROWD ? colour("crowd") : hit ? colour("match") : labelColour(label, faint);
      surface.rect(left, y, room > 2 ? room - 1 : room, BOX_HEIGHT - 1, fill, () => asPlainText(this.describe(box)));
      const matched = hits && !hit ? (box.matched?.() ?? 0) : 0;
      if (matched) surface.rect(left, y + BOX_HEIGHT - 3, Math.max(1, matched * (room - 1)), 2, colour("match"));
      const text = fit(box.label === CROWD ? groupLabel(box.caption ?? "") : label, room - 2 * TEXT_INSET);
      const ink = colour(hit ? "match-ink" : faint || box.label === CROWD ? "muted" : "box-ink");
      if (text) surface.text(text, left + TEXT_INSET, y + BOX_HEIGHT / 2 - 1, ink);
    }
  }

  /**
   * @param {Box} box
   * @returns {Description}
   */
  describe(box) {
    if (box.label === CROWD) return { title: "Too narrow to draw", facts: box.facts() };
    const { whole, paint, module } = this.labelOf(box);
    return { title: whole, remark: module && `${PAINT_NAMES[paint]} code in ${module}`, facts: box.facts() };
  }

  /** @returns {import("./main.js").Legend} */
  legend() {
    const used = new Set();
    for (const row of this.rows) for (const box of row) used.add(box.label === CROWD ? NONE : this.labelOf(box).paint);
    /** @type {import("./main.js").Legend} */
    const kinds = PAINTS.slice(0, PAINT_GROUP).map((name, paint) => [PAINT_NAMES[paint], colour(name)]);
    return [
      ...kinds.filter((_, paint) => used.has(paint)),
      ...(used.has(NONE) ? [["too narrow", colour("crowd")]] : []),
    ];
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
    let depth = box ? this.cursor.depth : 0;
    let next = box ?? this.rows[0]?.[0];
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
    if (!next) return;
    this.cursor = { depth, x: (next.left + next.right) / 2 };
    this.reveal(depth);
    this.point(next);
  }
}
