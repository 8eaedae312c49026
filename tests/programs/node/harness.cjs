// What the programs beside this one share. Each works inside a timer, so a native frame tells which samples to judge.
const { readSync, writeSync } = require("node:fs");

// Warms up, says "ready", waits for a line or the end of the input, and prints what `work` returns for 0.5 s.
exports.run = (work) => {
  // This closure is made before the warm-up. A young one's memory would be reused before a slow recorder has read it.
  function timed() {
    writeSync(1, JSON.stringify(work(Number(process.env.MILLISECONDS ?? 500)) ?? null) + "\n");
    if (process.env.STOPPED_AT_END) {
      process.kill(Number(process.env.STOPPED_AT_END), "SIGSTOP");
      work(10);
    }
  }
  for (let i = 0; i < 10; i++) work(10);
  writeSync(1, "ready\n");
  readSync(0, Buffer.alloc(16));
  setTimeout(timed);
};

// The CPU time of the process, in milliseconds.
exports.now = function now() {
  const { user, system } = process.cpuUsage();
  return (user + system) / 1000;
};
