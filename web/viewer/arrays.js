// Small algorithms on columns of numbers. A profile has too many samples to make objects of them.

export const NONE = -1;

/**
 * For each key below `keyCount`, the ascending positions that have it. NONE is left out.
 * @param {Int32Array} keys
 * @param {number} keyCount
 * @returns {Int32Array[]}
 */
export function positionsByKey(keys, keyCount) {
  const next = new Int32Array(keyCount + 1);
  for (let i = 0; i < keys.length; i++) if (keys[i] !== NONE) next[keys[i] + 1]++;
  for (let key = 0; key < keyCount; key++) next[key + 1] += next[key];
  const positions = new Int32Array(next[keyCount]);
  const lists = Array.from({ length: keyCount }, (_, key) => positions.subarray(next[key], next[key + 1]));
  for (let i = 0; i < keys.length; i++) if (keys[i] !== NONE) positions[next[keys[i]]++] = i;
  return lists;
}

/**
 * How many positions at the start of a sorted list are below what is sought.
 * @param {number} count
 * @param {(position: number) => boolean} isBelow
 */
export function countBelow(count, isBelow) {
  let low = 0;
  for (let high = count; low < high;) {
    const middle = (low + high) >>> 1;
    if (isBelow(middle)) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** @param {number} count */
export function numbersBelow(count) {
  return Array.from({ length: count }, (_, number) => number);
}

/** @param {ArrayLike<number>} numbers none of which is negative */
export function greatest(numbers) {
  let most = 0;
  for (let i = 0; i < numbers.length; i++) if (numbers[i] > most) most = numbers[i];
  return most;
}

/** @param {ArrayLike<number>} numbers */
export function least(numbers) {
  let lowest = Infinity;
  for (let i = 0; i < numbers.length; i++) if (numbers[i] < lowest) lowest = numbers[i];
  return lowest;
}

/**
 * @param {number} value
 * @param {number} low
 * @param {number} high
 */
export function clamp(value, low, high) {
  return Math.max(low, Math.min(high, value));
}

/**
 * @template {number | string} T
 * @param {T} a
 * @param {T} b
 */
export function compare(a, b) {
  return a < b ? -1 : a > b ? 1 : 0;
}

/**
 * Remembers a function's last result for as long as its arguments stay the same.
 * @template {(...values: any[]) => unknown} Compute
 * @param {Compute} compute
 */
export function remembering(compute) {
  /** @type {{values: unknown[], result: unknown} | null} */
  let last = null;
  const remembered = (/** @type {unknown[]} */ ...values) => {
    if (!last?.values.every((value, i) => value === values[i])) last = { values, result: compute(...values) };
    return last.result;
  };
  return /** @type {Compute} */ (remembered);
}
