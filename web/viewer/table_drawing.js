// A table as a picture, for export.
import { plainName } from "../names.js";
import { fit } from "./surface.js";
import { CELL_INSET, GUTTER_PITCH, TABLE_ROW } from "./table.js";
import { colour } from "./theme.js";

const MOST_EXPORTED_ROWS = 500;

/**
 * Box-drawing characters would not join in a picture's font, so they become lines.
 * @param {import("./surface.js").Surface} surface
 * @param {string} gutter
 * @param {number} y of the row's middle
 */
function drawGutter(surface, gutter, y) {
  const [half, ink] = [GUTTER_PITCH / 2, colour("accent")];
  Array.from(gutter).forEach((shape, i) => {
    const x = i * GUTTER_PITCH + half;
    if ("│└┴┼".includes(shape)) surface.rect(x, y - TABLE_ROW / 2, 1, TABLE_ROW / 2, ink);
    if ("│┌┬┼".includes(shape)) surface.rect(x, y, 1, TABLE_ROW / 2, ink);
    if ("─┴┬┼".includes(shape)) surface.rect(x - half, y, half, 1, ink);
    if ("└┌─┴┬┼".includes(shape)) surface.rect(x, y, half, 1, ink);
    if (shape === ">") surface.text(shape, x - half, y, ink);
  });
}

/**
 * @template Row
 * @param {import("./surface.js").Surface} surface
 * @param {import("./table.js").Column<Row>} column
 * @param {Row[]} rows
 * @param {number} width
 */
function drawColumn(surface, column, rows, width) {
  /** @type {(name: import("../names.js").Name, line: number, ink: string) => void} */
  const write = (name, line, ink) => {
    const middle = (line + 0.5) * TABLE_ROW;
    if (column.style === "number") surface.text(name.whole, width - CELL_INSET, middle, colour(ink), "end");
    else surface.text(fit(name, width - CELL_INSET), CELL_INSET, middle, colour(ink));
  };
  write(plainName(column.title), 0, "muted");
  rows.forEach((row, i) => {
    const bar = width * (column.bar?.(row) ?? 0);
    if (bar) surface.rect(0, (i + 1) * TABLE_ROW + 3, bar, TABLE_ROW - 6, colour("bar"));
    if (column.style === "gutter") return drawGutter(surface, column.text(row), (i + 1.5) * TABLE_ROW);
    // A picture would drop the spaces that indent code.
    const text = column.style === "code" ? column.text(row).replace(/^ +/, (spaces) => "\u00a0".repeat(spaces.length)) : column.text(row);
    write(column.name?.(row) ?? plainName(text), i + 1, column.style === "remark" ? "muted" : "ink");
  });
}

/**
 * @param {import("./table.js").Table<any>} table
 * @param {import("./surface.js").Surface} surface
 */
export function drawTable(table, surface) {
  const rows = table.rows.slice(0, MOST_EXPORTED_ROWS);
  const { lane } = table.options;
  let left = 0;
  for (const { column, width } of table.layout()) {
    drawColumn(surface, column, rows, width);
    surface.move(width, 0);
    left += width;
  }
  if (lane) {
    table.axis(lane).drawRuler(surface);
    surface.move(0, TABLE_ROW);
    lane.draw(surface, table.axis(lane), rows);
    surface.move(0, -TABLE_ROW);
  }
  surface.move(-left, 0);
  const height = (rows.length + 1) * TABLE_ROW;
  const more = table.rows.length - rows.length;
  if (more) surface.text(`and ${more} more`, CELL_INSET, height + TABLE_ROW / 2, colour("muted"));
  return { width: table.head.offsetWidth, height: height + TABLE_ROW };
}
