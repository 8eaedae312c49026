// Fitting names into boxes and cells, in the SVG and in the viewer.

/**
 * As `struct abbreviation` in src/render/abbreviation.h, which explains the members.
 * @typedef {object} Name
 * @property {string} whole
 * @property {string} brief
 * @property {string} medium
 * @property {string} own
 * @property {string} scope
 * @property {string} detail
 * @property {number} telling
 * @property {number} shared
 */

export const FEWEST_CHARACTERS = 3;
const SHORTEST_CUT_SCOPE = 4;
const SHORTEST_CUT_DETAIL = 6;
const SHORTEST_CUT_IN_THE_MIDDLE = 8;
const LONG_ENOUGH = 18;
// Without one, a string's length is its number of characters. That spares splitting a name of many kilobytes.
const SURROGATE = /[\ud800-\udfff]/;
const WIDE_CHARACTER =
  /[\u1100-\u115f\u2e80-\ua4cf\uac00-\ud7a3\uf900-\ufaff\uff01-\uff60\u{1f300}-\u{1faff}\u{20000}-\u{3fffd}]/gu;

/**
 * @param {any[]} values as write_abbreviation() has written them
 * @returns {Name}
 */
export function readName(values) {
  for (let i = 1; i < 6; i++) if (values[i] === 0) values[i] = values[i - 1];
  const [whole, brief, medium, own, scope, detail, telling, shared] = values;
  return { whole, brief, medium, own, scope, detail, telling, shared };
}

/**
 * For text that is no function's name.
 * @param {string} text
 * @param {string} [own] the end of it, which is kept longest
 * @returns {Name}
 */
export function plainName(text, own = text) {
  return { whole: text, brief: text, medium: text, own, scope: "", detail: "", telling: own.length, shared: 0 };
}

/** @param {string} path */
export function baseName(path) {
  return path.slice(path.lastIndexOf("/") + 1);
}

/** @param {string} text */
function countCharacters(text) {
  return SURROGATE.test(text) ? Array.from(text).length : text.length;
}

/**
 * At most `room` characters. Of a longer text, `head` stand before the ellipsis and the rest after it.
 * @param {string} text
 * @param {number} room
 * @param {number} head
 */
export function cut(text, room, head) {
  const length = countCharacters(text);
  if (length <= room) return text;
  if (room <= 1) return "";
  if (length === text.length) return `${text.slice(0, head)}…${text.slice(head + length - room + 1)}`;
  return Array.from(text)
    .toSpliced(head, length - room + 1, "…")
    .join("");
}

/**
 * A part gets what its rival leaves of the room, and at least half, up to a length that says enough.
 * @param {number} room
 * @param {number} length
 * @param {number} rival
 */
function shareOfRoom(room, length, rival) {
  return Math.min(length, Math.max(room - rival, Math.min(Math.ceil(room / 2), LONG_ENOUGH)));
}

/**
 * A few letters of a part only clutter the name.
 * @param {number} room
 * @param {number} length
 * @param {number} shortest
 */
function unlessStump(room, length, shortest) {
  return room < Math.min(length, shortest) ? 0 : room;
}

/**
 * The first that fits of: the whole name, the short one, its end, and the parts that tell it from other names.
 * @param {Name} name
 * @param {number} room in characters
 */
export function elide({ whole, medium, own, scope, detail, telling, shared }, room) {
  if (countCharacters(whole) <= room) return whole;
  const [before, after] = [scope, detail].map(countCharacters);
  if (countCharacters(medium) + after <= room || telling + after < room) return cut(medium, room - after, 0) + detail;
  const rest = room - shareOfRoom(room, countCharacters(own), before + after);
  const end = unlessStump(shareOfRoom(rest, after, before), after, SHORTEST_CUT_DETAIL);
  const start = unlessStump(Math.min(rest - end, before), before, SHORTEST_CUT_SCOPE);
  const middle = room - start - end;
  const head = middle >= SHORTEST_CUT_IN_THE_MIDDLE && shared >= middle - 1 ? Math.floor(middle / 3) : middle - 1;
  return (cut(scope, start, start - 1) + cut(own, middle, head) + cut(detail, end, 0)).replace("……", "…");
}

/**
 * For a monospaced font, in which East Asian characters take two columns.
 * @param {Name} name
 * @param {number} columns
 */
export function elideToColumns(name, columns) {
  for (let room = columns; ; room--) {
    const text = elide(name, room);
    if (room <= 0 || countCharacters(text.replace(WIDE_CHARACTER, "  ")) <= columns) return text;
  }
}
