// What was recorded, and what `perflame doctor` says of it.
import { remembering } from "./arrays.js";
import { byId, make } from "./dom.js";
import { asDuration, asPercentage, counted, withCommas } from "./format.js";
import { UNUSED } from "./measure.js";

/**
 * As `perflame doctor --json` prints it.
 * @typedef {object} Diagnosis
 * @property {number} samples
 * @property {number} lost
 * @property {number} throttled
 * @property {string | null} command
 * @property {Record<string, number>} stacks
 * @property {{all: number, named: number}} frames
 * @property {DiagnosedModule[]} modules
 * @property {DiagnosedTrace} [trace]
 * @property {{samples: number, cause: string, advice: string, command: string}[]} remedies
 */

/**
 * @typedef {object} DiagnosedModule
 * @property {number} samples
 * @property {string | null} path
 * @property {string} state
 * @property {string | null} debug_file
 * @property {boolean} symbols
 * @property {boolean} debug_info
 * @property {string[]} searched
 */

/**
 * @typedef {Record<"bytes" | "instructions" | "resolution_ns" | "traced_ns" | "gap_ns" | "untraced_ns", number>
 *   & {gaps: Record<string, number>, needed_files: string[]}} DiagnosedTrace
 */

/**
 * What the doctor says of one clock or event.
 * @typedef {object} Judgement
 * @property {number[]} events
 * @property {string} summary
 * @property {boolean} doubtful
 * @property {boolean} byTime its diagnosis counts microseconds in place of samples
 * @property {Diagnosis} diagnosis
 */

/**
 * @typedef {import("./dom.js").Content} Content
 * @typedef {import("./profile.js").Profile} Profile
 */

// As in the doctor's text, what touches fewer of the samples is left out.
const LEAST_SHARE = 1 / 200;

const STACK_ENDS = [
  ["complete", "complete", "reach their thread's entry"],
  ["joined", "joined", "of those, completed from the thread's other samples"],
  ["truncated", "truncated", "are deeper than what was recorded"],
  ["broken", "broken", "could not be followed to the end"],
  ["unverified", "unverified", "may be whole or not: the input does not tell"],
  ["absent", "absent", "were recorded without a call graph"],
  ["missing_caller", "skip a call", "lack the caller of a leaf that had no frame yet"],
];

/**
 * @param {string} title
 * @param {string} id
 * @param {Content[][]} rows
 */
function card(title, id, rows) {
  const table = make("table", "", ...rows.map((cells) => make("tr", "", ...cells.map((cell) => make("td", "", cell)))));
  table.id = id;
  return rows.length ? make("section", "card", make("h2", "", title), table) : null;
}

/**
 * That of the measure, or else that of the events with which the page opens. A comparison has none.
 * @param {Profile} profile
 * @param {import("./measure.js").Measure} measure
 * @returns {Judgement | undefined}
 */
export function findJudgement({ judgements }, { weights }) {
  const used = String([...weights.keys()].filter((event) => weights[event] !== UNUSED));
  return judgements.find(({ events }) => String(events) === used) ?? judgements[0];
}

/**
 * @param {Profile} profile
 * @param {Judgement} judgement
 */
function recordingRows({ host, date, duration, threads, events }, { diagnosis, summary }) {
  const processes = new Set(threads.map(({ pid }) => pid)).size;
  const eventLines = events.map(({ name, frequency, timedCount }) =>
    make(
      "div",
      "",
      name,
      frequency ? ` at ${withCommas(frequency)} Hz` : "",
      timedCount ? `: ${counted(timedCount, "sample")}` : "",
    ),
  );
  /** @type {Content[][]} */
  const rows = [
    ["Command", diagnosis.command && make("code", "", diagnosis.command)],
    ["Host", host],
    ["Started", date ? new Date(date).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "long" }) : ""],
    ["Lasted", duration ? asDuration(duration) : ""],
    [
      "Threads",
      `${withCommas(new Set(threads.map(({ tid }) => tid)).size)} in ${withCommas(processes)} ${processes === 1 ? "process" : "processes"}`,
    ],
    ["Events", make("div", "", ...eventLines)],
    ["Summary", summary],
  ];
  return rows.filter(([, value]) => value);
}

/**
 * @param {Profile} profile
 * @param {Judgement} judgement
 */
function qualityRows({ judgements }, { diagnosis: { samples, stacks, frames, lost, throttled }, byTime }) {
  /** @type {(name: string, count: number, all: number, meaning: string) => string[]} */
  const row = (name, count, all, meaning) => [name, asPercentage(count, all), byTime ? "" : withCommas(count), meaning];
  const throttles = byTime ? judgements.find((other) => !other.byTime)?.diagnosis.throttled : throttled;
  return [
    ...STACK_ENDS.filter(([key], i) => i === 0 || stacks[key]).map(([key, name, meaning]) =>
      row(`Stacks: ${name}`, stacks[key], samples, meaning),
    ),
    row("Frames: named", frames.named, frames.all, "have a function's name"),
    row("Samples: lost", lost, lost + samples, "did not fit in the recorder's buffers"),
    ...(throttles === undefined ? [] : [["Throttled", "", withCommas(throttles), "times the kernel lowered the rate"]]),
  ];
}

/**
 * @param {Profile} profile
 * @param {Diagnosis} diagnosis
 */
function findingRows({ notes }, diagnosis) {
  const all = diagnosis.samples;
  /** @type {Content[][]} */
  const rows = [
    ...notes.filter(({ warning }) => warning).map(({ text }) => [make("b", "warning", "Warning"), text]),
    ...diagnosis.remedies
      .filter(({ samples }) => samples >= all * LEAST_SHARE)
      .map(({ samples, cause, advice, command }) => [
        asPercentage(Math.min(samples, all), all),
        make("div", "", make("b", "", `${cause}.`), make("div", "", `${advice}:`), make("code", "", command)),
      ]),
  ];
  return rows.length ? rows : [["", "No remedy to suggest."]];
}

/** @param {DiagnosedTrace} trace */
function traceRows(trace) {
  const gaps = Object.entries(trace.gaps).filter(([, count]) => count);
  const times = [
    ["Resolution", `${asDuration(trace.resolution_ns)} between timing packets, on average`],
    [
      "Time",
      `${asDuration(trace.traced_ns)} followed, ${asDuration(trace.gap_ns)} in gaps, ${asDuration(trace.untraced_ns)} with tracing off`,
    ],
  ];
  return [
    ["Followed", `${counted(trace.instructions, "instruction")} in ${counted(trace.bytes, "byte")}`],
    ...(trace.traced_ns ? times : []),
    ["Gaps", gaps.map(([cause, count]) => `${withCommas(count)} ${cause.replace("_", " ")}`).join(", ") || "none"],
    ...trace.needed_files.map((path) => ["Needs", path]),
  ];
}

/** @param {Diagnosis} diagnosis */
function moduleRows({ modules, samples }) {
  const major = modules.filter((module) => module.samples >= samples * LEAST_SHARE);
  const rows = major.map((module) => {
    const has = module.debug_info ? "symbols and debug info" : module.symbols ? "symbols" : "exported symbols only";
    const tried = module.state === "found" && module.symbols ? [] : module.searched.map((place) => `tried ${place}`);
    const used = module.debug_file && module.debug_file !== module.path ? [`used ${module.debug_file}`] : [];
    return [
      asPercentage(module.samples, samples),
      make("div", "", module.path, ...[...used, ...tried].map((line) => make("small", "", line))),
      module.state === "found" ? has : make("b", "warning", module.state),
    ];
  });
  const minor = modules.length - major.length;
  return minor ? [...rows, ["", `and ${minor} more, each under 0.5%`]] : rows;
}

/**
 * @param {Profile} profile
 * @param {Judgement} judgement
 */
function judgementCards(profile, judgement) {
  const { diagnosis, byTime } = judgement;
  const judged = [...new Set(judgement.events.map((event) => profile.events[event].name))];
  const subject = judged.length > 3 ? counted(judged.length, "event") : judged.join(" + ");
  const notices = profile.notes.filter(({ warning }) => !warning).map(({ text }) => [text]);
  const left = [
    card(
      `Findings, by the share of ${byTime ? "the time" : "samples"} that each would mend`,
      "findings",
      findingRows(profile, diagnosis),
    ),
    card(
      `How far ${subject} can be trusted`,
      "quality",
      diagnosis.samples ? qualityRows(profile, judgement) : [["It has no samples."]],
    ),
    card("Intel PT", "trace", diagnosis.trace ? traceRows(diagnosis.trace) : []),
    card(
      `Modules, by the share of ${byTime ? "the time" : "stacks"} that they are on`,
      "modules",
      moduleRows(diagnosis),
    ),
  ];
  const right = [
    card("What was recorded", "recording", recordingRows(profile, judgement)),
    card("Notes", "notes", notices),
  ];
  return [make("div", "", ...left), make("div", "", ...right)];
}

/** @param {Profile} profile */
function comparisonCards({ comparison }) {
  const rows = comparison?.sides.map(({ name, summary }, side) => [
    side ? "After" : "Before",
    make("div", "", make("b", "", name), make("div", "", summary)),
  ]);
  const noise = comparison?.hasRepeats
    ? "How the runs vary"
    : "That of sampling. One recording a side cannot show how runs vary, which perflame compare measures.";
  return [make("div", "", card("What is compared", "recording", [...(rows ?? []), ["Noise", noise]]))];
}

/**
 * @param {import("./main.js").Page} page
 * @returns {import("./main.js").View}
 */
export function trustView({ profile }) {
  const showCards = remembering((/** @type {Judgement | undefined} */ judgement) => {
    const cards = judgement ? judgementCards(profile, judgement) : comparisonCards(profile);
    byId("trust").replaceChildren(make("div", "cards", ...cards));
  });
  return {
    show({ selection }) {
      showCards(findJudgement(profile, selection.measure));
      return [];
    },
    lacks: () => "",
    drawings: [],
  };
}
