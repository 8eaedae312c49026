// Two profiles in one page, as `perflame diff` writes it: what changed, and how that is spelled and coloured.
import { asAmount, asPercentage } from "./format.js";
import { blend, colour } from "./theme.js";
import { Sums } from "./tree.js";

/** @typedef {[before: number, after: number]} ChangedPair */

/**
 * @typedef {object} ComparisonHeader
 * @property {{name: string, summary: string}[]} sides
 * @property {boolean} absolute weights are compared, and not shares
 * @property {string} headline
 * @property {ChangedPair[]} changedStacks those that changed beyond the noise
 * @property {ChangedPair[] | null} changedFunctions null if the page's rows are lines
 */

/**
 * @typedef {object} Change
 * @property {number[]} weights before and after
 * @property {number} size as a fraction of the whole
 * @property {boolean | null} isReal whether it exceeds the noise; null if that was not tested
 */

// The widths of one side's boxes add up to this when shares are compared.
const SIDE_WIDTH = 2 ** 40;

export class Comparison {
  /**
   * @param {ComparisonHeader} header
   * @param {Sums[]} sides
   * @param {string} unit
   * @param {boolean} isTested whether stacks and functions are those whose noise `perflame diff` has judged
   */
  constructor(header, sides, unit, isTested) {
    this.absolute = header.absolute;
    this.sides = sides;
    this.unit = unit;
    const keys = (/** @type {ChangedPair[] | null} */ pairs) => (isTested && pairs ? new Set(pairs.map(String)) : null);
    this.changed = { stacks: keys(header.changedStacks), functions: keys(header.changedFunctions) };
  }

  /**
   * A node is as wide as its mean, so that what vanished is drawn too.
   * @param {import("./tree.js").Tree} tree
   */
  widths(tree) {
    const widths = new Float64Array(tree.item.length + 1);
    for (const side of this.sides) {
      const scale = this.absolute ? 1 : SIDE_WIDTH / Math.max(side.all, 1);
      for (let node = 0; node < tree.item.length; node++) widths[node] += Math.round(side.self(node) * scale);
    }
    return new Sums(tree, widths);
  }

  /**
   * @param {number[]} weights before and after
   * @param {import("./labels.js").Label | undefined} label
   * @param {"stacks" | "functions" | null} kind null for what is neither, such as one function's calls of another
   * @returns {Change}
   */
  judge(weights, label, kind) {
    const [before, after] = this.sides.map(({ all }) => Math.max(all, 1));
    const size = weights[1] / (this.absolute ? before : after) - weights[0] / before;
    const changed = kind && this.changed[kind];
    return { weights, size, isReal: changed && changed.has(String(weights)) };
  }

  /**
   * @param {Change} change
   * @param {number} side
   */
  spellSide({ weights }, side) {
    return this.absolute ? asAmount(weights[side], this.unit) : asPercentage(weights[side], this.sides[side].all);
  }

  /**
   * As as_change() in src/render/text/diff_table.c.
   * @param {Change} change
   */
  spellChange({ weights: [before, after], size }) {
    const points = Math.abs(100 * size);
    const amount = this.absolute
      ? asAmount(Math.abs(after - before), this.unit)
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
