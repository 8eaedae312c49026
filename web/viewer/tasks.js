// Threads as the kernel knows them. The profile has a thread of its own for each name that one of these has had.
import { plainName } from "../names.js";

/**
 * @typedef {object} Task
 * @property {string} name the last one
 * @property {number[]} threads of the profile, in the order of time
 */

const NO_ID = 0xffffffff;

/**
 * @param {import("./profile.js").Header} header
 * @param {{byThread: Int32Array[], start: Float64Array}[]} lists of all that has times
 */
export function findTasks({ threads, groupKey }, lists) {
  const lastSeen = threads.map((_, thread) =>
    Math.max(...lists.map(({ byThread, start }) => start[byThread[thread].at(-1) ?? -1] ?? -1)),
  );
  /** @type {Map<string, Task>} */
  const tasks = new Map();
  const taskOf = threads.map(({ pid, tid }, thread) => {
    // Without ids, and where a stored label stands for the name, only the name tells threads apart.
    const key = tid && tid !== NO_ID && !groupKey ? `${pid}/${tid}` : String(thread);
    const task = tasks.get(key) ?? { name: "", threads: [] };
    tasks.set(key, task);
    task.threads.push(thread);
    return task;
  });
  for (const task of tasks.values()) {
    task.threads.sort((a, b) => lastSeen[a] - lastSeen[b]);
    task.name = threads[task.threads[task.threads.length - 1]].labels.thread;
  }
  return { tasks: [...tasks.values()], taskOf };
}

/**
 * For a narrow column. The threads of a pool differ only in their ids, so that is kept longest.
 * @param {Pick<Task, "name">} task
 * @returns {import("../names.js").Name}
 */
export function abbreviateTask({ name }) {
  const [, own = name, detail = ""] = /^(.*)-\d+(\/\d+)$/.exec(name) ?? [];
  return { ...plainName(own), whole: name, detail };
}

/**
 * A task's positions in a list, in the order of time.
 * @param {Task} task
 * @param {Int32Array[]} byThread
 * @param {Float64Array} start
 */
export function positionsOf({ threads }, byThread, start) {
  if (threads.length === 1) return byThread[threads[0]];
  const positions = new Int32Array(threads.reduce((count, thread) => count + byThread[thread].length, 0));
  let filled = 0;
  for (const thread of threads) {
    positions.set(byThread[thread], filled);
    filled += byThread[thread].length;
  }
  return positions.sort((a, b) => start[a] - start[b] || a - b);
}
