// The nested calls of a hardware trace, as stretches of time in each of which one stack is running.
import { positionsByKey } from "./arrays.js";

const UNTRACED_NAME = "[untraced]";

/**
 * Marks the stretches that count. Time in which tracing was off does only on the clocks whose totals have it.
 * @param {Int32Array} stretches their stacks
 * @param {Int32Array} totals likewise
 * @param {(stack: number) => string} nameOf a stack's top frame
 */
export function markCounted(stretches, totals, nameOf) {
  const isUntraced = (/** @type {number} */ stack) => nameOf(stack) === UNTRACED_NAME;
  const [countsUntraced, countsTraced] = [totals.some(isUntraced), !totals.every(isUntraced)];
  return new Uint8Array(stretches.length).map((_, i) =>
    Number(isUntraced(stretches[i]) ? countsUntraced : countsTraced),
  );
}

/**
 * A thread's stretches ascend and do not overlap. `enters` marks the first of a call, which tells two calls in a row
 * from one.
 * @param {import("./profile.js").StackList & {start: Float64Array, end: Float64Array}} calls callers first
 */
export function splitCalls(calls) {
  const most = 2 * calls.start.length;
  const [start, end] = [new Float64Array(most), new Float64Array(most)];
  const [stack, thread] = [new Int32Array(most), new Int32Array(most)];
  const enters = new Uint8Array(most);
  let count = 0;
  calls.byThread.forEach((positions, owner) => {
    /** @type {number[]} */
    const open = [];
    let now = 0;
    let entering = false;
    /** @param {number} until */
    const runInnermost = (until) => {
      if (open.length && (until > now || entering)) {
        start[count] = now;
        end[count] = Math.max(now, until);
        stack[count] = calls.stack[open[open.length - 1]];
        thread[count] = owner;
        enters[count++] = Number(entering);
      }
      now = Math.max(now, until);
      entering = false;
    };
    /** @param {number} time */
    const returnBefore = (time) => {
      for (; open.length && calls.end[open[open.length - 1]] <= time; open.pop())
        runInnermost(calls.end[open[open.length - 1]]);
    };
    for (const call of positions) {
      returnBefore(calls.start[call]);
      runInnermost(calls.start[call]);
      open.push(call);
      entering = true;
    }
    returnBefore(Infinity);
  });
  return {
    start: start.subarray(0, count),
    end: end.subarray(0, count),
    stack: stack.subarray(0, count),
    thread: thread.subarray(0, count),
    enters: enters.subarray(0, count),
    byThread: positionsByKey(thread.subarray(0, count), calls.byThread.length),
  };
}
