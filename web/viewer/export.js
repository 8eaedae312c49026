// Saving the present view as an SVG file.
import { plainName } from "../names.js";
import { make } from "./dom.js";
import { fit, SvgSurface } from "./surface.js";
import { colour } from "./theme.js";

/**
 * Draws all of itself, not only what is in sight, and gives the size that it took. `opensAt` is the height that a
 * reader should see first.
 * @typedef {(surface: import("./surface.js").Surface) => {width: number, height: number, opensAt?: number}} Drawing
 */

const PAGE_MARGIN = 12;
const HEADING_LINE = 20;
// What lies lower in a file may be out of sight when it opens.
const FIRST_SCREEN = 500;

/**
 * @param {SvgSurface} surface
 * @param {string[]} headings
 * @param {import("./main.js").Legend} legend
 * @param {number} width
 */
function drawHeadings(surface, headings, legend, width) {
  headings.forEach((text, line) => {
    surface.text(fit(plainName(text), width), 0, HEADING_LINE / 2, colour(line ? "muted" : "ink"));
    surface.move(0, HEADING_LINE);
  });
  let x = 0;
  for (const [text, fill] of legend) {
    if (fill) surface.rect(x, HEADING_LINE / 2 - 5, 10, 10, fill);
    surface.text(text, x + (fill ? 14 : 0), HEADING_LINE / 2, colour("muted"));
    x += 30 + 7 * text.length;
  }
  surface.move(0, 1.5 * HEADING_LINE);
}

/**
 * @param {string} name of the file
 * @param {string[]} headings
 * @param {import("./main.js").Legend} legend
 * @param {Drawing[]} drawings
 */
export function saveSvg(name, headings, legend, drawings) {
  const surface = new SvgSurface();
  let width = 0;
  let opensAt = 0;
  surface.move(PAGE_MARGIN, PAGE_MARGIN + (headings.length + 1.5) * HEADING_LINE);
  for (const draw of drawings) {
    const size = draw(surface);
    width = Math.max(width, size.width);
    if (size.opensAt) opensAt = surface.y + size.opensAt;
    surface.move(0, size.height);
  }
  // The top of a deep flame graph is almost blank. So the file scrolls to the root, and has its heading there too.
  if (opensAt > FIRST_SCREEN) {
    surface.move(0, HEADING_LINE / 2);
    drawHeadings(surface, headings, legend, width);
    surface.add(surface.root, "script", {}).textContent = `onload = () => scrollTo(0, ${opensAt} - innerHeight / 2);`;
  }
  const height = surface.y + PAGE_MARGIN;
  surface.move(0, PAGE_MARGIN - surface.y);
  drawHeadings(surface, headings, legend, width);
  const link = make("a", "");
  const file = surface.finish(width + 2 * PAGE_MARGIN, height, colour("paper"));
  link.href = URL.createObjectURL(new Blob([file], { type: "image/svg+xml" }));
  link.download = name;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}
