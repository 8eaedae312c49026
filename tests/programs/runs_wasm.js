// Spends 0.6 s of CPU time in JavaScript and 0.6 s in the WebAssembly module argv[2].
import { readFileSync } from "node:fs";

const { exports } = new WebAssembly.Instance(new WebAssembly.Module(readFileSync(process.argv[2])));

function fibonacci(n) {
  return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
}

function cpuMilliseconds() {
  const { user, system } = process.cpuUsage();
  return (user + system) / 1000;
}

function repeat(work) {
  for (const end = cpuMilliseconds() + 600; cpuMilliseconds() < end; ) work();
}

repeat(() => fibonacci(20));
repeat(() => exports.wasm_entry(1e6));
