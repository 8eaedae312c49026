// Where in its source a function spends its weight.
import { compare, NONE } from "./arrays.js";
import { Sums } from "./tree.js";
import { weigh } from "./weights.js";

/**
 * @typedef {object} LineRow
 * @property {string} file
 * @property {number} line 0 for a row that heads a file or marks a gap
 * @property {string} text
 * @property {number} self
 * @property {number} total
 */

// src/render/sources.c embeds as many.
const CONTEXT_LINES = 4;

/**
 * Gives a function that adds up the scene's weights by a row for each frame, which may be NONE.
 * @param {import("./analysis.js").Scene} scene
 * @returns {(rowCount: number, frameRows: ArrayLike<number>) => {self: Float64Array, total: Float64Array}}
 */
export function frameTallier({ profile, shape, selection }) {
  const { stacks } = profile;
  /** @type {(list: "totals" | "samples" | "calls") => Int32Array} */
  const inFocus = (list) => profile[list].stack.map((stack, i) => (shape.nodes[list][i] === NONE ? NONE : stack));
  const places = { totals: inFocus("totals"), samples: inFocus("samples"), calls: inFocus("calls") };
  const { weights } = weigh(profile, selection, places, stacks.item.length);
  // Frames that are left out give their weight to the line that calls them.
  for (let node = stacks.item.length - 1; node > 0; node--) {
    if (shape.frameLabels[stacks.item[node]] !== NONE) continue;
    weights[stacks.caller[node]] += weights[node];
    weights[node] = 0;
  }
  const sums = new Sums(stacks, weights);
  return (rowCount, frameRows) => sums.tally(rowCount, (node) => frameRows[stacks.item[node]]);
}

/**
 * The lines that have weight, heaviest first.
 * @param {import("./analysis.js").Scene} scene
 * @param {number} label
 * @returns {LineRow[]}
 */
export function findHotLines(scene, label) {
  const { profile, shape } = scene;
  const { frames, strings } = profile;
  /** @type {Map<string, LineRow & {number: number}>} */
  const lines = new Map();
  const frameRows = shape.frameLabels.map((own, frame) => {
    if (own !== label || !frames.file[frame] || !frames.line[frame]) return NONE;
    const [file, line] = [strings[frames.file[frame]], frames.line[frame]];
    const row = lines.get(`${file}:${line}`) ?? { file, line, text: "", self: 0, total: 0, number: lines.size };
    lines.set(`${file}:${line}`, row);
    return row.number;
  });
  if (!lines.size) return [];
  const { self, total } = frameTallier(scene)(lines.size, frameRows);
  const rows = Array.from(lines.values(), (row, number) => ({ ...row, self: self[number], total: total[number] }));
  return rows
    .filter((row) => row.total)
    .sort((a, b) => b.total - a.total || compare(a.file, b.file) || a.line - b.line);
}

/**
 * The same lines among their neighbours, file by file. Those of a file that was not embedded stay as they are.
 * @param {LineRow[]} hot
 * @param {import("./profile.js").Source[]} sources
 */
export function addSourceText(hot, sources) {
  return [...new Set(hot.map((row) => row.file))].flatMap((file) => {
    const own = new Map(hot.filter((row) => row.file === file).map((row) => [row.line, row]));
    const source = sources.find((source) => source.file === file);
    if (!source) return [...own.values()];
    const wanted = new Set();
    for (const line of own.keys())
      for (let step = -CONTEXT_LINES; step <= CONTEXT_LINES; step++) wanted.add(line + step);
    const blank = { file, line: 0, self: 0, total: 0 };
    const rows = [{ ...blank, text: source.changed ? `Changed since the recording: ${file}` : file }];
    for (const [line, text] of source.lines) {
      if (!wanted.has(line)) continue;
      if (rows.length > 1 && !wanted.has(line - 1)) rows.push({ ...blank, text: "⋯" });
      rows.push({ ...blank, line, ...own.get(line), text });
      own.delete(line);
    }
    return [...rows, ...own.values()];
  });
}
