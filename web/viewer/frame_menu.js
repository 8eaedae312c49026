// What can be done with a frame, from its menu or by a key.
import { clamp } from "./arrays.js";
import { byId, make } from "./dom.js";
import { PAINT_GROUP, PAINT_MARKER, SEVERAL_MODULES } from "./labels.js";
import { listItems, withItem, withoutItem } from "./state.js";

/**
 * @typedef {import("./main.js").Page} Page
 * @typedef {import("./labels.js").Label} Label
 * @typedef {{key: string, text: string, run: () => void}} FrameAction
 */

const frameMenu = /** @type {HTMLDialogElement} */ (byId("menu"));

/**
 * navigator.clipboard is missing from a page that is served without TLS.
 * @param {string} text
 */
function copyText(text) {
  /** @param {ClipboardEvent} event */
  const fill = (event) => {
    event.clipboardData?.setData("text/plain", text);
    event.preventDefault();
  };
  document.addEventListener("copy", fill);
  document.execCommand("copy");
  document.removeEventListener("copy", fill);
}

/**
 * Those that apply to the frame.
 * @param {Page} page
 * @param {Label} label
 * @returns {FrameAction[]}
 */
export function frameActions({ store, profile }, label) {
  const { state } = store;
  const { whole, module, paint } = label;
  const isCode = Boolean(label.function) && paint !== PAINT_MARKER;
  const isListed = paint !== PAINT_GROUP && whole !== "[truncated]";
  const isCollapsed = listItems(state.modules).includes(module);
  /** @type {[key: string, text: string, applies: unknown, changes: Partial<import("./state.js").State>][]} */
  const choices = [
    ["f", "Focus on it, wherever it is called", label.function, { focus: label.function, zoom: "" }],
    [
      "w",
      "Show its callers and callees",
      isListed && !(state.view === "flame" && state.sandwich === "on"),
      { view: "flame", sandwich: "on", function: whole },
    ],
    ["h", "Hide it", isCode, { hide: withItem(state.hide, label.function), zoom: "" }],
    [
      "m",
      `${isCollapsed ? "Expand" : "Collapse"} ${module}`,
      module && module !== SEVERAL_MODULES,
      { modules: (isCollapsed ? withoutItem : withItem)(state.modules, module), zoom: "" },
    ],
    ["o", "Show its source", isCode && !profile.comparison, { view: "functions", function: whole, search: "", code: "off" }],
  ];
  return [
    { key: "y", text: "Copy its name", run: () => copyText(label.function || whole) },
    ...choices
      .filter(([, , applies]) => applies)
      .map(([key, text, , changes]) => ({ key, text, run: () => store.update(changes) })),
  ];
}

/**
 * @param {Page} page
 * @param {Label} label
 * @param {{clientX: number, clientY: number}} place
 */
export function openFrameMenu(page, label, { clientX, clientY }) {
  const actions = frameActions(page, label);
  const items = actions.map(({ key, text, run }) => {
    const item = make("button", "", make("span", "", text), make("kbd", "", key));
    item.setAttribute("role", "menuitem");
    item.onclick = () => {
      frameMenu.close();
      run();
    };
    return item;
  });
  frameMenu.replaceChildren(make("b", "", label.whole), ...items);
  frameMenu.onclick = () => frameMenu.close();
  frameMenu.onkeydown = (event) => {
    event.stopPropagation();
    const step = Number(event.key === "ArrowDown") - Number(event.key === "ArrowUp");
    if (step) items.at((items.findIndex((item) => item === event.target) + step) % items.length)?.focus();
    else items[actions.findIndex(({ key }) => key === event.key)]?.click();
  };
  frameMenu.showModal();
  const { width, height } = frameMenu.getBoundingClientRect();
  frameMenu.style.left = `${clamp(clientX, 0, innerWidth - width)}px`;
  frameMenu.style.top = `${clamp(clientY, 0, innerHeight - height)}px`;
}
