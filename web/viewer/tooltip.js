// What is said of the thing under the pointer or the cursor.
import { clamp } from "./arrays.js";
import { byId, make } from "./dom.js";

/**
 * @typedef {object} Description
 * @property {string} title
 * @property {string} [remark]
 * @property {[string, string][]} facts
 */

const POINTER_GAP = 14;

/**
 * @param {Description | null} description null to hide it
 * @param {{clientX: number, clientY: number}} [place]
 */
export function showTooltip(description, place) {
  const tooltip = byId("tooltip");
  tooltip.hidden = !description;
  if (!description || !place) return;
  const facts = description.facts.flatMap(([name, value]) => [make("dt", "", name), make("dd", "", value)]);
  tooltip.replaceChildren(
    make("b", "", description.title),
    make("p", "", description.remark ?? ""),
    make("dl", "", ...facts),
  );
  const { width, height } = tooltip.getBoundingClientRect();
  const below = place.clientY + POINTER_GAP;
  const y = below + height < innerHeight ? below : Math.max(0, place.clientY - POINTER_GAP - height);
  tooltip.style.translate = `${clamp(place.clientX + POINTER_GAP, 0, innerWidth - width - POINTER_GAP)}px ${y}px`;
}

/** @param {Description} description */
export function asPlainText({ title, remark, facts }) {
  return [title, ...(remark ? [remark] : []), ...facts.map((fact) => fact.join(": "))].join("\n");
}
