// What frames are called under the user's choices. There is one label for each name, as `perflame report` has one row.
import { baseName, plainName } from "../names.js";

/** As in src/render/box_kind.h. */
export const PAINTS = ["user", "inlined", "kernel", "jit", "unnamed", "marker", "group"];
export const [PAINT_USER, PAINT_INLINED, PAINT_KERNEL, PAINT_JIT, PAINT_UNNAMED, PAINT_MARKER, PAINT_GROUP] =
  PAINTS.keys();
export const SEVERAL_MODULES = "[several]";

/** @typedef {import("./profile.js").Profile} Profile */

/**
 * @typedef {object} LabelFacts
 * @property {number} paint
 * @property {string} module
 * @property {string} function its name without the line, or "" if it stands for no function
 * @property {string[]} spellings all that a search looks at
 */

/** @typedef {import("../names.js").Name & LabelFacts} Label */

/**
 * @typedef {object} LabelOptions
 * @property {boolean} short
 * @property {boolean} inlined
 * @property {boolean} lines
 * @property {string[]} hidden functions
 * @property {string[]} modules each of which is collapsed into one label
 */

/** @type {WeakMap<Label, number>} */
const knownHashes = new WeakMap();

/**
 * FNV-1a. It picks colours, and names frames in links.
 * @param {Label} label
 */
export function hashOf(label) {
  const known = knownHashes.get(label);
  if (known) return known;
  let hash = 0x811c9dc5;
  for (let i = 0; i < label.whole.length; i++) hash = Math.imul(hash ^ label.whole.charCodeAt(i), 0x01000193);
  knownHashes.set(label, hash >>> 0);
  return hash >>> 0;
}

/**
 * @param {string} whole
 * @returns {Label}
 */
export function groupLabel(whole) {
  return { ...plainName(whole), paint: PAINT_GROUP, module: "", function: "", spellings: [] };
}

/**
 * As add_frame_label() in src/analysis/labels.c.
 * @param {Profile} profile
 * @param {number} frame
 * @param {boolean} short
 * @param {boolean} lines
 * @returns {import("../names.js").Name}
 */
function nameFrame({ frames, names, strings }, frame, short, lines) {
  let name = names[frames.name[frame]];
  if (short && name.brief !== name.whole) name = { ...name, whole: name.brief, detail: "" };
  if (!lines || !frames.file[frame] || !frames.line[frame]) return name;
  const place = `${strings[frames.file[frame]]}:${frames.line[frame]}`;
  // A script's function has its file in its name, which the whole path then replaces.
  const suffix = frames.paint[frame] === PAINT_JIT && name.whole.endsWith(")") ? name.whole.indexOf(" (") : -1;
  if (suffix >= 0 && name.whole.includes(baseName(strings[frames.file[frame]]), suffix))
    name = { ...plainName(name.whole.slice(0, suffix), name.own), brief: name.brief, scope: name.scope };
  return { ...name, whole: `${name.whole} (${place})`, detail: `${name.detail} (${baseName(place)})` };
}

/**
 * Marks the frames of these functions. A short name stands for all that have it, unless it is also a whole name.
 * @param {Profile} profile
 * @param {string[]} functions
 * @param {boolean} short whether the user sees only short names, and so cannot tell
 */
export function markFunctions({ frames, names }, functions, short) {
  const briefs = functions.filter((wanted) => short || !names.some(({ whole }) => whole === wanted));
  const isWanted = names.map(({ whole, brief }) => functions.includes(whole) || briefs.includes(brief));
  return frames.name.map((name) => Number(isWanted[name]));
}

/**
 * The frames that have this label under any choice of short names and lines.
 * @param {Profile} profile
 * @param {string} text
 */
export function framesEverCalled(profile, text) {
  return Array.from(profile.frames.name.keys()).filter((frame) =>
    [false, true].some((short) =>
      [false, true].some((lines) => nameFrame(profile, frame, short, lines).whole === text),
    ),
  );
}

/**
 * @param {string} module
 * @param {number} paint of one of its frames
 * @returns {Label}
 */
function moduleLabel(module, paint) {
  const whole = module.startsWith("[") ? module : `[${module}]`;
  const isOwnKind = paint === PAINT_KERNEL || paint === PAINT_JIT;
  return { ...groupLabel(whole), paint: isOwnKind ? paint : PAINT_USER, module, spellings: [whole] };
}

/**
 * Each frame's label, or null if it is left out.
 * @param {Profile} profile
 * @param {LabelOptions} options
 */
export function labelFrames(profile, { short, inlined, lines, hidden, modules }) {
  const { frames, names, strings } = profile;
  const isHidden = hidden.length ? markFunctions(profile, hidden, short) : null;
  /** @type {Map<string, Label>} */
  const known = new Map();
  /** @type {Map<string, Label>} */
  const collapsed = new Map();
  return Array.from(frames.name, (number, frame) => {
    const paint = frames.paint[frame];
    // As with --hide, nothing may hide that a stack was cut short.
    if ((frames.inlined[frame] && !inlined) || (isHidden?.[frame] && paint !== PAINT_MARKER)) return null;
    const module = strings[frames.module[frame]];
    if (modules.includes(module)) {
      if (!collapsed.has(module)) collapsed.set(module, moduleLabel(module, paint));
      return collapsed.get(module) ?? null;
    }
    const name = nameFrame(profile, frame, short, lines);
    const source = names[number];
    let label = known.get(name.whole);
    if (!label) {
      const called = short ? source.brief : source.whole;
      label = { paint, module, function: called, spellings: [name.whole], ...name };
      known.set(name.whole, label);
    }
    if (!label.spellings.includes(source.whole)) label.spellings.push(source.whole);
    if (!label.spellings.includes(source.brief)) label.spellings.push(source.brief);
    if (label.module !== module) label.module = SEVERAL_MODULES;
    if (label.paint === PAINT_INLINED) label.paint = paint;
    return label;
  });
}
