// Unpacking the profile that src/render/viewer/ has put into the page. Times are nanoseconds from its start.
import { readName } from "../names.js";
import { clamp, greatest, least, NONE, positionsByKey } from "./arrays.js";
import { markCounted, splitCalls } from "./calls.js";
import { NANOSECONDS } from "./format.js";
import { findTasks } from "./tasks.js";
import { makeTree } from "./tree.js";

/**
 * @typedef {object} Thread
 * @property {number} pid
 * @property {number} tid
 * @property {boolean} nameless it stands for a format that has no threads, and gets no root frame
 * @property {Record<string, string>} labels by grouping
 */

/**
 * @typedef {object} ProfileEvent
 * @property {string} name
 * @property {string} unit
 * @property {number} frequency or 0
 * @property {"other" | "cpu" | "off-cpu"} kind
 * @property {boolean} shown at first
 * @property {number} timedCount
 */

/**
 * @typedef {object} Source
 * @property {string} file
 * @property {boolean} changed since the recording
 * @property {[number, string][]} lines
 */

/**
 * @typedef {object} Header
 * @property {string} title
 * @property {string} callChoice which calls the samples were taken from, or ""
 * @property {string} host
 * @property {number} date in milliseconds since 1970, or 0
 * @property {number} startSeconds on the recording's clock
 * @property {number} startNanoseconds
 * @property {number} duration
 * @property {boolean} exact it is from a hardware trace, and has no samples to count
 * @property {string} grouping
 * @property {string} groupKey of the stored label whose values stand for the threads' names, or ""
 * @property {boolean} lines whether labels have them at first
 * @property {boolean} namesEvent the command line has chosen the event that is shown
 * @property {boolean} abridged some of its timeline was too much for a page
 * @property {number} shortestCall in nanoseconds; shorter ones were left out
 * @property {{warning: boolean, text: string}[]} notes
 * @property {Thread[]} threads
 * @property {ProfileEvent[]} events
 * @property {Source[]} [sources]
 * @property {import("./code_pane.js").Code} [code]
 * @property {import("./trust_view.js").Judgement[]} judgements first that of the shown events; none in a comparison
 * @property {import("./comparison.js").ComparisonHeader} [comparison] its sides are the events 0 and 1
 */

/**
 * Whatever has a thread and a stack.
 * @typedef {{stack: Int32Array, byThread: Int32Array[]}} StackList
 */

/** @typedef {Awaited<ReturnType<typeof unpackProfile>>} Profile */

class ColumnReader {
  /** @param {Uint8Array} bytes */
  constructor(bytes) {
    this.bytes = bytes;
    this.position = 0;
    this.count = 0;
  }

  json() {
    const end = this.bytes.indexOf(0, this.position);
    const text = new TextDecoder().decode(this.bytes.subarray(this.position, end));
    this.position = end + 1;
    return JSON.parse(text);
  }

  number() {
    const { bytes } = this;
    let value = 0;
    let scale = 1;
    for (; bytes[this.position] > 127; scale *= 128) value += (bytes[this.position++] - 128) * scale;
    return value + bytes[this.position++] * scale;
  }

  beginTable() {
    this.count = this.number();
  }

  /** These fit 32 bits, and shifts read them faster than number() would. */
  indexes() {
    const column = new Int32Array(this.count);
    if (!this.count || !this.number()) return column.fill(this.count && this.number() + NONE);
    const { bytes } = this;
    let { position } = this;
    for (let i = 0; i < column.length; i++) {
      let value = 0;
      let shift = 0;
      for (; bytes[position] > 127; shift += 7) value |= (bytes[position++] & 127) << shift;
      column[i] = (value | (bytes[position++] << shift)) + NONE;
    }
    this.position = position;
    return column;
  }

  numbers() {
    const column = new Float64Array(this.count);
    if (!this.count || !this.number()) return column.fill(this.count && this.number());
    for (let i = 0; i < column.length; i++) column[i] = this.number();
    return column;
  }

  /** Each is stored as the step from the one before. */
  times() {
    const times = this.numbers();
    for (let i = 1; i < times.length; i++) times[i] += times[i - 1];
    return times;
  }
}

/** @param {string} base64 */
function decodeBase64(base64) {
  if ("fromBase64" in Uint8Array) return /** @type {(text: string) => Uint8Array} */ (Uint8Array.fromBase64)(base64);
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  return bytes;
}

/** @param {string} base64 */
async function inflate(base64) {
  // A Blob would first be copied to another process.
  const stream = new Response(decodeBase64(base64)).body?.pipeThrough(new DecompressionStream("gzip"));
  return new Uint8Array(await new Response(stream).arrayBuffer());
}

/** @param {ColumnReader} reader */
function readFrames(reader) {
  reader.beginTable();
  const [name, module, file, line, paint, inlined] = Array.from({ length: 6 }, () => reader.indexes());
  return { name, module, file, line, paint, inlined };
}

/** @param {ColumnReader} reader */
function readStacks(reader) {
  reader.beginTable();
  const caller = reader.indexes();
  for (let node = 0; node < caller.length; node++) caller[node] = node - caller[node];
  return makeTree(caller, reader.indexes());
}

/** @param {ColumnReader} reader */
function readStretches(reader) {
  const start = reader.times();
  return { start, end: reader.numbers().map((length, i) => start[i] + length) };
}

/** @param {string} base64 */
export async function unpackProfile(base64) {
  const reader = new ColumnReader(await inflate(base64));
  /** @type {Header} */
  const header = reader.json();
  const beginThreads = () => {
    reader.beginTable();
    const thread = reader.indexes();
    return { thread, byThread: positionsByKey(thread, header.threads.length) };
  };
  const beginStacks = () => ({ ...beginThreads(), stack: reader.indexes() });
  const frames = readFrames(reader);
  const stacks = readStacks(reader);
  const totals = { ...beginStacks(), event: reader.indexes(), weight: reader.numbers(), count: reader.numbers() };
  const samples = {
    ...beginStacks(),
    event: reader.indexes(),
    weight: reader.numbers(),
    time: reader.times(),
    /** The time that a sample stands for, if its event has a frequency and weights that are not times. */
    duration: reader.numbers(),
  };
  const traced = { ...beginStacks(), ...readStretches(reader), timing: reader.indexes() };
  const stretches = splitCalls(traced);
  /** The calls that probes have timed, beside the samples. */
  const probed = { ...beginStacks(), ...readStretches(reader), outcome: reader.indexes(), timing: reader.indexes() };
  /** The calls that can be chosen by their duration. */
  const spans = probed.start.length ? probed : traced;
  const schedule = {
    ...beginThreads(),
    ...readStretches(reader),
    kind: reader.indexes(),
    cpu: reader.indexes(),
    waker: reader.indexes(),
    name: reader.indexes(),
  };
  reader.beginTable();
  const resident = { time: reader.times(), bytes: reader.numbers() };
  const names = /** @type {any[][]} */ (reader.json()).map(readName);
  /** @type {string[]} */
  const strings = reader.json();
  const nameOf = (/** @type {number} */ stack) => names[frames.name[stacks.item[stack]]]?.whole;
  const calls = { ...stretches, counts: markCounted(stretches.stack, totals.stack, nameOf) };
  const isWait = header.events.map(({ kind, unit }) => kind === "off-cpu" && unit === NANOSECONDS);
  const sampleEnds = isWait.includes(true)
    ? samples.time.map((time, i) => time + (isWait[samples.event[i]] ? samples.weight[i] : 0))
    : [];
  const outerTimes = [...samples.time.slice(0, 1), ...samples.time.slice(-1)];
  const bounds = [calls, probed, schedule].flatMap(({ start, end }) => [start, end]);
  const lists = [outerTimes, sampleEnds, ...bounds].filter(({ length }) => length);
  const hasTimes = lists.length > 0;
  // What the command line's filters have left of the recording. `perf record --off-cpu` dates samples far beyond it.
  const to = clamp(greatest(lists.map(greatest)), 1, header.duration);
  const whole = { from: clamp(least(lists.map(least)), 0, to - 1), to };
  const tasks = findTasks(header, [{ ...samples, start: samples.time }, calls, probed, schedule]);
  const tables = { names, strings, frames, stacks, totals, samples, calls, probed, spans, schedule, resident };
  return { ...header, ...tasks, ...tables, hasTimes, whole };
}
