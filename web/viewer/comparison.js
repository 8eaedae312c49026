// Two profiles in one page, as `perflame diff` writes it: what changed, and how that is spelled and coloured.
import { asAmount, asPercentage, NANOSECONDS } from "./format.js";
import { blend, colour } from "./theme.js";
import { Sums } from "./tree.js";

/**
 * The stacks that changed beyond the noise, and their callers. The first node is the root.
 * @typedef {object} ChangedStacks
 * @property {[caller: number, label: number, isReal: boolean][]} nodes
 * @property {string[]} labels
 */

/**
 * @typedef {object} ComparisonHeader
 * @property {{name: string, summary: string, runs: number}[]} sides
 * @property {boolean} absolute costs per run are compared, and not shares
 * @property {boolean} hasRepeats the noise is how runs vary, and not only that of sampling
 * @property {string} headline
 * @property {ChangedStacks} changedStacks
 * @property {{name: string, self: boolean, total: boolean}[] | null} changedFunctions null if the page's rows are lines
 */

/**
 * @typedef {object} Change
 * @property {number[]} weights before and after, each summed over its side's runs
 * @property {number} size as a fraction of the whole
 * @property {boolean | null} isReal whether it exceeds the noise; null if that was not tested
 */

// The widths of one side's boxes add up to at most this.
const SIDE_WIDTH = 2 ** 40;

/**
 * By node of the shape, whether it changed beyond the noise.
 * @param {import("./shape.js").Shape} shape
 * @param {ChangedStacks} changed
 */
function markChangedStacks({ tree, labels }, changed) {
  const callees = new Map(
    changed.nodes.slice(1).map(([caller, label], i) => [`${caller} ${changed.labels[label]}`, i + 1]),
  );
  const numbers = new Int32Array(tree.item.length);
  const marks = new Uint8Array(tree.item.length).fill(Number(changed.nodes[0][2]), 0, 1);
  for (let node = 1; node < marks.length; ) {
    const number = callees.get(`${numbers[tree.caller[node]]} ${labels[tree.item[node]].whole}`);
    if (number) [numbers[node], marks[node]] = [number, Number(changed.nodes[number][2])];
    node = number ? node + 1 : tree.end[node];
  }
  return marks;
}

/**
 * As as_mean_weight() in src/render/text/diff_table.c.
 * @param {number} weight
 * @param {string} unit
 */
function asMeanAmount(weight, unit) {
  const isWhole = Number.isInteger(weight) || weight >= 100 || unit === NANOSECONDS;
  return isWhole ? asAmount(Math.round(weight), unit) : String(Math.round(100 * weight) / 100);
}

export class Comparison {
  /**
   * @param {ComparisonHeader} header
   * @param {Sums[]} sides
   * @param {string} unit
   * @param {import("./shape.js").Shape | null} tested the shape, if `perflame diff` has judged its noise
   */
  constructor(header, sides, unit, tested) {
    this.absolute = header.absolute;
    this.runs = header.sides.map(({ runs }) => runs);
    this.sides = sides;
    this.unit = unit;
    this.changed = {
      stacks: tested && markChangedStacks(tested, header.changedStacks),
      functions: tested && header.changedFunctions && new Map(header.changedFunctions.map((row) => [row.name, row])),
    };
  }

  /** @param {number[]} weights before and after */
  perRun(weights) {
    return weights.map((weight, side) => weight / this.runs[side]);
  }

  /**
   * A node is as wide as its mean, so that what vanished is drawn too. As set_widths() in src/render/diff_tree.c.
   * @param {import("./tree.js").Tree} tree
   */
  widths(tree) {
    const widths = new Float64Array(tree.item.length + 1);
    const widest = Math.max(...this.perRun(this.sides.map(({ all }) => all)));
    this.sides.forEach((sums, side) => {
      const scale = SIDE_WIDTH / Math.max(this.absolute ? widest * this.runs[side] : sums.all, 1);
      for (let node = 0; node < tree.item.length; node++) widths[node] += Math.round(sums.self(node) * scale);
    });
    return new Sums(tree, widths);
  }

  /**
   * The change of something that `perflame diff` does not test, such as one function's calls of another.
   * @param {number[]} weights before and after
   * @returns {Change}
   */
  measure(weights) {
    const wholes = this.sides.map(({ all }) => Math.max(all, 1));
    const [before, after] = this.absolute ? this.perRun(weights) : weights.map((weight, side) => weight / wholes[side]);
    return { weights, size: (after - before) / (this.absolute ? this.perRun(wholes)[0] : 1), isReal: null };
  }

  /**
   * @param {number} node
   * @returns {Change}
   */
  judgeStack(node) {
    const { stacks } = this.changed;
    return { ...this.measure(this.sides.map((sums) => sums.total(node))), isReal: stacks && stacks[node] === 1 };
  }

  /**
   * @param {import("./functions.js").FunctionRow} row
   * @param {"self" | "total"} part
   * @returns {Change}
   */
  judgeFunction({ label, sides }, part) {
    const { functions } = this.changed;
    return { ...this.measure(sides[part]), isReal: functions && Boolean(functions.get(label.whole)?.[part]) };
  }

  /**
   * @param {Change} change
   * @param {number} side
   */
  spellSide({ weights }, side) {
    return this.absolute
      ? asMeanAmount(this.perRun(weights)[side], this.unit)
      : asPercentage(weights[side], this.sides[side].all);
  }

  /**
   * As as_change() in src/render/text/diff_table.c.
   * @param {Change} change
   */
  spellChange({ weights, size }) {
    const [before, after] = this.perRun(weights);
    const points = Math.abs(100 * size);
    const amount = this.absolute
      ? asMeanAmount(Math.abs(after - before), this.unit)
      : points.toFixed(points < 0.095 ? 2 : 1);
    return size ? `${size > 0 ? "+" : "-"}${amount}` : "0";
  }

  /**
   * @param {Change} change
   * @returns {[string, string][]}
   */
  describe(change) {
    const verdict = change.isReal === null ? "" : `, ${change.isReal ? "beyond" : "within"} the noise`;
    return [
      ["Before", this.spellSide(change, 0)],
      ["After", this.spellSide(change, 1)],
      ["Change", `${this.spellChange(change)}${this.absolute ? "" : " points"}${verdict}`],
    ];
  }
}

/**
 * As in the SVG, a real change has at least half of its colour, and noise at most a quarter.
 * @param {Change} change
 * @param {number} greatestSize
 */
export function changeColour({ weights: [before, after], size, isReal }, greatestSize) {
  if (!size) return colour("same");
  const kind = !before ? "new" : !after ? "vanished" : size > 0 ? "grew" : "shrank";
  const scale = before && after ? Math.sqrt(Math.abs(size) / greatestSize) : 1;
  return blend(
    [colour("same"), colour(kind)],
    isReal === null ? scale : isReal ? (1 + scale) / 2 : (1 + 3 * scale) / 16,
  );
}

/** @param {boolean} isTested */
export function changeLegend(isTested) {
  const noise = isTested
    ? ["pale: within the noise", blend([colour("same"), colour("grew")], 0.15)]
    : ["not tested for noise", colour("same")];
  return [...["grew", "shrank", "new", "vanished"].map((kind) => [kind, colour(kind)]), noise];
}
