// The table of functions, and the callers, callees and lines of the chosen one.
import { greatest, NONE, numbersBelow, remembering } from "./arrays.js";
import { byId } from "./dom.js";
import { asAmount, asPercentage } from "./format.js";
import { addSourceText, findHotLines } from "./hot_lines.js";
import { PAINT_GROUP } from "./shape.js";
import { Table } from "./table.js";
import { labelColour } from "./theme.js";

/**
 * @typedef {import("./analysis.js").Scene} Scene
 * @typedef {import("./main.js").Page} Page
 * @typedef {import("./hot_lines.js").LineRow} LineRow
 * @typedef {{number: number, label: import("./shape.js").Label, self: number, total: number}} FunctionRow
 */

/**
 * The labels that have weight, heaviest first.
 * @param {Scene["shape"]} shape
 * @param {Scene["sums"]} sums
 * @param {(node: number) => number} labelOf
 * @returns {FunctionRow[]}
 */
function rankLabels({ labels }, sums, labelOf) {
  const { self, total } = sums.tally(labels.length, labelOf);
  return numbersBelow(labels.length)
    .filter((number) => total[number])
    .sort((a, b) => total[b] - total[a])
    .map((number) => ({ number, label: labels[number], self: self[number], total: total[number] }));
}

const rankFunctions = remembering((/** @type {Scene["shape"]} */ shape, /** @type {Scene["sums"]} */ sums) =>
  rankLabels(shape, sums, (node) => shape.tree.item[node])
    .filter(({ label }) => label.paint !== PAINT_GROUP && label.whole !== "[truncated]")
    .sort((a, b) => b.self - a.self),
);

/**
 * A share with its bar, and the weight itself.
 * @template Row
 * @param {Page} page
 * @param {string} title
 * @param {(row: Row) => number} weight
 * @param {() => number} whole
 * @returns {import("./table.js").Column<Row>[]}
 */
function weightColumns(page, title, weight, whole) {
  const asText = (/** @type {number} */ amount) => asAmount(amount, page.scene().unit);
  const width = () => Math.max(72, 18 + 8 * asText(page.scene().sums.all).length);
  return [
    {
      title,
      width: 66,
      style: "number",
      text: (row) => asPercentage(weight(row), whole()),
      bar: (row) => weight(row) / whole(),
    },
    { title: "", width, style: "number", text: (row) => asText(weight(row)) },
  ];
}

/** @type {import("./table.js").Column<FunctionRow>} */
const NAME_COLUMN = {
  title: "Function",
  text: ({ label }) => label.whole,
  name: ({ label }) => label,
  swatch: ({ label }) => labelColour(label),
};

/**
 * @param {Page} page
 * @param {() => number} whole the weight that fills a bar
 */
function lineTable(page, whole) {
  /** @type {(title: string, part: "self" | "total") => import("./table.js").Column<LineRow>} */
  const share = (title, part) => ({
    title,
    width: 66,
    style: "number",
    text: (row) => (row[part] ? asPercentage(row[part], page.scene().sums.all) : ""),
    bar: (row) => row[part] / whole(),
  });
  const hasText = (/** @type {LineRow} */ row) => row.text || !row.total;
  return new Table(page, byId("lines"), {
    columns: [
      share("Self", "self"),
      share("Total", "total"),
      { title: "Line", width: 56, style: "number", text: (row) => String(row.line || "") },
      {
        title: page.profile.sources ? "Source" : "File (--source would embed its text)",
        style: page.profile.sources ? "code" : undefined,
        text: (row) => (hasText(row) ? row.text : row.file),
      },
    ],
    isRemark: (row) => !row.line,
    whenEmpty: "No lines are known. They come from debug info: build with -g.",
  });
}

/**
 * @param {Page} page
 * @returns {import("./main.js").View}
 */
export function functionsView(page) {
  /** @type {FunctionRow | undefined} */
  let chosen;
  const all = () => page.scene().sums.all;
  const ofChosen = () => chosen?.total ?? 0;
  /** @param {FunctionRow} row */
  const choose = ({ label }) => page.store.update({ function: label.whole });
  /** @type {(title: string, part: "self" | "total") => import("./table.js").Column<FunctionRow>[]} */
  const sortable = (title, part) => {
    const [share, amount] = weightColumns(page, title, (/** @type {FunctionRow} */ row) => row[part], all);
    return [{ ...share, key: (row) => row[part] }, amount];
  };
  const functions = new Table(page, byId("function-list"), {
    columns: [
      ...sortable("Self", "self"),
      ...sortable("Total", "total"),
      { ...NAME_COLUMN, key: ({ label }) => label.whole },
      {
        title: "Module",
        width: 124,
        style: "remark",
        text: ({ label }) => label.module,
        key: ({ label }) => label.module,
      },
    ],
    sortField: "sort",
    isChosen: (row) => row === chosen,
    choose,
    whenEmpty: "No function matches the search.",
  });
  const [callers, callees] = ["Callers", "Callees"].map((title) => {
    const weights = weightColumns(page, "Share", (/** @type {FunctionRow} */ row) => row.total, ofChosen);
    const columns = [...weights, { ...NAME_COLUMN, title }];
    return new Table(page, byId(title.toLowerCase()), { columns, choose, whenEmpty: "None." });
  });
  const lines = lineTable(page, ofChosen);

  const showChosen = remembering((/** @type {FunctionRow | undefined} */ row) => {
    const scene = page.scene();
    const { shape, sums } = scene;
    const { item, caller } = shape.tree;
    const number = row?.number ?? NaN;
    const hot = findHotLines(scene, number);
    functions.reveal(row ? functions.rows.indexOf(row) : 0, 3);
    return {
      callers: rankLabels(shape, sums, (node) => (item[node] === number ? item[caller[node]] : NONE)).filter(
        ({ label }) => label.paint !== PAINT_GROUP,
      ),
      callees: rankLabels(shape, sums, (node) => (item[caller[node]] === number ? item[node] : NONE)),
      lines: scene.profile.sources ? addSourceText(hot, scene.profile.sources) : hot,
    };
  });
  /** @type {unknown} */
  let lastDetails = null;
  return {
    show({ shape, sums, matches, state }) {
      const rows = rankFunctions(shape, sums);
      chosen = rows.find(({ label }) => label.whole === state.function);
      const listed = matches ? rows.filter(({ number }) => matches.labels[number]) : rows;
      chosen ??= listed[0];
      functions.show(listed);
      const details = showChosen(chosen);
      byId("chosen").textContent = chosen?.label.whole ?? "";
      callers.show(details.callers);
      callees.show(details.callees);
      lines.show(details.lines);
      if (details !== lastDetails) {
        const weights = details.lines.map((row) => row.total);
        lines.reveal(weights.indexOf(greatest(weights)), 4);
        for (const table of [callers, callees]) table.reveal(0);
      }
      lastDetails = details;
      return [];
    },
    lacks: ({ sums }) => (sums.all ? "" : "no-samples"),
    drawings: [callers, callees, lines, functions].map((table) => (surface) => table.draw(surface)),
  };
}
