// Prints each random pattern and text on which web/pattern.js and the engine disagree.
import { compilePattern } from "../../web/pattern.js";

let seed = 1;
const below = (count) => (seed = (seed * 48271) % 0x7fffffff) % count;
const pick = (choices) => choices[below(choices.length)];
const several = (most, make) => Array.from({ length: below(most + 1) }, make).join("");

const ATOMS = ["a", "b", ":", ".", "\\w", "\\W", "[ab]", "[^a]", "[\\]a]", "\\(", "\\x61", "é", "{"];
const QUANTIFIERS = ["", "", "", "*", "+", "?", "*?", "{2}", "{0,2}", "{2,}", "{0}"];

function makePart(depth) {
  const kind = below(depth ? 8 : 5);
  if (kind === 0) return pick(["^", "$", "\\b", "\\B", "|"]);
  if (kind < 5) return pick(ATOMS) + pick(QUANTIFIERS);
  const inside = several(3, () => makePart(depth - 1));
  return kind < 7
    ? `${pick(["(", "(?:"])}${inside})${pick(QUANTIFIERS)}`
    : `(?${pick(["=", "!", "<=", "<!"])}${inside})`;
}

for (let round = 0; round < 5000; round++) {
  const source = several(4, () => makePart(2));
  const matches = compilePattern(source);
  if (!matches) console.log("refused", source);
  for (let turn = 0; matches && turn < 20; turn++) {
    const text = several(6, () => pick([..."aab:(]é{"]));
    if (matches(text) !== new RegExp(source).test(text)) console.log(source, text);
  }
}
for (const source of ["(\\w+:*)+foo", "(a|aa)*c", ".*.*.*.*.*.*c", "(?=(a+)+c)"])
  if (compilePattern(source)("a".repeat(500))) console.log(source);
for (const source of ["(", "(a+)+\\1", "((a{99}){99}){99}"]) if (compilePattern(source)) console.log("taken", source);
