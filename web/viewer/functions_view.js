// The table of functions, and the callers, callees and lines of the chosen one.
import { baseName, plainName } from "../names.js";
import { greatest, NONE, remembering } from "./arrays.js";
import { codePane } from "./code_pane.js";
import { byId } from "./dom.js";
import { asAmount, asPercentage } from "./format.js";
import { allFunctions, findChosen, rankLabels } from "./functions.js";
import { addSourceText, findHotLines } from "./hot_lines.js";
import { Table } from "./table.js";
import { drawTable } from "./table_drawing.js";
import { labelColour } from "./theme.js";

/**
 * @typedef {import("./main.js").Page} Page
 * @typedef {import("./hot_lines.js").LineRow} LineRow
 * @typedef {import("./functions.js").FunctionRow} FunctionRow
 * @typedef {import("./table.js").Column<FunctionRow>} FunctionColumn
 */

/**
 * @typedef {object} FigureOptions
 * @property {string} title
 * @property {"self" | "total"} part
 * @property {() => number} whole
 * @property {number} needs the width of the table from which on all columns are shown
 * @property {boolean} [isFunction] the rows are whole functions, and not calls of one by another
 */

/**
 * A share with its bar, and the weight itself.
 * @param {Page} page
 * @param {FigureOptions} options
 * @returns {FunctionColumn[]}
 */
function weightColumns(page, { title, part, whole, needs }) {
  const asText = (/** @type {number} */ amount) => asAmount(amount, page.scene().unit);
  const width = () => Math.max(72, 18 + 8 * asText(page.scene().sums.all).length);
  return [
    {
      title,
      width: 66,
      style: "number",
      text: (row) => asPercentage(row[part], whole()),
      bar: (row) => row[part] / whole(),
      key: (row) => row[part],
    },
    { title: "", width, needs, style: "number", text: (row) => asText(row[part]) },
  ];
}

/**
 * The change, with a mark if it exceeds the noise, and the two sides.
 * @param {Page} page
 * @param {FigureOptions} options
 * @returns {FunctionColumn[]}
 */
function changeColumns(page, { title, part, needs, isFunction }) {
  const comparison = () => /** @type {import("./comparison.js").Comparison} */ (page.scene().comparison);
  /** @param {FunctionRow} row */
  const judge = (row) => (isFunction ? comparison().judgeFunction(row, part) : comparison().measure(row.sides[part]));
  /** @type {(least: number, extra: number) => () => number} room for the whole cost, and for `extra` characters */
  const fitting = (least, extra) => () => {
    const { absolute, sides } = comparison();
    const whole = comparison().measure(sides.map(({ all }) => all));
    const digits = Math.max(...sides.map((_, side) => comparison().spellSide(whole, side).length));
    return absolute ? Math.max(least + 14, 18 + 8 * (digits + extra)) : least;
  };
  // All six columns of figures grow with a long cost.
  const widening = Math.max(0, fitting(58, 0)() - 72);
  /** @type {FunctionColumn[]} */
  const sides = ["before", "after"].map((name, side) => ({
    title: name,
    width: fitting(58, 0),
    needs: needs + 6 * widening + (part === "total" && isFunction ? 160 : 0),
    style: "number",
    text: (row) => comparison().spellSide(judge(row), side),
  }));
  return [
    {
      title: `${isFunction ? title : "Total"} ±`,
      width: fitting(70, 2),
      style: "number",
      text: (row) => `${judge(row).isReal ? "* " : ""}${comparison().spellChange(judge(row))}`,
      key: (row) => Math.abs(judge(row).size),
    },
    ...sides,
  ];
}

/** @type {FunctionColumn} */
const NAME_COLUMN = {
  title: "Function",
  text: ({ label }) => label.whole,
  name: ({ label }) => label,
  swatch: ({ label }) => labelColour(label),
  key: ({ label }) => label.whole,
};

/** @type {FunctionColumn} */
const MODULE_COLUMN = {
  title: "Module",
  width: 124,
  needs: 740,
  style: "remark",
  text: ({ label }) => label.module,
  key: ({ label }) => label.module,
};

/**
 * @param {Page} page
 * @param {() => number} whole the weight that fills a bar
 */
function lineTable(page, whole) {
  /** @type {(title: string, part: "self" | "total") => import("./table.js").Column<LineRow>} */
  const share = (title, part) => ({
    title,
    width: 60,
    style: "number",
    text: (row) => (row[part] ? asPercentage(row[part], page.scene().sums.all) : ""),
    bar: (row) => row[part] / whole(),
  });
  const text = (/** @type {LineRow} */ row) => (row.text || !row.total ? row.text : row.file);
  return new Table(page, byId("lines"), {
    columns: [
      share("Self", "self"),
      share("Total", "total"),
      { title: "Line", width: 56, style: "number", text: (row) => String(row.line || "") },
      {
        title: page.profile.sources ? "Source" : "File (--source would embed its text)",
        style: page.profile.sources ? "code" : undefined,
        text,
        name: (row) => (text(row) === row.file ? plainName(row.file, baseName(row.file)) : null),
      },
    ],
    isRemark: (row) => !row.line,
    whenEmpty: "No lines are known for this function.",
  });
}

/**
 * @param {import("./analysis.js").Scene} scene
 * @param {number} label
 */
function findDetails(scene, label) {
  const { item, caller } = scene.shape.tree;
  const { sources } = scene.profile;
  const hot = scene.comparison ? [] : findHotLines(scene, label);
  const changed = sources?.filter(({ file, changed }) => changed && hot.some((row) => row.file === file)) ?? [];
  const files = changed.map(({ file }) => baseName(file)).join(", ");
  return {
    callers: rankLabels(scene, (node) => (item[node] === label ? item[caller[node]] : NONE)),
    callees: rankLabels(scene, (node) => (item[caller[node]] === label ? item[node] : NONE)),
    lines: sources ? addSourceText(hot, sources) : hot,
    warning: files && `Changed since the recording, so figures may stand beside other text: ${files}`,
  };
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
  const figures = page.profile.comparison ? changeColumns : weightColumns;
  /** @param {FunctionRow} row a caller or callee may be one that the search has removed */
  const choose = ({ label, number }) =>
    page.store.update({ function: label.whole, ...(page.scene().matches?.labels[number] === 0 && { search: "" }) });
  const frameOf = (/** @type {FunctionRow} */ row) => row.label;
  const functions = new Table(page, byId("function-list"), {
    columns: [
      ...figures(page, { title: "Self", part: "self", whole: all, needs: 580, isFunction: true }),
      ...figures(page, { title: "Total", part: "total", whole: all, needs: 580, isFunction: true }),
      NAME_COLUMN,
      { ...MODULE_COLUMN, ...(page.profile.comparison && { needs: 900 }) },
    ],
    sortField: "sort",
    isChosen: (row) => row === chosen,
    choose,
    frameOf,
    whenEmpty: "No function matches the search.",
  });
  const [callers, callees] = ["Callers", "Callees"].map((title) => {
    const weights = figures(page, { title: "Share", part: "total", whole: ofChosen, needs: 440 });
    const columns = [...weights, { ...NAME_COLUMN, title }].map((column) => ({ ...column, key: undefined }));
    return new Table(page, byId(title.toLowerCase()), { columns, choose, frameOf, whenEmpty: "None." });
  });
  const lines = lineTable(page, ofChosen);
  const code = page.profile.code && codePane(page, page.profile.code);
  const shownCode = () => (page.store.state.code === "on" ? code : undefined);

  const detailsOf = remembering((/** @type {FunctionRow | undefined} */ row) =>
    findDetails(page.scene(), row?.number ?? NaN),
  );
  let last = { details: {}, sort: page.store.state.sort, search: page.store.state.search, code: "" };
  return {
    show(scene) {
      const { matches, state, comparison } = scene;
      const listed = allFunctions(scene).filter(({ number }) => !matches || matches.labels[number]);
      chosen = findChosen(scene, listed);
      const details = detailsOf(chosen);
      byId("chosen").textContent = chosen?.label.whole ?? "";
      byId("changed").textContent = details.warning;
      byId("code").hidden = !shownCode();
      byId("callers").hidden = byId("callees").hidden = Boolean(shownCode());
      byId("lines").hidden = Boolean(shownCode() ?? comparison);
      shownCode()?.show(chosen);
      functions.show(listed);
      callers.show(details.callers);
      callees.show(details.callees);
      lines.show(details.lines);
      if (state.sort !== last.sort || state.search !== last.search) functions.reveal(0);
      else if (details !== last.details && chosen && state.function)
        functions.reveal(functions.rows.indexOf(chosen), 3);
      if (details !== last.details || state.code !== last.code) {
        const weights = details.lines.map((row) => row.total);
        lines.reveal(weights.indexOf(greatest(weights)), 4);
        for (const table of [callers, callees]) table.reveal(0);
      }
      last = { details, sort: state.sort, search: state.search, code: state.code };
      if (!comparison) return [];
      return [[comparison.changed.functions ? "* beyond the noise" : "not tested for noise", ""]];
    },
    lacks: ({ sums }) => (sums.all ? "" : "no-samples"),
    chosen: () => chosen?.label,
    pointed: () => [functions, callers, callees].map((table) => table.pointedFrame()).find(Boolean) ?? chosen?.label,
    goToMatch(step) {
      const { rows } = functions;
      const position =
        chosen?.label.whole === page.store.state.function ? rows.indexOf(chosen) + step : Math.min(step, 0);
      const row = rows.at(position % rows.length);
      if (row) choose(row);
    },
    subject: () => shownCode()?.caption() ?? (chosen ? `Callers and callees of ${chosen.label.whole}` : ""),
    get drawings() {
      const details = shownCode()?.tables() ?? [callers, callees, ...(page.profile.comparison ? [] : [lines])];
      return [...details, functions].map((table) => (/** @type {import("./surface.js").Surface} */ surface) => drawTable(table, surface));
    },
  };
}
