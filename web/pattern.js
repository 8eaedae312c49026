// Regular expressions that cannot freeze the page. The browser's engine backtracks and cannot be interrupted, and takes
// years for `(\w+:*)+foo`. So all but simple patterns become an automaton that follows every choice at once.

/**
 * @typedef {object} PatternState
 * @property {PatternState[]} next none if the pattern ends here
 * @property {((code: number) => boolean) | null} takes a character
 * @property {((text: string, at: number) => boolean) | null} holds an assertion
 * @property {number} reached the last step of any run that came here
 */

/** @typedef {(next: PatternState) => PatternState} PatternPart makes its states in front of those that follow it */

const QUANTIFIER = /^(?:[*+?]|\{(\d+)(,?)(\d*)\})\??$/;
const PATTERN_TOKEN =
  /\\(?:c[A-Za-z]|x[\dA-Fa-f]{2}|u[\dA-Fa-f]{4}|.)|\[(?:\\.|[^\\\]])*\]|\(\?(?::|<?[=!]|<.*?>)|(?:[*+?]|\{\d+,?\d*\})\??|./gs;
const BACKREFERENCE = /^\\[1-9k]/;
const MOST_COPIES = 1000;
let patternSteps = 0;

/** @type {(next: PatternState[], tests?: Partial<PatternState>) => PatternState} */
function patternState(next, { takes = null, holds = null } = {}) {
  return { next, takes, holds, reached: 0 };
}

/**
 * Whether a match begins between `first` and `last`.
 * @param {PatternState} start
 * @param {string} text
 * @param {number} first
 * @param {number} last
 * @param {number} [end] where it must end
 */
function runPattern(start, text, first, last, end) {
  /** @type {PatternState[]} */
  let pending = [];
  for (let at = first; at <= (end ?? text.length) && (at <= last || pending.length); at++) {
    const step = ++patternSteps;
    const following = [];
    if (at <= last) pending.push(start);
    for (let state; (state = pending.pop());) {
      if (state.reached === step) continue;
      state.reached = step;
      if (state.takes) {
        if (at < text.length && state.takes(text.charCodeAt(at))) following.push(state.next[0]);
      } else if (!state.next.length) {
        if (at === (end ?? at)) return true;
      } else if (!state.holds || state.holds(text, at)) {
        for (const next of state.next) pending.push(next);
      }
    }
    pending = following;
  }
  return false;
}

/** @param {string} token */
function readQuantifier(token) {
  const [, least, comma, most] = QUANTIFIER.exec(token) ?? [];
  if (least) return [Number(least), Number(comma ? most || Infinity : least)];
  return [Number(token[0] === "+"), token[0] === "?" ? 1 : Infinity];
}

/**
 * @param {PatternPart} part
 * @param {number[]} bounds
 * @returns {PatternPart}
 */
function repeatPart(part, [least, most]) {
  return (next) => {
    let state = next;
    if (most === Infinity) {
      const loop = patternState([next]);
      loop.next.push(part(loop));
      state = least ? loop.next[1] : loop;
    }
    const copies = most === Infinity ? least - 1 : most;
    for (let copy = copies; copy > 0; copy--) state = copy > least ? patternState([part(state), next]) : part(state);
    return state;
  };
}

/**
 * The browser still says what one character or assertion means.
 * @param {string} token
 * @returns {PatternPart}
 */
function parseAtom(token) {
  const regex = new RegExp(token, "y");
  /** @type {(text: string, at: number) => boolean} */
  const holds = (text, at) => {
    regex.lastIndex = at;
    return regex.test(text);
  };
  if (["^", "$", "\\b", "\\B"].includes(token)) return (next) => patternState([next], { holds });
  /** @type {boolean[]} */
  const known = [];
  return (next) => patternState([next], { takes: (code) => (known[code] ??= holds(String.fromCharCode(code), 0)) });
}

/**
 * @param {string} opening
 * @param {PatternPart} inside
 * @returns {PatternPart}
 */
function parseGroup(opening, inside) {
  if (!/[=!]$/.test(opening)) return inside;
  const start = inside(patternState([]));
  /** @type {(text: string, at: number) => boolean} */
  const holds = (text, at) =>
    (opening.includes("<") ? runPattern(start, text, 0, at, at) : runPattern(start, text, at, at)) ===
    opening.endsWith("=");
  return (next) => patternState([next], { holds });
}

/**
 * Takes tokens up to the end of a group.
 * @param {string[]} tokens
 * @returns {PatternPart}
 */
function parseChoices(tokens) {
  /** @type {PatternPart[][]} */
  const choices = [[]];
  for (let token; (token = tokens.shift()) && token !== ")";) {
    const parts = choices[choices.length - 1];
    if (token === "|") choices.push([]);
    else if (token[0] === "(") parts.push(parseGroup(token, parseChoices(tokens)));
    else if (!QUANTIFIER.test(token)) parts.push(parseAtom(token));
    else parts.push(repeatPart(parts.splice(-1)[0], readQuantifier(token)));
  }
  return (next) => patternState(choices.map((parts) => parts.reduceRight((state, part) => part(state), next)));
}

/**
 * Null if it is no regular expression, or one that cannot be matched in bounded time.
 * @param {string} source
 * @returns {((text: string) => boolean) | null}
 */
export function compilePattern(source) {
  let regex;
  try {
    regex = new RegExp(source);
  } catch {
    return null;
  }
  const tokens = Array.from(source.match(PATTERN_TOKEN) ?? []);
  const quantifiers = tokens.filter((token) => QUANTIFIER.test(token));
  const repeatsGroup = tokens.some((token, i) => tokens[i - 1] === ")" && QUANTIFIER.test(token));
  const groups = tokens.filter((token) => token === ")").length;
  if (quantifiers.length <= 1 && groups <= 2 && !repeatsGroup) return (text) => regex.test(text);
  const copies = quantifiers.map((token) => Math.max(1, ...readQuantifier(token).filter(Number.isFinite)));
  const isUnsupported = tokens.some(
    (token, i) => BACKREFERENCE.test(token) || (token === "?" && tokens[i - 1] === "("),
  );
  if (isUnsupported || copies.reduce((product, count) => product * count, 1) > MOST_COPIES) return null;
  const start = parseChoices(tokens)(patternState([]));
  return (text) => runPattern(start, text, 0, text.length);
}
