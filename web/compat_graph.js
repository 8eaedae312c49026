// Zoom and search in the picture that `perflame compat flamegraph` draws.
"use strict";

(() => {
  const MARGIN = 10;
  const INSET = 3;
  const EPSILON = 0.11; // positions are written to a tenth of a pixel
  const MATCH = "rgb(230,0,230)";

  /** @param {string} id */
  const part = (id) => /** @type {Element} */ (document.getElementById(id));
  /** @param {Element} element @param {string} name */
  const number = (element, name) => Number(element.getAttribute(name));

  const root = document.documentElement;
  const room = number(root, "width") - 2 * MARGIN;
  const characterWidth = number(root, "data-character-width");
  const upwards = root.getAttribute("data-inverted") === null ? 1 : -1;

  const frames = [...part("frames").children].map((group) => {
    const rect = /** @type {Element} */ (group.querySelector("rect"));
    const tooltip = group.querySelector("title")?.textContent ?? "";
    const isRoot = /^all \([^(]*, 100%\)$/.test(tooltip);
    return {
      group,
      rect,
      tooltip,
      label: /** @type {Element} */ (group.querySelector("text")),
      name: isRoot ? "" : tooltip.replace(/ \([^(]*%\)$/, ""),
      x: number(rect, "x"),
      width: number(rect, "width"),
      level: -upwards * number(rect, "y"),
      fill: rect.getAttribute("fill") ?? "",
    };
  });
  /** @typedef {(typeof frames)[number]} Frame */

  /** @param {Frame} frame @param {number} x @param {number} width */
  function place(frame, x, width) {
    const fitting = Math.floor(width / characterWidth);
    const name = [...frame.name];
    frame.rect.setAttribute("x", x.toFixed(1));
    frame.rect.setAttribute("width", width.toFixed(1));
    frame.label.setAttribute("x", (x + INSET).toFixed(2));
    frame.label.textContent =
      fitting < 3 ? "" : name.length <= fitting ? frame.name : `${name.slice(0, fitting - 2).join("")}..`;
  }

  /** @param {Frame} outer @param {Frame} inner */
  const spans = (outer, inner) =>
    inner.x >= outer.x - EPSILON && inner.x + inner.width <= outer.x + outer.width + EPSILON;

  /** @param {Frame} [target] The whole picture without one. */
  function zoom(target) {
    part("unzoom").classList.toggle("hide", !target);
    for (const frame of frames) {
      const isCaller = !!target && frame.level < target.level && spans(frame, target);
      const isShown = !target || isCaller || (frame.level >= target.level && spans(target, frame));
      frame.group.classList.toggle("hide", !isShown);
      frame.group.classList.toggle("parent", isCaller);
      if (!target) place(frame, frame.x, frame.width);
      else if (isCaller) place(frame, MARGIN, room);
      else if (isShown)
        place(frame, MARGIN + ((frame.x - target.x) * room) / target.width, (frame.width * room) / target.width);
    }
  }

  let term = "";

  /** @param {string} text */
  function patternOf(text) {
    const flags = part("ignorecase").classList.contains("show") ? "i" : "";
    try {
      return new RegExp(text, flags);
    } catch {
      return new RegExp(text.replace(/\W/g, "\\$&"), flags);
    }
  }

  /** @param {string} text */
  function search(text) {
    term = text;
    const pattern = patternOf(text);
    const matches = new Set(text ? frames.filter((frame) => frame.name && pattern.test(frame.name)) : []);
    for (const frame of frames) frame.rect.setAttribute("fill", matches.has(frame) ? MATCH : frame.fill);
    let covered = 0;
    let end = 0;
    for (const { x, width } of [...matches].sort((a, b) => a.x - b.x)) {
      covered += Math.max(0, x + width - Math.max(x, end));
      end = Math.max(end, x + width);
    }
    part("matched").textContent = text ? `Matched: ${((100 * covered) / room).toFixed(1)}%` : " ";
    part("search").textContent = text ? "Reset Search" : "Search";
    part("search").classList.toggle("show", !!text);
  }

  const ask = () => search(prompt("Search for a regular expression:", term) ?? term);

  function toggleCase() {
    part("ignorecase").classList.toggle("show");
    search(term);
  }

  for (const frame of frames) {
    frame.group.addEventListener("mouseenter", () => {
      part("details").textContent = `${root.getAttribute("data-name-type")} ${frame.tooltip}`;
    });
    frame.group.addEventListener("mouseleave", () => (part("details").textContent = " "));
    if (frame.group.localName !== "a") frame.group.addEventListener("click", () => zoom(frame.name ? frame : undefined));
  }
  part("unzoom").addEventListener("click", () => zoom());
  part("search").addEventListener("click", () => (term ? search("") : ask()));
  part("ignorecase").addEventListener("click", toggleCase);
  addEventListener("keydown", (event) => {
    const action = event.key === "F3" ? ask : event.ctrlKey ? { f: ask, i: toggleCase }[event.key] : undefined;
    if (!action) return;
    event.preventDefault();
    action();
  });

  // Links made for the script's pictures carry a search as ?s=.
  const linked = new URLSearchParams(location.search).get("s");
  if (linked) search(linked);
})();
