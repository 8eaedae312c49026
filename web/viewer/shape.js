// The profile's stacks as the user wants them shown: grouped, relabelled, and merged where they then read alike.
import { compare, NONE, numbersBelow } from "./arrays.js";
import { groupLabel, labelFrames, markFunctions } from "./labels.js";
import { findOutermost, markSubtrees, TreeBuilder } from "./tree.js";

/**
 * @typedef {import("./labels.js").Label} Label
 * @typedef {import("./profile.js").Profile} Profile
 * @typedef {import("./labels.js").LabelOptions & {group: string, collapse: boolean, focus: string}} ShapeOptions
 */

/**
 * @typedef {object} Shape
 * @property {Label[]} labels in the order of their names
 * @property {Int32Array} frameLabels NONE for a frame that is left out
 * @property {boolean[]} merges by label: whether its calls of itself are one frame
 * @property {Set<number>} focused the labels of the function in focus
 * @property {import("./tree.js").Tree} tree of labels
 * @property {import("./weights.js").Places} nodes NONE for a stack that lacks the function in focus
 */

/**
 * Copies stacks under one root after another, each node once for each root.
 * @param {import("./tree.js").Tree} stacks
 * @param {Int32Array} frameLabels
 * @param {TreeBuilder} builder
 * @param {boolean[]} merges
 * @returns {(stack: number, root: number) => number}
 */
function stackCopier({ caller, item }, frameLabels, builder, merges) {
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
      if (label !== NONE && !(builder.item[copy] === label && merges[label])) copy = builder.push(copy, label);
      roots[stack] = root;
      copies[stack] = copy;
    }
    return copy;
  };
}

/**
 * @param {Profile} profile
 * @param {ShapeOptions} options
 * @returns {Shape}
 */
export function buildShape(profile, options) {
  const { stacks } = profile;
  const groupNames = profile.threads.map((thread) => (thread.nameless ? "" : thread.labels[options.group]));
  const groups = new Map(groupNames.filter(Boolean).map((name) => [name, groupLabel(name)]));
  const labelsOfFrames = labelFrames(profile, options);
  const labels = [...new Set([...groups.values(), ...labelsOfFrames])].filter((label) => label !== null);
  labels.sort((a, b) => compare(a.whole, b.whole));
  /** @type {Map<Label | null | undefined, number>} */
  const labelNumbers = new Map(labels.map((label, number) => [label, number]));
  const frameLabels = Int32Array.from(labelsOfFrames, (label) => labelNumbers.get(label) ?? NONE);
  const merges = labels.map((label) => options.collapse || !label.function);

  const inFocus = options.focus ? markFunctions(profile, [options.focus], options.short) : null;
  const kept = inFocus && markSubtrees(stacks, findOutermost(stacks, inFocus));
  const focused = new Set(inFocus && frameLabels.filter((label, frame) => inFocus[frame] && label !== NONE));

  const builder = new TreeBuilder(stacks.caller.length + groups.size);
  const roots = groupNames.map((name) => (name ? builder.push(0, labelNumbers.get(groups.get(name)) ?? NONE) : 0));
  const threads = numbersBelow(roots.length).sort((a, b) => roots[a] - roots[b]);
  const copy = stackCopier(stacks, frameLabels, builder, merges);
  const lists = [profile.totals, profile.samples, profile.calls].map(({ stack, byThread }) => {
    const nodes = new Int32Array(stack.length).fill(NONE);
    for (const thread of threads) {
      const positions = byThread[thread];
      for (let i = 0; i < positions.length; i++)
        if (!kept || kept[stack[positions[i]]]) nodes[positions[i]] = copy(stack[positions[i]], roots[thread]);
    }
    return nodes;
  });
  const { tree, numbers } = builder.finish();
  for (const nodes of lists) for (let i = 0; i < nodes.length; i++) if (nodes[i] !== NONE) nodes[i] = numbers[nodes[i]];
  const [totals, samples, calls] = lists;
  return { labels, frameLabels, merges, focused, tree, nodes: { totals, samples, calls } };
}
