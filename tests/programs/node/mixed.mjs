// JavaScript under and over other code: a builtin, an addon (argv[2]), WebAssembly (argv[3]), a regular expression,
// and a worker thread. Each gets 0.15 s.
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { isMainThread, Worker } from "node:worker_threads";

function repeat(action) {
  const start = process.cpuUsage();
  for (let used = start; used === start || used.user + used.system < 150000; used = process.cpuUsage(start)) action();
}

function spin() {
  let value = 1;
  for (let i = 0; i < 100000; i++) value = Math.imul(value, 31) + i;
  return value;
}

function compare(a, b) {
  return a - b + 0 * spin();
}

function sorts() {
  return [3, 1, 2].sort(compare);
}

function calledBack() {
  return spin();
}

function inWorker() {
  return spin();
}

if (isMainThread) {
  const addon = createRequire(import.meta.url)(process.argv[2]);
  const { exports } = new WebAssembly.Instance(new WebAssembly.Module(readFileSync(process.argv[3])));
  const text = "ab".repeat(300);
  repeat(sorts);
  repeat(function callsAddon() {
    addon(calledBack);
  });
  repeat(function callsWasm() {
    exports.wasm_entry(1e6);
  });
  repeat(function matches() {
    return /(a|b)*\d/.test(text);
  });
  new Worker(new URL(import.meta.url));
} else {
  repeat(inWorker);
}
