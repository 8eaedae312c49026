// A table that makes elements only for the rows in sight. Its last column may be a lane, which is drawn along time.
import { clamp, compare } from "./arrays.js";
import { make, setAttributes, swatch } from "./dom.js";
import { groupLabel } from "./shape.js";
import { CanvasSurface, fit } from "./surface.js";
import { colour } from "./theme.js";
import { offerRanges, RULER_HEIGHT, TimeAxis } from "./time_axis.js";
import { showTooltip } from "./tooltip.js";

/** @typedef {import("./surface.js").Surface} Surface */

/**
 * @template Row
 * @typedef {object} Column
 * @property {string} title
 * @property {number | (() => number)} [width] in pixels; without one, it takes what is left
 * @property {"number" | "remark" | "code"} [style]
 * @property {(row: Row) => string} text
 * @property {(row: Row) => import("../names.js").Name} [name] for text that is better shortened than cut
 * @property {(row: Row) => number} [bar] the share of the cell that is shaded
 * @property {(row: Row) => string} [swatch]
 * @property {(row: Row) => number | string} [key] to sort by: numbers descend, and text ascends
 */

/**
 * @template Row
 * @typedef {object} Lane
 * @property {() => import("./analysis.js").Range} range
 * @property {(surface: Surface, axis: TimeAxis, rows: Row[]) => void} draw each TABLE_ROW below the one before
 * @property {(row: Row, axis: TimeAxis, x: number, y: number) => import("./tooltip.js").Description | null} describe
 */

/**
 * @template Row
 * @typedef {object} TableOptions
 * @property {Column<Row>[]} columns
 * @property {Lane<Row>} [lane]
 * @property {"sort" | "order"} [sortField] of the state: a column's title, after a - if it is reversed
 * @property {(row: Row) => boolean} [isChosen]
 * @property {(row: Row) => boolean} [isRemark]
 * @property {(row: Row, adding: boolean) => void} [choose]
 * @property {string} [whenEmpty]
 */

export const TABLE_ROW = 22;
const CELL_INSET = 8;
// A name shares its cell with a swatch, and is a little larger there than fit() reckons.
const NAME_INSETS = 2 * CELL_INSET + 16;
const NAME_SCALE = 0.94;
const MOST_EXPORTED_ROWS = 500;

/** @template Row */
export class Table {
  /**
   * @param {import("./main.js").Page} page
   * @param {HTMLElement} element
   * @param {TableOptions<Row>} options
   */
  constructor(page, element, options) {
    this.page = page;
    this.element = element;
    this.options = options;
    /** @type {Row[]} */
    this.rows = [];
    this.cursor = 0;
    this.ruler = make("canvas", "");
    this.canvas = make("canvas", "lane");
    this.headings = options.columns.map((column) => this.makeHeading(column));
    this.head = make("div", "head", ...this.headings, options.lane ? make("div", "ruler", this.ruler) : null);
    this.list = make("div", "list");
    this.body = make("div", "body", this.list, options.lane ? this.canvas : null);
    this.list.dataset.whenEmpty = options.whenEmpty ?? "";
    this.head.setAttribute("role", "row");
    element.append(this.head, this.body);
    element.classList.add("table");
    element.classList.toggle("choosable", Boolean(options.choose));
    setAttributes(element, { tabindex: 0, role: "grid" });
    element.addEventListener("scroll", () => this.paint());
    element.addEventListener("keydown", (event) => this.press(event));
    this.body.addEventListener("click", (event) => this.chooseRow(Math.floor(this.depthOf(event) / TABLE_ROW), event));
    if (options.lane) this.watchLane(options.lane);
  }

  /** @param {Column<Row>} column */
  makeHeading({ title, style, key }) {
    const { sortField } = this.options;
    const heading = make("div", style ?? "", key && sortField ? make("button", "", title) : title);
    heading.setAttribute("role", "columnheader");
    if (key && sortField)
      heading.onclick = () => this.page.store.update({ [sortField]: this.sorting() === title ? `-${title}` : title });
    return heading;
  }

  /** @param {Lane<Row>} lane */
  watchLane(lane) {
    offerRanges(this.page, this.element, this.ruler, lane.range);
    this.canvas.addEventListener("mouseleave", () => showTooltip(null));
    this.canvas.addEventListener("mousemove", (event) => {
      const y = this.depthOf(event);
      const row = this.rows[Math.floor(y / TABLE_ROW)];
      showTooltip(row === undefined ? null : lane.describe(row, this.axis(lane), event.offsetX, y % TABLE_ROW), event);
    });
  }

  /** @param {MouseEvent} event */
  depthOf(event) {
    return event.clientY - this.body.getBoundingClientRect().top;
  }

  /** @param {Lane<Row>} lane */
  axis(lane) {
    return new TimeAxis(lane.range(), this.ruler.parentElement?.clientWidth ?? 0);
  }

  widths() {
    return this.options.columns.map(({ width }) => (typeof width === "function" ? width() : (width ?? 0)));
  }

  laneStart() {
    return this.widths().reduce((sum, width) => sum + width);
  }

  sorting() {
    const { sortField, columns } = this.options;
    return (sortField && this.page.store.state[sortField]) || (columns.find(({ key }) => key)?.title ?? "");
  }

  /** @param {Row[]} rows in the order that breaks ties */
  show(rows) {
    const sorting = this.sorting();
    const direction = sorting.startsWith("-") ? -1 : 1;
    this.rows = rows;
    this.options.columns.forEach(({ title, key, style }, i) => {
      this.headings[i].removeAttribute("aria-sort");
      if (!key || title !== sorting.replace(/^-/, "")) return;
      const sign = style === "number" ? -direction : direction;
      this.rows = rows.toSorted((a, b) => sign * compare(key(a), key(b)));
      this.headings[i].setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
    });
    const tracks = [...this.widths(), ...(this.options.lane ? [0] : [])].map((width) =>
      width ? `${width}px` : "minmax(0, 1fr)",
    );
    this.element.style.setProperty("--columns", tracks.join(" "));
    this.cursor = clamp(this.cursor, 0, rows.length - 1);
    this.element.setAttribute("aria-rowcount", String(rows.length + 1));
    this.body.style.height = `${Math.max(1, rows.length) * TABLE_ROW}px`;
    this.list.replaceChildren();
    this.canvas.style.cssText = "height: 0";
    this.paint();
  }

  /**
   * @param {Row} row
   * @param {number} position
   * @param {number[]} widths of the columns
   */
  makeRow(row, position, widths) {
    const cells = this.options.columns.map((column, i) => {
      const text = column.text(row);
      const shown = column.name ? fit(column.name(row), (widths[i] - NAME_INSETS) * NAME_SCALE) : text;
      const cell = make("div", column.style ?? "", column.swatch ? swatch(column.swatch(row)) : null, shown);
      cell.setAttribute("role", "gridcell");
      if (column.style !== "number") cell.title = text;
      if (column.bar) cell.style.setProperty("--bar-width", `${100 * column.bar(row)}%`);
      return cell;
    });
    const element = make("div", position === this.cursor ? "row cursor" : "row", ...cells);
    if (this.options.isRemark?.(row)) element.classList.add("remark");
    const chosen = this.options.isChosen?.(row) ?? false;
    setAttributes(element, { role: "row", "aria-rowindex": position + 2, "aria-selected": chosen });
    return element;
  }

  paint() {
    const { scrollTop, clientHeight } = this.element;
    const first = Math.max(0, Math.floor(scrollTop / TABLE_ROW) - 2);
    const rows = this.rows.slice(first, first + Math.ceil(clientHeight / TABLE_ROW) + 4);
    const widths = this.headings.map((heading) => heading.offsetWidth);
    this.list.style.top = this.canvas.style.top = `${first * TABLE_ROW}px`;
    this.list.replaceChildren(...rows.map((row, i) => this.makeRow(row, first + i, widths)));
    const { lane } = this.options;
    if (!lane) return;
    const axis = this.axis(lane);
    axis.drawRuler(new CanvasSurface(this.ruler, axis.width, RULER_HEIGHT));
    lane.draw(new CanvasSurface(this.canvas, axis.width, rows.length * TABLE_ROW), axis, rows);
  }

  /**
   * Scrolls to a row that is out of sight.
   * @param {number} position
   * @param {number} [margin] in rows
   */
  reveal(position, margin = 0) {
    const { element } = this;
    const top = position * TABLE_ROW;
    const lowest = top + TABLE_ROW + this.head.offsetHeight - element.clientHeight;
    if (element.scrollTop < lowest) element.scrollTop = Math.min(top, lowest + margin * TABLE_ROW);
    else if (element.scrollTop > top) element.scrollTop = top - margin * TABLE_ROW;
    this.cursor = Math.max(0, position);
    this.paint();
  }

  /**
   * @param {number} position
   * @param {MouseEvent | KeyboardEvent} event
   */
  chooseRow(position, event) {
    if (position >= this.rows.length) return;
    this.cursor = position;
    this.options.choose?.(this.rows[position], event.ctrlKey || event.metaKey || event.shiftKey);
  }

  /** @param {KeyboardEvent} event */
  press(event) {
    if (event.target !== this.element) return;
    const screen = Math.floor(this.element.clientHeight / TABLE_ROW) - 1;
    /** @type {Record<string, number>} */
    const steps = { ArrowUp: -1, ArrowDown: 1, PageUp: -screen, PageDown: screen, Home: -Infinity, End: Infinity };
    if (event.key === "Enter") this.chooseRow(this.cursor, event);
    if (!(event.key in steps)) return;
    event.preventDefault();
    this.reveal(clamp(this.cursor + steps[event.key], 0, this.rows.length - 1));
  }

  /** @type {import("./export.js").Drawing} */
  draw(surface) {
    const rows = this.rows.slice(0, MOST_EXPORTED_ROWS);
    const { columns, lane } = this.options;
    let left = 0;
    columns.forEach((column, i) => {
      const width = this.headings[i].offsetWidth;
      [column.title, ...rows.map(column.text)].forEach((text, line) => {
        const y = line * TABLE_ROW;
        const ink = colour(line && column.style !== "remark" ? "ink" : "muted");
        const bar = line && column.bar ? width * column.bar(rows[line - 1]) : 0;
        if (bar) surface.rect(left, y + 3, bar, TABLE_ROW - 6, colour("bar"));
        if (column.style === "number") surface.text(text, left + width - CELL_INSET, y + TABLE_ROW / 2, ink, "end");
        else
          surface.text(
            fit((line && column.name?.(rows[line - 1])) || groupLabel(text), width - CELL_INSET),
            left + CELL_INSET,
            y + TABLE_ROW / 2,
            ink,
          );
      });
      left += width;
    });
    if (lane) {
      surface.move(left, 0);
      this.axis(lane).drawRuler(surface);
      surface.move(0, TABLE_ROW);
      lane.draw(surface, this.axis(lane), rows);
      surface.move(-left, -TABLE_ROW);
    }
    const height = (rows.length + 1) * TABLE_ROW;
    const more = this.rows.length - rows.length;
    if (more) surface.text(`and ${more} more`, CELL_INSET, height + TABLE_ROW / 2, colour("muted"));
    return { width: this.head.offsetWidth, height: height + TABLE_ROW };
  }
}
