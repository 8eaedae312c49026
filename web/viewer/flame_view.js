// The flame graph: upright or as an icicle, from the roots or from the leaves.
import { NONE, remembering } from "./arrays.js";
import { addBox, BoxCanvas, CROWD, NARROWEST_BOX } from "./box_canvas.js";
import { calleeBranch, invertedBranch } from "./branches.js";
import { byId } from "./dom.js";
import { asPercentage, asWeight, counted } from "./format.js";
import { PAINT_GROUP } from "./shape.js";

/**
 * @typedef {import("./analysis.js").Scene} Scene
 * @typedef {import("./branches.js").Branch} Branch
 * @typedef {{branch: Branch, below: Path | null, depth: number}} Path
 */

// After a zoom, so that there is room for the callees.
const CALLERS_IN_SIGHT = 4;
const CAPTIONED_WIDTH = 140;

/** A link names the zoomed box by a hash of each name on the way to it. @param {import("./shape.js").Label} label */
function stepName(label) {
  return (label.hash % 36 ** 5).toString(36);
}

/**
 * As far as the selected samples go.
 * @param {Scene} scene
 * @param {Branch} root
 */
function findZoomed({ state, shape }, root) {
  /** @type {Path} */
  let path = { branch: root, below: null, depth: 0 };
  for (const step of state.zoom.split(".")) {
    const branch = path.branch.branches().find(({ label }) => stepName(shape.labels[label]) === step);
    if (!branch) break;
    path = { branch, below: path, depth: path.depth + 1 };
  }
  return path;
}

/**
 * @param {Scene} scene
 * @param {Path} path
 * @returns {Partial<import("./state.js").State>}
 */
function zoomedTo({ shape }, path) {
  const steps = [];
  for (let step = path; step.below; step = step.below) steps.push(stepName(shape.labels[step.branch.label]));
  const label = shape.labels[path.branch.label];
  return { zoom: steps.reverse().join("."), ...(label && label.paint !== PAINT_GROUP && { function: label.whole }) };
}

/**
 * @param {Scene} scene
 * @param {Path} zoomed
 * @param {number} width
 * @param {import("./state.js").Store} store
 */
function layOutFlame(scene, zoomed, width, store) {
  /** @param {Branch["share"]} share */
  const figures = (share) => {
    const weight = share(scene.sums);
    return `${asPercentage(weight, scene.sums.all)} (${asWeight(weight, share(scene.counts()), scene.unit)})`;
  };
  /** @type {(path: Path, left: number, right: number) => import("./box_canvas.js").Box} */
  const boxOf = (path, left, right) => ({
    left,
    right,
    label: path.branch.label,
    faint: path.depth < zoomed.depth,
    matched: () => {
      const { node, share, weight } = path.branch;
      return !scene.matched || (scene.state.inverted === "off" && scene.matches?.stacks[node])
        ? 0
        : share(scene.matched) / weight;
    },
    choose: () => store.update(zoomedTo(scene, path)),
    facts() {
      const { weight, share, node } = path.branch;
      /** @type {[string, string][]} */
      const facts = [["Total", figures(share)]];
      if (node !== NONE && scene.sums.self(node)) facts.push(["Self", figures((sums) => sums.self(node))]);
      if (zoomed.depth && path.depth > zoomed.depth)
        facts.push(["Of the zoom", asPercentage(weight, zoomed.branch.weight)]);
      if (scene.matched && share(scene.matched))
        facts.push(["Matched", asPercentage(share(scene.matched), scene.sums.all)]);
      return facts;
    },
  });
  /** @type {import("./box_canvas.js").Box[][]} */
  const rows = [];
  for (let path = zoomed.below; path; path = path.below) addBox(rows, path.depth, boxOf(path, 0, width));
  const scale = width / zoomed.branch.weight;
  // Row by row, so that each is filled from left to right.
  const pending = [{ path: zoomed, left: 0 }];
  addBox(rows, zoomed.depth, boxOf(zoomed, 0, width));
  for (const { path, left } of pending) {
    const depth = path.depth + 1;
    /** @type {Branch[]} */
    const crowd = [];
    let x = left;
    for (const branch of path.branch.branches()) {
      if (branch.weight * scale < NARROWEST_BOX) {
        crowd.push(branch);
        continue;
      }
      const callee = { branch, below: path, depth };
      pending.push({ path: callee, left: x });
      addBox(rows, depth, boxOf(callee, x, (x += branch.weight * scale)));
    }
    /** @type {Branch["share"]} */
    const share = (sums) => crowd.reduce((sum, branch) => sum + branch.share(sums), 0);
    const room = share(scene.sums) * scale;
    if (room < 1) continue;
    const box = boxOf(path, x, x + room);
    addBox(rows, depth, {
      ...box,
      label: CROWD,
      caption: room > CAPTIONED_WIDTH ? counted(crowd.length, "narrow frame") : "",
      // Where no zoom would widen them, the table has them.
      choose: path === zoomed ? () => store.update({ view: "functions" }) : box.choose,
      matched: () => (scene.matched ? share(scene.matched) / share(scene.sums) : 0),
      facts: () => [["Total", figures(share)]],
    });
  }
  return rows;
}

/**
 * @param {import("./main.js").Page} page
 * @returns {import("./main.js").View}
 */
export function flameView({ store }) {
  const boxes = new BoxCanvas(byId("flame-boxes"));
  const rootOf = remembering(
    /** @type {(make: typeof calleeBranch, shape: Scene["shape"], sums: Scene["sums"]) => Branch} */
    (make, shape, sums) => make(shape, sums, 0),
  );
  let lastZoom = "";
  return {
    show(scene) {
      const { state, shape, sums } = scene;
      const zoomed = findZoomed(scene, rootOf(state.inverted === "on" ? invertedBranch : calleeBranch, shape, sums));
      const rows = layOutFlame(scene, zoomed, boxes.width, store);
      boxes.show(
        scene,
        rows,
        state.icicle === "off",
        state.zoom === lastZoom ? undefined : zoomed.depth - CALLERS_IN_SIGHT,
      );
      lastZoom = state.zoom;
      return boxes.legend();
    },
    lacks: ({ sums }) => (sums.all ? "" : "no-samples"),
    drawings: [(surface) => boxes.draw(surface)],
  };
}
