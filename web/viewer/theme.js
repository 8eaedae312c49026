// The colours of style.css, for what is drawn rather than styled.
import { hashOf, PAINTS } from "./labels.js";

const SHADES = 16;
const FADING = 0.7;
export const PAINT_NAMES = ["user", "inlined", "kernel", "JIT", "unnamed", "not code", "thread"];
export const prefersDark = matchMedia("(prefers-color-scheme: dark)");

/** @type {Map<string, string[]>} */
const knownColours = new Map();

/** @param {string} choice "" to follow the system */
export function applyTheme(choice) {
  const theme = choice || (prefersDark.matches ? "dark" : "light");
  if (document.documentElement.dataset.theme !== theme) knownColours.clear();
  document.documentElement.dataset.theme = theme;
}

/**
 * @param {string[]} ends two colours, as #rrggbb
 * @param {number} share of the second
 */
export function blend(ends, share) {
  const channels = [1, 3, 5].map((offset) => {
    const [from, to] = ends.map((end) => parseInt(end.slice(offset, offset + 2), 16));
    return Math.round(from + (to - from) * share).toString(16);
  });
  return `#${channels.map((digits) => digits.padStart(2, "0")).join("")}`;
}

/**
 * @param {string} name of a custom property, which has one colour or the two ends of a range
 * @param {number} [hash] picks from the range
 */
export function colour(name, hash = SHADES / 2) {
  let shades = knownColours.get(name);
  if (!shades) {
    const ends = getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim().split(" ");
    shades = ends.length === 1 ? ends : Array.from({ length: SHADES }, (_, i) => blend(ends, i / (SHADES - 1)));
    knownColours.set(name, shades);
  }
  return shades[hash % shades.length];
}

/** @param {string} fill */
export function faded(fill) {
  return blend([fill, colour("paper")], FADING);
}

/**
 * @param {import("./labels.js").Label} label
 * @param {boolean} [faint]
 */
export function labelColour(label, faint) {
  if (!faint) return colour(PAINTS[label.paint], hashOf(label) >>> 8);
  const name = `faint ${label.paint}`;
  if (!knownColours.has(name)) knownColours.set(name, [faded(colour(PAINTS[label.paint]))]);
  return colour(name);
}
