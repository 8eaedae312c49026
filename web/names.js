// Fitting and finding names, in the SVG and in the viewer.

/**
 * @typedef {object} Name
 * @property {string} whole
 * @property {string} brief without generic arguments and parameters
 * @property {number} own how many characters at the end of `brief` are the function's own name
 */

export const FEWEST_CHARACTERS = 3;

/**
 * The first that fits of: the whole name, the short one, its end, and the start of the function's own name.
 * @param {Name} name
 * @param {number} room in characters
 */
export function elide(name, room) {
  if (Array.from(name.whole).length <= room) return name.whole;
  const brief = Array.from(name.brief);
  if (brief.length <= room) return name.brief;
  if (name.own < room) return "…" + brief.slice(1 - room).join("");
  const own = brief.slice(-name.own);
  return name.own === room ? own.join("") : own.slice(0, room - 1).join("") + "…";
}

/** @param {string} pattern */
export function compile(pattern) {
  try {
    return new RegExp(pattern);
  } catch {
    return new RegExp(pattern.replace(/[^\w\s]/g, "\\$&")); // names are full of ( and [
  }
}
