// What the views draw on: a canvas for the screen, or an SVG for export. So the two cannot differ.
import { elide, FEWEST_CHARACTERS } from "../names.js";
import { setAttributes } from "./dom.js";

/** @typedef {CanvasSurface | SvgSurface} Surface */
/** @typedef {"start" | "middle" | "end"} Anchor */

const FONT = `11.5px ${getComputedStyle(document.body).fontFamily}`;
const BASELINE_BELOW_MIDDLE = 4;
const NARROWEST_CHARACTER = 5;
const measuring = /** @type {CanvasRenderingContext2D} */ (document.createElement("canvas").getContext("2d"));
measuring.font = FONT;

/**
 * As much of a name as fits.
 * @param {import("../names.js").Name} name
 * @param {number} width in pixels
 */
export function fit(name, width) {
  for (let room = Math.floor(width / NARROWEST_CHARACTER); room > FEWEST_CHARACTERS;) {
    const text = elide(name, room);
    const needed = measuring.measureText(text).width;
    if (needed <= width) return text;
    room = Math.min(room - 1, Math.floor((text.length * width) / needed));
  }
  return "";
}

export class CanvasSurface {
  /**
   * Clears the canvas.
   * @param {HTMLCanvasElement} canvas
   * @param {number} width
   * @param {number} height
   */
  constructor(canvas, width, height) {
    const [columns, lines] = [width, height].map((length) => Math.round(length * devicePixelRatio));
    if (canvas.width !== columns || canvas.height !== lines) [canvas.width, canvas.height] = [columns, lines];
    canvas.style.width = `${width}px`;
    canvas.style.height = `${height}px`;
    this.context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
    this.context.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
    this.context.clearRect(0, 0, width + 1, height + 1);
    this.context.font = FONT;
    this.colour = "";
  }

  /** @param {string} colour which the canvas would parse each time */
  use(colour) {
    if (colour !== this.colour) this.context.fillStyle = this.colour = colour;
    return this.context;
  }

  /** @type {(x: number, y: number) => void} */
  move(x, y) {
    this.context.translate(x, y);
  }

  /** @type {(x: number, y: number, width: number, height: number, colour: string, title?: () => string) => void} */
  rect(x, y, width, height, colour) {
    this.use(colour).fillRect(x, y, width, height);
  }

  /** @type {(text: string, x: number, middle: number, colour: string, anchor?: Anchor) => void} */
  text(text, x, middle, colour, anchor = "start") {
    this.context.textAlign = anchor === "middle" ? "center" : anchor;
    this.use(colour).fillText(text, x, middle + BASELINE_BELOW_MIDDLE);
  }
}

export class SvgSurface {
  constructor() {
    this.root = document.createElementNS("http://www.w3.org/2000/svg", "svg");
    this.root.setAttribute("style", `font: ${FONT}; white-space: pre`);
    this.x = this.y = 0;
  }

  /**
   * @param {Element} parent
   * @param {string} tag
   * @param {Record<string, string | number>} attributes
   */
  add(parent, tag, attributes) {
    const element = parent.appendChild(document.createElementNS(this.root.namespaceURI, tag));
    for (const [name, value] of Object.entries(attributes))
      element.setAttribute(name, typeof value === "number" ? String(Math.round(value * 100) / 100) : value);
    return element;
  }

  /** @type {CanvasSurface["move"]} */
  move(x, y) {
    this.x += x;
    this.y += y;
  }

  /** @type {CanvasSurface["rect"]} */
  rect(x, y, width, height, fill, title) {
    const rect = this.add(this.root, "rect", { x: this.x + x, y: this.y + y, width, height, fill });
    if (title) this.add(rect, "title", {}).textContent = title();
  }

  /** @type {CanvasSurface["text"]} */
  text(text, x, middle, fill, anchor = "start") {
    const place = { x: this.x + x, y: this.y + middle + BASELINE_BELOW_MIDDLE, "text-anchor": anchor };
    this.add(this.root, "text", { ...place, fill, "pointer-events": "none" }).textContent = text;
  }

  /** @type {(width: number, height: number, paper: string) => string} */
  finish(width, height, paper) {
    setAttributes(this.root, { width, height, viewBox: `0 0 ${width} ${height}` });
    this.root.prepend(this.add(this.root, "rect", { width, height, fill: paper }));
    return `<?xml version="1.0" encoding="UTF-8"?>\n${new XMLSerializer().serializeToString(this.root)}\n`;
  }
}
