// A table that makes elements only for the rows in sight. Its last column may be a lane, which is drawn along time.
import { clamp, compare } from "./arrays.js";
import { make, setAttributes, swatch } from "./dom.js";
import { openFrameMenu } from "./frame_menu.js";
import { CanvasSurface, fit } from "./surface.js";
import { offerRanges, RULER_HEIGHT, TimeAxis } from "./time_axis.js";
import { showTooltip } from "./tooltip.js";

/**
 * @typedef {import("./range.js").Range} Range
 * @typedef {import("./surface.js").Surface} Surface
 * @typedef {import("./tooltip.js").Description} Description
 */

/**
 * @template Row
 * @typedef {object} Column
 * @property {string} title
 * @property {number | (() => number)} [width] in pixels; without one, it takes what is left
 * @property {number} [needs] it is left out of a table that is narrower than this
 * @property {"number" | "remark" | "code" | "gutter"} [style]
 * @property {(row: Row) => string} text
 * @property {(row: Row) => import("../names.js").Name | null} [name] for text that is better shortened than cut
 * @property {(row: Row) => number} [bar] the share of the cell that is shaded
 * @property {(row: Row) => string} [swatch]
 * @property {(row: Row) => number | string} [key] to sort by: numbers descend, and text ascends
 */

/**
 * @template Row
 * @typedef {object} Lane
 * @property {() => Range} range
 * @property {(surface: Surface, axis: TimeAxis, rows: Row[]) => void} draw each TABLE_ROW below the one before
 * @property {(row: Row, axis: TimeAxis, x: number, y: number) => Description | null} describe
 * @property {(row: Row, from: Range | null, step: number) => (Range & Description) | null} [stretchBeside] for the keyboard
 */

/**
 * @template Row
 * @typedef {object} TableOptions
 * @property {Column<Row>[]} columns
 * @property {Lane<Row>} [lane]
 * @property {"sort" | "order"} [sortField] of the state: a column's title, after a - if it is reversed
 * @property {(row: Row) => boolean} [isChosen]
 * @property {(row: Row) => boolean} [isRemark]
 * @property {(row: Row) => string} [classOf]
 * @property {(row: Row, adding: boolean) => void} [choose]
 * @property {(row: Row) => import("./labels.js").Label} [frameOf] gives rows the menu of a frame
 * @property {string} [whenEmpty]
 */

export const TABLE_ROW = 22;
export const CELL_INSET = 8;
export const GUTTER_PITCH = 11.5; // the width of a character of .gutter in style.css
const SWATCH_WIDTH = 16;
// Text is a little larger in a cell than fit() reckons.
const NAME_SCALE = 0.94;
const CODE_SCALE = 0.8;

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
    /** The one in the lane that the keyboard has reached. @type {Range | null} */
    this.stretch = null;
    this.outline = make("div", "outline");
    this.outline.hidden = true;
    this.ruler = make("canvas", "");
    this.canvas = make("canvas", "lane");
    this.headings = options.columns.map((column) => this.makeHeading(column));
    this.head = make("div", "head", ...this.headings, options.lane ? make("div", "ruler", this.ruler) : null);
    this.list = make("div", "list");
    this.body = make("div", "body", this.list, ...(options.lane ? [this.canvas, this.outline] : []));
    this.list.dataset.whenEmpty = options.whenEmpty ?? "";
    this.head.setAttribute("role", "row");
    element.append(this.head, this.body);
    element.classList.add("table");
    element.classList.toggle("choosable", Boolean(options.choose));
    setAttributes(element, { tabindex: 0, role: "grid" });
    element.addEventListener("scroll", () => this.paint());
    element.addEventListener("keydown", (event) => this.press(event));
    this.body.addEventListener("click", (event) => {
      // The first click of a double click may have put another row under the pointer.
      if (event.detail < 2) this.chooseRow(Math.floor(this.depthOf(event) / TABLE_ROW), event);
    });
    element.addEventListener("contextmenu", (event) => this.openMenu(event));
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
    this.element.addEventListener("blur", () => this.pointAtStretch(null));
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

  /** @param {MouseEvent} event which the keyboard sends to the table itself */
  openMenu(event) {
    const position = event.target === this.element ? this.cursor : Math.floor(this.depthOf(event) / TABLE_ROW);
    if (!this.options.frameOf || !(position in this.rows)) return;
    event.preventDefault();
    openFrameMenu(this.page, this.options.frameOf(this.rows[position]), event);
  }

  /** That of the cursor's row, while the table has the keyboard. */
  pointedFrame() {
    const isActive = this.element === document.activeElement && this.cursor in this.rows;
    return isActive ? this.options.frameOf?.(this.rows[this.cursor]) : undefined;
  }

  /** The columns for which there is room. */
  shownColumns() {
    const room = this.element.offsetWidth;
    return this.options.columns.filter(({ needs }) => !needs || needs <= room);
  }

  /** The widths that they ask for; 0 for the rest. */
  widths() {
    return this.shownColumns().map(({ width }) => (typeof width === "function" ? width() : (width ?? 0)));
  }

  /** The columns as they are on the screen. */
  layout() {
    return this.options.columns.flatMap((column, i) =>
      this.headings[i].hidden ? [] : [{ column, width: this.headings[i].offsetWidth }],
    );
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
    const shown = this.shownColumns();
    this.rows = rows;
    this.stretch = null;
    this.outline.hidden = true;
    this.options.columns.forEach((column, i) => {
      const { title, key, style } = column;
      this.headings[i].hidden = !shown.includes(column);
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
   * @param {{column: Column<Row>, width: number}[]} layout
   */
  makeRow(row, position, layout) {
    const cells = layout.map(({ column, width }) => {
      const text = column.text(row);
      const name = column.name?.(row);
      const room = width - 2 * CELL_INSET - (column.swatch ? SWATCH_WIDTH : 0);
      const shown = name ? fit(name, room * (column.style === "code" ? CODE_SCALE : NAME_SCALE)) : text;
      const cell = make("div", column.style ?? "", column.swatch ? swatch(column.swatch(row)) : null, shown);
      cell.setAttribute("role", "gridcell");
      if (column.style !== "number") cell.title = text;
      if (column.bar) cell.style.setProperty("--bar-width", `${100 * column.bar(row)}%`);
      return cell;
    });
    const element = make("div", position === this.cursor ? "row cursor" : "row", ...cells);
    if (this.options.isRemark?.(row)) element.classList.add("remark");
    if (this.options.classOf) element.classList.add(this.options.classOf(row));
    const chosen = this.options.isChosen?.(row) ?? false;
    setAttributes(element, { role: "row", "aria-rowindex": position + 2, "aria-selected": chosen });
    return element;
  }

  paint() {
    const { scrollTop, clientHeight } = this.element;
    const first = Math.max(0, Math.floor(scrollTop / TABLE_ROW) - 2);
    const rows = this.rows.slice(first, first + Math.ceil(clientHeight / TABLE_ROW) + 4);
    const layout = this.layout();
    this.list.style.top = this.canvas.style.top = `${first * TABLE_ROW}px`;
    this.list.replaceChildren(...rows.map((row, i) => this.makeRow(row, first + i, layout)));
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
    const sideways = Number(event.key === "ArrowRight") - Number(event.key === "ArrowLeft");
    const { lane } = this.options;
    if (event.key in steps) {
      this.pointAtStretch(null);
      this.reveal(clamp(this.cursor + steps[event.key], 0, this.rows.length - 1));
    } else if (sideways && !event.altKey && lane?.stretchBeside && this.rows.length) {
      const next = lane.stretchBeside(this.rows[this.cursor], this.stretch, sideways);
      if (next) this.pointAtStretch(next);
    } else {
      return;
    }
    event.preventDefault();
  }

  /** @param {(Range & Description) | null} stretch in the cursor's row */
  pointAtStretch(stretch) {
    const { lane } = this.options;
    this.stretch = stretch;
    this.outline.hidden = !stretch;
    if (!stretch || !lane) return showTooltip(null);
    this.reveal(this.cursor);
    const [from, to] = [stretch.from, stretch.to].map((time) => this.axis(lane).x(time));
    const [left, top] = [this.canvas.offsetLeft + from, this.cursor * TABLE_ROW + 2];
    this.outline.style.cssText = `left: ${left}px; top: ${top}px; width: ${Math.max(1, to - from)}px`;
    const place = this.outline.getBoundingClientRect();
    showTooltip(stretch, { clientX: place.left, clientY: place.bottom - TABLE_ROW / 2 });
  }
}
