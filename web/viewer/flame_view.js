// The flame graph: upright or as an icicle, from the roots or from the leaves, or around one function as a sandwich.
import { greatest, remembering } from "./arrays.js";
import { BoxCanvas } from "./box_canvas.js";
import { sandwichBranches } from "./branches.js";
import { changeLegend } from "./comparison.js";
import { byId } from "./dom.js";
import { layOutFlame } from "./flame_layout.js";
import { allFunctions, findChosen } from "./functions.js";
import { PAINT_GROUP } from "./labels.js";
import { colour } from "./theme.js";
import { findZoomed, writeZoom } from "./zoom.js";

/**
 * @typedef {import("./analysis.js").Scene} Scene
 * @typedef {import("./box_canvas.js").Box} Box
 * @typedef {import("./flame_layout.js").Path} Path
 * @typedef {import("./state.js").Store} Store
 */

// After a zoom, so that there is room for the callees.
const CALLERS_IN_SIGHT = 4;

/**
 * @param {Scene} scene
 * @param {Path} path
 */
function functionAt({ shape }, { branch }) {
  const label = shape.labels[branch.label];
  return label && label.paint !== PAINT_GROUP ? { function: label.whole } : {};
}

/**
 * Callers above the function and callees below it.
 * @param {Scene} scene
 * @param {number} label
 * @param {number} width
 * @param {Store} store
 */
function layOutSandwich(scene, label, width, store) {
  const [callers, callees] = sandwichBranches(scene.shape, scene.sums, label).map((branch) =>
    layOutFlame(scene, { branch, below: null, depth: 0 }, width, {
      choose: (path) => store.update(functionAt(scene, path)),
      showTable: () => store.update({ view: "functions" }),
      isOfStacks: false,
    })(scene),
  );
  callees[0][0].fill ??= () => colour("centre");
  return { rows: [...callers.slice(1).reverse(), ...callees], home: callers.length - 1 };
}

/**
 * The last row that has most of the greatest change, as in the SVG.
 * @param {Box[][]} rows
 */
function findMainChange(rows) {
  const sizes = rows.map((row) =>
    row.reduce((most, { change }) => Math.max(most, change?.isReal ? Math.abs(change.size) : 0), 0),
  );
  const most = greatest(sizes);
  return Math.max(
    0,
    sizes.findLastIndex((size) => size > most / 2),
  );
}

/**
 * @param {import("./main.js").Page} page
 * @returns {import("./main.js").View}
 */
export function flameView(page) {
  const { store } = page;
  const boxes = new BoxCanvas(page, byId("flame-boxes"));
  /** @type {import("./labels.js").Label | undefined} */
  let centre;
  /** What the scrolling was last set for. @type {string | null} */
  let placedFor = null;
  const hasMoved = (/** @type {string} */ place) => placedFor !== (placedFor = place);

  /** @type {(scene: Scene, row: import("./functions.js").FunctionRow) => void} */
  const showSandwich = (scene, { number, label }) => {
    const { rows, home } = layOutSandwich(scene, number, boxes.width, store);
    boxes.show(scene, rows, { upward: false, home, ...(hasMoved(`sandwich ${label.whole}`) && { middleRow: home }) });
  };
  const layOutGraph = remembering((/** @type {unknown[]} */ ...validFor) => {
    const scene = page.scene();
    const zoomed = findZoomed(scene);
    const rowsFor = layOutFlame(scene, zoomed, boxes.width, {
      choose: (path) => store.update({ zoom: writeZoom(scene, path), ...functionAt(scene, path) }),
      showTable: () => store.update({ view: "functions" }),
      isOfStacks: scene.state.inverted === "off",
    });
    return { validFor, zoomed, rowsFor };
  });
  /** @param {Scene} scene */
  const showGraph = (scene) => {
    const { zoomed, rowsFor } = layOutGraph(scene.sums, scene.state.zoom, scene.state.inverted, boxes.width);
    const rows = rowsFor(scene);
    const place =
      scene.comparison && !zoomed.depth
        ? { middleRow: findMainChange(rows) }
        : { firstRow: zoomed.depth - CALLERS_IN_SIGHT };
    const isNew = hasMoved(`zoom ${writeZoom(scene, zoomed)} ${scene.state.focus}`);
    boxes.show(scene, rows, { upward: scene.state.icicle === "off", home: 0, ...(isNew && place) });
  };
  return {
    show(scene) {
      const { state, comparison } = scene;
      const chosen = state.sandwich === "on" ? findChosen(scene, allFunctions(scene)) : undefined;
      const isOfStacks = !chosen && state.inverted === "off";
      centre = chosen?.label;
      if (chosen) showSandwich(scene, chosen);
      else showGraph(scene);
      if (comparison) return changeLegend(isOfStacks && comparison.changed.stacks !== null);
      return [...(chosen ? [["chosen", colour("centre")]] : []), ...boxes.legend()];
    },
    lacks: ({ sums }) => (sums.all ? "" : "no-samples"),
    chosen: () => centre,
    pointed: () => boxes.pointedFrame(),
    goToMatch: (step) => boxes.goToMatch(step),
    subject: () => (centre ? `Callers above and callees below ${centre.whole}` : ""),
    drawings: [(surface) => boxes.draw(surface)],
  };
}
