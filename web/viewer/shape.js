// The profile's stacks as the user wants them shown: grouped, relabelled, and merged where they then read alike.
import { compare, NONE, numbersBelow } from "./arrays.js";
import { TreeBuilder } from "./tree.js";

/** As in src/export/paint.h. */
export const PAINTS = ["user", "inlined", "kernel", "jit", "unnamed", "marker", "group"];
export const PAINT_GROUP = PAINTS.indexOf("group");

/**
 * @typedef {import("../names.js").Name & {paint: number, module: string, hash: number}} Label
 * @typedef {import("./profile.js").Profile} Profile
 */

/**
 * @typedef {object} Shape
 * @property {Label[]} labels in the order of their names
 * @property {Int32Array} frameLabels NONE for a frame that is left out
 * @property {import("./tree.js").Tree} tree of labels
 * @property {import("./weights.js").Places} nodes
 */

/**
 * FNV-1a. It picks colours, and names frames in links.
 * @param {string} text
 */
export function hashText(text) {
  let hash = 0x811c9dc5;
  for (let i = 0; i < text.length; i++) hash = Math.imul(hash ^ text.charCodeAt(i), 0x01000193);
  return hash >>> 0;
}

/**
 * @param {string} whole
 * @returns {Label}
 */
export function groupLabel(whole) {
  return { whole, brief: whole, own: whole.length, paint: PAINT_GROUP, module: "", hash: hashText(whole) };
}

/**
 * One label for each name, as `perflame report` has one row.
 * @param {Profile} profile
 * @param {{short: boolean, inlined: boolean, lines: boolean}} options
 */
function labelFrames({ frames, strings }, options) {
  /** @type {Map<string, Label>} */
  const known = new Map();
  return Array.from(frames.name, (name, frame) => {
    if (frames.inlined[frame] && !options.inlined) return null;
    const hasPlace = options.lines && frames.file[frame] && frames.line[frame];
    const place = hasPlace ? ` (${strings[frames.file[frame]]}:${frames.line[frame]})` : "";
    const brief = strings[frames.brief[frame]];
    const whole = (options.short ? brief : strings[name]) + place;
    const [paint, module] = [frames.paint[frame], strings[frames.module[frame]]];
    const label = known.get(whole) ?? { whole, brief, own: frames.own[frame], paint, module, hash: hashText(whole) };
    known.set(whole, label);
    if (label.module !== module) label.module = "[several]";
    if (PAINTS[label.paint] === "inlined") label.paint = paint;
    return label;
  });
}

/**
 * Copies stacks under one root after another, each node once for each root.
 * @param {import("./tree.js").Tree} stacks
 * @param {Int32Array} frameLabels
 * @param {TreeBuilder} builder
 * @param {boolean} collapse
 * @returns {(stack: number, root: number) => number}
 */
function stackCopier({ caller, item }, frameLabels, builder, collapse) {
  const roots = new Int32Array(caller.length).fill(NONE);
  const copies = new Int32Array(caller.length);
  const pending = new Int32Array(caller.length);
  return (stack, root) => {
    roots[0] = copies[0] = root;
    let count = 0;
    for (; roots[stack] !== root; stack = caller[stack]) pending[count++] = stack;
    let copy = copies[stack];
    while (count) {
      stack = pending[--count];
      const label = frameLabels[item[stack]];
      if (label !== NONE && !(collapse && builder.item[copy] === label)) copy = builder.push(copy, label);
      roots[stack] = root;
      copies[stack] = copy;
    }
    return copy;
  };
}

/**
 * @param {Profile} profile
 * @param {{group: string, short: boolean, inlined: boolean, lines: boolean, collapse: boolean}} options
 * @returns {Shape}
 */
export function buildShape(profile, options) {
  const groupNames = profile.threads.map((thread) => (thread.nameless ? "" : thread.labels[options.group]));
  const groups = new Map(groupNames.filter(Boolean).map((name) => [name, groupLabel(name)]));
  const labelsOfFrames = labelFrames(profile, options);
  const labels = [...new Set([...groups.values(), ...labelsOfFrames])].filter((label) => label !== null);
  labels.sort((a, b) => compare(a.whole, b.whole));
  /** @type {Map<Label | null | undefined, number>} */
  const labelNumbers = new Map(labels.map((label, number) => [label, number]));
  const frameLabels = Int32Array.from(labelsOfFrames, (label) => labelNumbers.get(label) ?? NONE);

  const builder = new TreeBuilder(labels.length, profile.stacks.caller.length + groups.size);
  const roots = groupNames.map((name) => (name ? builder.push(0, labelNumbers.get(groups.get(name)) ?? NONE) : 0));
  const threads = numbersBelow(roots.length).sort((a, b) => roots[a] - roots[b]);
  const copy = stackCopier(profile.stacks, frameLabels, builder, options.collapse);
  const lists = [profile.totals, profile.samples, profile.calls].map(({ stack, byThread }) => {
    const nodes = new Int32Array(stack.length);
    for (const thread of threads) {
      const positions = byThread[thread];
      for (let i = 0; i < positions.length; i++) nodes[positions[i]] = copy(stack[positions[i]], roots[thread]);
    }
    return nodes;
  });
  const { tree, numbers } = builder.finish();
  for (const nodes of lists) for (let i = 0; i < nodes.length; i++) nodes[i] = numbers[nodes[i]];
  const [totals, samples, calls] = lists;
  return { labels, frameLabels, tree, nodes: { totals, samples, calls } };
}
