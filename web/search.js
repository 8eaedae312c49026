// What a search finds, in the SVG and in the viewer.
import { compilePattern } from "./pattern.js";

// As a pattern, `[truncated]` would find every name that has one of its letters.
const BRACKETED_NAME = /^\[[^\]]*\]$/;

/**
 * The query is text if any name contains it, since names are full of ( and [. Otherwise it is a regular expression.
 * @param {string} query
 * @param {string[][]} spellings of each name, such as the whole and the short one
 * @returns {boolean[]} by name
 */
export function findNames(query, spellings) {
  const hasQuery = (/** @type {string} */ text) => text.includes(query);
  const found = spellings.map((texts) => texts.some(hasQuery));
  const matches = found.includes(true) || BRACKETED_NAME.test(query) ? null : compilePattern(query);
  return matches ? spellings.map((texts) => texts.some(matches)) : found;
}
