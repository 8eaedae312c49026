// Saving the present view as an SVG file.
import { make } from "./dom.js";
import { groupLabel } from "./shape.js";
import { fit, SvgSurface } from "./surface.js";
import { colour } from "./theme.js";

/**
 * Draws all of itself, not only what is in sight, and gives the size that it took.
 * @typedef {(surface: import("./surface.js").Surface) => {width: number, height: number}} Drawing
 */

const PAGE_MARGIN = 12;
const HEADING_LINE = 20;

/**
 * @param {string} name of the file
 * @param {string[]} headings
 * @param {import("./main.js").Legend} legend
 * @param {Drawing[]} drawings
 */
export function saveSvg(name, headings, legend, drawings) {
  const surface = new SvgSurface();
  const top = PAGE_MARGIN + (headings.length + 1.5) * HEADING_LINE;
  let width = 0;
  surface.move(PAGE_MARGIN, top);
  for (const draw of drawings) {
    const size = draw(surface);
    width = Math.max(width, size.width);
    surface.move(0, size.height);
  }
  const height = surface.y + PAGE_MARGIN;
  surface.move(0, PAGE_MARGIN + HEADING_LINE / 2 - surface.y);
  headings.forEach((text, line) => {
    surface.text(fit(groupLabel(text), width), 0, 0, colour(line ? "muted" : "ink"));
    surface.move(0, HEADING_LINE);
  });
  for (const [text, fill] of legend) {
    surface.rect(0, -5, 10, 10, fill);
    surface.text(text, 14, 0, colour("muted"));
    surface.move(30 + 7 * text.length, 0);
  }
  const link = make("a", "");
  const file = surface.finish(width + 2 * PAGE_MARGIN, height, colour("paper"));
  link.href = URL.createObjectURL(new Blob([file], { type: "image/svg+xml" }));
  link.download = name;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}
