// Zoom, search and fitting to the window for the SVG flame graph. The picture is complete without it.
import { compile, elide, FEWEST_CHARACTERS } from "./names.js";

/** @typedef {import("./names.js").Name & {origin: string}} Name */

/**
 * @typedef {object} Box
 * @property {Element} group
 * @property {Element} rect
 * @property {Element | null} text
 * @property {Name} name
 * @property {number} start
 * @property {number} weight
 * @property {number} undrawn the weight of its callees that have no boxes
 * @property {number} y
 */

const SVG = "http://www.w3.org/2000/svg";
const XHTML = "http://www.w3.org/1999/xhtml";
const NARROWEST_WINDOW = 700;
const LOWEST_PANE = 200;
const CONTROLS_WIDTH = 640;

/** @param {string} id */
function element(id) {
  return /** @type {Element} */ (document.getElementById(id));
}

const picture = document.documentElement;
const margin = Number(picture.getAttribute("data-margin"));
const inset = Number(picture.getAttribute("data-inset"));

/** @type {Name[]} */
const names = JSON.parse(element("names").textContent ?? "").map(
  /** @param {[string, string, number, string]} row */
  ([whole, brief, own, origin]) => ({ whole, brief: brief || whole, own, origin }),
);

/** Callers come before their callees. @type {Box[]} */
const boxes = Array.from(element("boxes").children, (group) => {
  const [name, start, weight, undrawn] = (group.getAttribute("data-box") ?? "").split(" ").map(Number);
  const rect = group.children[1];
  const y = Number(rect.getAttribute("y"));
  return { group, rect, text: group.children[2] ?? null, name: names[name], start, weight, undrawn, y };
});
const boxOfGroup = new Map(boxes.map((box) => [box.group, box]));
let zoomed = boxes[0];

/**
 * @param {string} tag
 * @param {string} id
 * @param {Element} parent
 */
function addControl(tag, id, parent) {
  const control = /** @type {HTMLElement} */ (document.createElementNS(XHTML, tag));
  control.id = id;
  return parent.appendChild(control);
}

const holder = element("header").appendChild(document.createElementNS(SVG, "foreignObject"));
holder.setAttribute("y", "48");
holder.setAttribute("width", String(CONTROLS_WIDTH));
holder.setAttribute("height", "24");
const controls = addControl("div", "controls", holder);
const matched = addControl("span", "matched", controls);
const reset = addControl("button", "reset", controls);
const query = /** @type {HTMLInputElement} */ (addControl("input", "search", controls));
reset.textContent = "Reset zoom";
query.placeholder = "Search (regular expression)";
query.setAttribute("aria-label", query.placeholder);

const details = /** @type {SVGTextElement} */ (element("details"));
details.textContent = "x".repeat(100);
const characterWidth = details.getComputedTextLength() / 100 || 6.65;
const HINT = "Click a frame to zoom, / to search, Esc to reset.";
details.textContent = HINT;

// The boxes move into a pane that scrolls below the header, and that starts at the bottom, where the widest are.
const headerHeight = Math.min(...new Set(boxes.map((box) => box.y)));
const stackHeight = Number(picture.getAttribute("height")) - headerHeight;
const frame = picture.appendChild(document.createElementNS(SVG, "foreignObject"));
const pane = addControl("div", "pane", frame);
const canvas = pane.appendChild(document.createElementNS(SVG, "svg"));
canvas.appendChild(element("boxes")).setAttribute("transform", `translate(0 ${-headerHeight})`);
canvas.setAttribute("height", String(stackHeight));
frame.setAttribute("y", String(headerHeight));
picture.removeAttribute("viewBox");

function fitToWindow() {
  const width = Math.max(NARROWEST_WINDOW, window.innerWidth);
  const height = Math.min(stackHeight, Math.max(LOWEST_PANE, window.innerHeight - headerHeight));
  picture.setAttribute("width", String(width));
  picture.setAttribute("height", String(headerHeight + height));
  frame.setAttribute("width", String(width));
  frame.setAttribute("height", String(height));
  holder.setAttribute("x", String(width - margin - CONTROLS_WIDTH));
  draw();
}

/**
 * @param {Box} box
 * @param {number} x
 * @param {number} width
 */
function place(box, x, width) {
  box.rect.setAttribute("x", x.toFixed(2));
  box.rect.setAttribute("width", width.toFixed(2));
  const room = Math.floor((width - 2 * inset) / characterWidth);
  if (room < FEWEST_CHARACTERS) {
    box.text?.remove();
    box.text = null;
    return;
  }
  box.text ??= box.group.appendChild(document.createElementNS(SVG, "text"));
  box.text.setAttribute("x", (x + inset).toFixed(2));
  box.text.setAttribute("y", String(box.y + 12));
  box.text.textContent = elide(box.name, room);
}

/**
 * @param {Box} inner
 * @param {Box} outer
 */
function isWithin(inner, outer) {
  return inner.y <= outer.y && inner.start >= outer.start && inner.start < outer.start + outer.weight;
}

function draw() {
  const full = pane.clientWidth - 2 * margin;
  reset.hidden = zoomed === boxes[0];
  for (const box of boxes) {
    const inside = box === zoomed || isWithin(box, zoomed);
    const calls = !inside && isWithin(zoomed, box);
    box.group.classList.toggle("hidden", !inside && !calls);
    box.group.classList.toggle("caller", calls);
    const scale = full / Math.max(zoomed.weight, 1);
    if (inside) place(box, margin + (box.start - zoomed.start) * scale, box.weight * scale);
    else if (calls) place(box, margin, full);
  }
}

/** @param {number} weight */
function share(weight) {
  return `${((100 * weight) / Math.max(boxes[0].weight, 1)).toFixed(1)}%`;
}

// A stack counts once, however many of its frames match. Frames without boxes cannot be searched.
function search() {
  const regex = query.value ? compile(query.value) : null;
  const hits = new Set(names.filter((name, index) => index > 0 && regex?.test(name.whole)));
  let weight = 0;
  let unsearched = 0;
  /** @type {Box | null} */
  let outermost = null;
  for (const box of boxes) {
    const hit = hits.has(box.name);
    box.group.classList.toggle("match", hit);
    if (outermost && isWithin(box, outermost)) continue;
    if (hit) outermost = box;
    weight += hit ? box.weight : 0;
    unsearched += hit ? 0 : box.undrawn;
  }
  element("boxes").classList.toggle("searching", regex !== null);
  const doubt = unsearched > boxes[0].weight / 1000 ? ` (${share(unsearched)} more is too narrow to search)` : "";
  matched.textContent = regex ? `Matched: ${share(weight)}${doubt}` : "";
}

/** @param {Box} box */
function zoom(box) {
  zoomed = box;
  draw();
}

/** @param {Event} event */
function boxAt(event) {
  return boxOfGroup.get(/** @type {Element} */ (/** @type {Element} */ (event.target).parentNode));
}

/** @param {Box} box */
function describe(box) {
  const figures = `${(box.group.children[0].textContent ?? "").slice(box.name.whole.length)} ${box.name.origin}`;
  const room = Math.floor((pane.clientWidth - 2 * margin) / characterWidth) - figures.length;
  return elide(box.name, Math.max(room, FEWEST_CHARACTERS)) + figures;
}

element("boxes").addEventListener("click", (event) => zoom(boxAt(event) ?? zoomed));
picture.addEventListener("mouseover", (event) => {
  const box = boxAt(event);
  details.textContent = box ? describe(box) : HINT;
});
reset.addEventListener("click", () => zoom(boxes[0]));
query.addEventListener("input", search);
window.addEventListener("keydown", (event) => {
  if (event.key === "Escape") {
    query.value = "";
    query.blur();
    search();
    zoom(boxes[0]);
  } else if (event.key === "/" ? event.target !== query : event.key === "f" && (event.ctrlKey || event.metaKey)) {
    event.preventDefault();
    query.focus({ preventScroll: true });
    query.select();
  }
});
window.addEventListener("resize", fitToWindow);

fitToWindow();
