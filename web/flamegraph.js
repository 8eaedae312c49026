// Zoom, search and fitting to the window for the SVG flame graph. The picture is complete without it.
import { elideToColumns, FEWEST_CHARACTERS, plainName, readName } from "./names.js";
import { findNames } from "./search.js";

/**
 * A partial name has lost its middle, or stands for frames that are too deep to draw.
 * @typedef {import("./names.js").Name & {isPartial: boolean, origin: string}} Name
 */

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
const NARROWEST_WINDOW = 480;
const LOWEST_PANE = 200;
const CONTROLS_WIDTH = 640;
const CONTROLS_HEIGHT = 26;
const LEGEND_GAP = 16;
const SHORTEST_DETAILED_NAME = 20;
const TOO_DEEP = "[too deep to draw]";

/** @param {string} id */
function element(id) {
  return /** @type {Element} */ (document.getElementById(id));
}

const picture = document.documentElement;
const margin = Number(picture.getAttribute("data-margin"));
const inset = Number(picture.getAttribute("data-inset"));

/** @type {Name[]} */
const names = JSON.parse(element("names").textContent ?? "").map((/** @type {any[]} */ values) => ({
  ...readName(values),
  isPartial: Boolean(values.at(-2)),
  origin: values.at(-1),
}));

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
holder.setAttribute("height", String(CONTROLS_HEIGHT));
const controls = addControl("div", "controls", holder);
const matched = addControl("span", "matched", controls);
const reset = addControl("button", "reset", controls);
const query = /** @type {HTMLInputElement} */ (addControl("input", "search", controls));
reset.textContent = "Reset zoom";
query.placeholder = "Search (text or regex)";
query.setAttribute("aria-label", query.placeholder);

const details = /** @type {SVGTextElement} */ (element("details"));
details.textContent = "x".repeat(100);
const characterWidth = details.getComputedTextLength() / 100 || 6.65;
const HINT = "Click a frame to zoom, / to search, Esc to reset.";
details.textContent = HINT;

const headings = ["title", "headline", "summary"].flatMap((id) => {
  const line = /** @type {SVGTextElement | null} */ (document.querySelector(`#${id}`));
  return line ? [{ line, text: line.textContent ?? "", width: line.getComputedTextLength() }] : [];
});
const legendEnd = /** @type {SVGTextElement} */ (details.previousElementSibling).getBBox();

// The boxes move into a pane that scrolls below the header, and that starts at the bottom, where the widest are.
const headerHeight = Math.min(...new Set(boxes.map((box) => box.y)));
const stackHeight = Number(picture.getAttribute("height")) - headerHeight;
const frame = picture.appendChild(document.createElementNS(SVG, "foreignObject"));
const pane = addControl("div", "pane", frame);
const canvas = pane.appendChild(document.createElementNS(SVG, "svg"));
canvas.appendChild(element("boxes")).setAttribute("transform", `translate(0 ${-headerHeight})`);
canvas.setAttribute("height", String(stackHeight));
picture.removeAttribute("viewBox");

/** @param {number} room in pixels */
function fitHeadings(room) {
  for (const { line, text, width } of headings) {
    const hint = document.createElementNS(SVG, "title");
    hint.textContent = text;
    line.replaceChildren(text);
    if (width <= room) continue;
    for (let columns = Math.floor((text.length * room) / width); line.getComputedTextLength() > room; columns--)
      line.replaceChildren(elideToColumns(plainName(text), columns), hint);
  }
}

function fitToWindow() {
  const width = Math.max(NARROWEST_WINDOW, window.innerWidth);
  // Where the controls would cover the legend, they get a row of their own.
  const hasOwnRow = legendEnd.x + legendEnd.width + LEGEND_GAP > width - margin - CONTROLS_WIDTH;
  const top = headerHeight + (hasOwnRow ? CONTROLS_HEIGHT : 0);
  const height = Math.min(stackHeight, Math.max(LOWEST_PANE, window.innerHeight - top));
  const controlsWidth = Math.min(CONTROLS_WIDTH, width - 2 * margin);
  picture.setAttribute("width", String(width));
  picture.setAttribute("height", String(top + height));
  frame.setAttribute("y", String(top));
  frame.setAttribute("width", String(width));
  frame.setAttribute("height", String(height));
  holder.setAttribute("x", String(width - margin - controlsWidth));
  holder.setAttribute("y", String(headerHeight - (hasOwnRow ? 4 : 48)));
  holder.setAttribute("width", String(controlsWidth));
  fitHeadings(width - 2 * margin);
  draw();
}

/** @param {Box} box */
function scrollToBox(box) {
  const { top, height } = pane.getBoundingClientRect();
  pane.scrollTop += box.rect.getBoundingClientRect().top - top - height / 2;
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
  box.text.textContent = elideToColumns(box.name, room);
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

// A stack counts once, however many of its frames match. Frames without boxes cannot be searched, and a partial
// name may match in what it lacks.
function search() {
  const spellings = names.map(({ whole, brief }, index) => (index && whole !== TOO_DEEP ? [whole, brief] : []));
  const found = query.value ? findNames(query.value, spellings) : [];
  const hits = new Set(names.filter((_, index) => found[index]));
  let weight = 0;
  let unsearched = 0;
  /** @type {Box | null} */
  let outermost = null;
  /** The outermost box with a partial name. @type {Box | null} */
  let doubted = null;
  for (const box of boxes) {
    const hit = hits.has(box.name);
    box.group.classList.toggle("match", hit);
    if (outermost && isWithin(box, outermost)) continue;
    if (doubted && !isWithin(box, doubted)) doubted = null;
    if (hit) {
      outermost = box;
      weight += box.weight;
      unsearched -= doubted ? box.weight : 0;
    } else if (!doubted) {
      if (box.name.isPartial) doubted = box;
      unsearched += doubted ? box.weight : box.undrawn;
    }
  }
  element("boxes").classList.toggle("searching", query.value !== "");
  const reason = names.some((name) => name.isPartial) ? "could not be searched" : "is too narrow to search";
  const doubt = unsearched > boxes[0].weight / 1000 ? ` (${share(unsearched)} more ${reason})` : "";
  matched.textContent = query.value ? `Matched: ${share(weight)}${doubt}` : "";
}

/** @param {Box} box */
function zoom(box) {
  zoomed = box;
  draw();
}

/** @param {number} step 1 for the next match, -1 for the one before */
function zoomToMatch(step) {
  const hits = boxes.filter((box) => box.group.classList.contains("match")).sort((a, b) => b.weight - a.weight);
  const position = hits.includes(zoomed) ? hits.indexOf(zoomed) + step : Math.min(step, 0);
  const box = hits.at(position % hits.length);
  if (!box) return;
  zoom(box);
  scrollToBox(box);
  details.textContent = describe(box);
}

/** @param {Event} event */
function boxAt(event) {
  return boxOfGroup.get(/** @type {Element} */ (/** @type {Element} */ (event.target).parentNode));
}

/** @param {Box} box */
function describe(box) {
  const figures = `${(box.group.children[0].textContent ?? "").slice(box.name.whole.length)} ${box.name.origin}`;
  const room = Math.floor((pane.clientWidth - 2 * margin) / characterWidth) - figures.length;
  return elideToColumns(box.name, Math.max(room, SHORTEST_DETAILED_NAME)) + figures;
}

// The first click of a double click has put another box under the pointer.
pane.addEventListener("click", (event) => event.detail < 2 && zoom(boxAt(event) ?? zoomed));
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
  } else if (event.key === "Enter" && event.target === query) {
    zoomToMatch(event.shiftKey ? -1 : 1);
  } else if (event.key === "/" ? event.target !== query : event.key === "f" && (event.ctrlKey || event.metaKey)) {
    event.preventDefault();
    query.focus({ preventScroll: true });
    query.select();
  }
});
window.addEventListener("resize", fitToWindow);

fitToWindow();
scrollToBox(boxes[Number(picture.getAttribute("data-first-seen"))]);
