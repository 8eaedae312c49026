// The chosen function's inlined calls and instructions. src/render/viewer/code.c has laid them out, and this weighs them.
import { greatest, NONE, remembering } from "./arrays.js";
import { byId } from "./dom.js";
import { asPercentage, counted } from "./format.js";
import { frameTallier } from "./hot_lines.js";
import { GUTTER_PITCH, Table } from "./table.js";

/**
 * @typedef {object} CodeRow
 * @property {"call" | "loop" | "source" | "instruction" | "elision"} kind
 * @property {string} address
 * @property {string} gutter the arrows of jumps
 * @property {string} text
 * @property {number | null} call the inlined call that it stands for or lies in
 * @property {number[]} members the instructions whose weights it sums
 * @property {number[]} [own] those that count for its self weight, if not all do
 */

/**
 * @typedef {object} FunctionCode
 * @property {string} name
 * @property {number} count of its instructions
 * @property {[number, number][]} frames each with its instruction
 * @property {(number | null)[]} callers by inlined call
 * @property {CodeRow[]} rows
 */

/**
 * @typedef {{impreciseEvent: string | null, functions: FunctionCode[]}} Code
 * @typedef {CodeRow & {self: number, total: number}} WeighedRow
 */

const CHARACTER_WIDTH = 7;
const NO_ARROW_ENDS = /^[ │]*$/;

/**
 * Weighs the function in which a label has most of its self weight, or else of its total. An inlined one lies in several.
 * @param {import("./analysis.js").Scene} scene
 * @param {FunctionCode[]} functions
 * @param {number} label
 */
function weighCode(scene, functions, label) {
  const { frameLabels } = scene.shape;
  const holders = functions.filter(({ frames }) => frames.some(([frame]) => frameLabels[frame] === label));
  if (!holders.length) return null;
  const tally = frameTallier(scene);
  const frameRows = new Int32Array(frameLabels.length).fill(NONE);
  holders.forEach(({ frames }, holder) => {
    for (const [frame] of frames) if (frameLabels[frame] === label) frameRows[frame] = holder;
  });
  const parts = tally(holders.length, frameRows);
  const weights = parts.self.some(Boolean) ? parts.self : parts.total;
  const code = holders[weights.indexOf(greatest(weights))];
  frameRows.fill(NONE);
  for (const [frame] of code.frames) frameRows[frame] = 0;
  const [whole] = tally(1, frameRows).total;
  /** @type {(rowCount: number, rowOf: (instruction: number) => number) => ReturnType<typeof tally>} */
  const tallyInstructions = (rowCount, rowOf) => {
    for (const [frame, instruction] of code.frames) frameRows[frame] = rowOf(instruction);
    return tally(rowCount, frameRows);
  };
  return { code, whole, tallyInstructions, ...tallyInstructions(code.count, (instruction) => instruction) };
}

/**
 * A folded call hides the calls within it, and each stretch of its instructions becomes one row.
 * @param {FunctionCode} code
 * @param {Set<number | null>} folded
 */
function foldRows({ rows, callers }, folded) {
  const callRows = rows.filter(({ kind }) => kind === "call");
  /** @type {CodeRow[]} */
  const shown = [];
  let count = 0;
  for (const row of rows) {
    let fold = null;
    for (let { call } = row; call !== null; call = callers[call]) if (folded.has(call)) fold = call;
    if (row.kind === "call" && (fold ?? row.call) === row.call) {
      const text = row.text.replace(/^ */, `$&${fold === null ? "▾" : "▸"} `);
      shown.push({ ...row, text, own: fold === null ? row.own : row.members });
    } else if (fold === null) {
      shown.push(row);
    } else if (row.kind === "instruction") {
      const last = shown[shown.length - 1];
      // An arrow needs a row to start from or to point at.
      if (last.kind !== "instruction" || last.call !== fold || !NO_ARROW_ENDS.test(row.gutter)) {
        shown.push({ ...row, call: fold, members: [] });
        count = 0;
      }
      const stretch = shown[shown.length - 1];
      const name = callRows.find(({ call }) => call === fold)?.text.trim();
      stretch.members.push(...row.members);
      stretch.text = `     ▸ ${counted(++count, "instruction")} of ${name}`;
    }
  }
  return shown;
}

/** @type {(members: number[], weights: Float64Array) => number} */
const sumOf = (members, weights) => members.reduce((sum, member) => sum + weights[member], 0);

/**
 * In a recursive function a sample may have several of a row's instructions on its stack, and must count once.
 * @param {NonNullable<ReturnType<typeof weighCode>>} weighed
 * @param {CodeRow[]} rows
 */
function findTotals({ code, whole, total, tallyInstructions }, rows) {
  const totals = rows.map(({ members }) => sumOf(members, total));
  const isRecursive = total.reduce((sum, weight) => sum + weight, 0) > whole;
  const pending = new Set(isRecursive ? [...rows.keys()].filter((row) => rows[row].members.length > 1) : []);
  // Rows that share no instruction are weighed in one walk over the stacks.
  while (pending.size) {
    const owners = new Int32Array(code.count).fill(NONE);
    const taken = [];
    for (const row of pending) {
      if (rows[row].members.some((member) => owners[member] !== NONE)) continue;
      for (const member of rows[row].members) owners[member] = row;
      pending.delete(row);
      taken.push(row);
    }
    const exact = tallyInstructions(rows.length, (instruction) => owners[instruction]).total;
    for (const row of taken) totals[row] = exact[row];
  }
  return totals;
}

/**
 * @param {NonNullable<ReturnType<typeof weighCode>>} weighed
 * @param {CodeRow[]} rows
 * @returns {WeighedRow[]}
 */
function addShares(weighed, rows) {
  const totals = findTotals(weighed, rows);
  const whole = weighed.whole || 1;
  return rows.map((row, i) => ({ ...row, self: sumOf(row.own ?? row.members, weighed.self) / whole, total: totals[i] / whole }));
}

/** @type {import("./table.js").Column<WeighedRow>[]} */
const SHARE_COLUMNS = /** @type {const} */ (["self", "total"]).map((part) => ({
  title: part === "self" ? "Self" : "Total",
  width: 60,
  style: "number",
  text: (row) => (row[part] ? asPercentage(row[part], 1) : ""),
  bar: (row) => (row.kind === "loop" ? 0 : row[part]),
}));

/**
 * @param {import("./main.js").Page} page
 * @param {Code} code
 */
export function codePane(page, { functions, impreciseEvent }) {
  const foldsOf = new Map(functions.map((code) => [code, new Set()]));
  /** @type {ReturnType<typeof weighCode>} */
  let shown = null;
  /** @type {WeighedRow[]} */
  let rows = [];
  const foldedCalls = () => (shown && foldsOf.get(shown.code)) ?? new Set();
  const longest = (/** @type {"address" | "gutter"} */ part) =>
    rows.reduce((most, row) => Math.max(most, row[part].length), 0);
  /** @param {WeighedRow} row */
  const toggle = ({ call }) => {
    if (!foldedCalls().delete(call)) foldedCalls().add(call);
    showRows();
  };
  /** @type {Table<WeighedRow>} */
  const calls = new Table(page, byId("inlined-calls"), {
    columns: [...SHARE_COLUMNS, { title: "Inlined calls", style: "code", text: (row) => row.text }],
    choose: toggle,
  });
  /** @type {Table<WeighedRow>} */
  const instructions = new Table(page, byId("instructions"), {
    columns: [
      ...SHARE_COLUMNS,
      {
        title: "Address",
        width: () => Math.max(66, 11 + CHARACTER_WIDTH * longest("address")),
        needs: 480,
        style: "code",
        text: (row) => row.address.trim(),
      },
      { title: "", width: () => 1 + GUTTER_PITCH * longest("gutter"), style: "gutter", text: (row) => row.gutter },
      { title: "Instructions", style: "code", text: (row) => row.text.slice(1) },
    ],
    classOf: (row) => row.kind,
    whenEmpty: "The page holds the code of only the hottest functions outside the kernel. For others, run perflame annotate.",
  });
  const weighed = remembering((/** @type {import("./functions.js").FunctionRow | undefined} */ chosen) =>
    weighCode(page.scene(), functions, chosen?.number ?? NaN),
  );

  function showRows() {
    rows = shown ? addShares(shown, foldRows(shown.code, foldedCalls())) : [];
    calls.element.hidden = !rows.some(({ kind }) => kind === "call");
    calls.show(rows.filter(({ kind }) => kind === "call"));
    instructions.show(rows.filter(({ kind }) => kind !== "call"));
  }

  return {
    tables: () => (calls.rows.length ? [calls, instructions] : [instructions]),
    caption: () => byId("code-caption").textContent ?? "",
    /** @param {import("./functions.js").FunctionRow | undefined} chosen */
    show(chosen) {
      const before = shown?.code;
      shown = weighed(chosen);
      const { sums, selection } = page.scene();
      const isImprecise = selection.measure.event === impreciseEvent && selection.measure.clock !== "off-cpu";
      byId("code-caption").textContent =
        shown && `Shares are of the ${asPercentage(shown.whole, sums.all)} in ${shown.code.name}`;
      byId("skid").textContent =
        shown && isImprecise ? `${impreciseEvent} is imprecise: a sample points at an instruction after the costly one.` : "";
      showRows();
      if (shown?.code === before) return;
      const weights = instructions.rows.map(({ kind, total }) => (kind === "instruction" ? total : 0));
      calls.reveal(0);
      instructions.reveal(weights.indexOf(greatest(weights)), 8);
    },
  };
}
