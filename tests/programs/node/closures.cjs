// Fresh closures that die at once, among much garbage, so that the collector reuses their memory for one another.
const { run, now } = require("./harness.cjs");

const kept = [];

function litter(count) {
  for (let i = 0; i < count; i++) kept[i & 1023] = [i, { i }];
}

function makeRed(count) {
  return function red() {
    litter(count);
  };
}

function makeBlue(count) {
  return function blue() {
    litter(count);
  };
}

function callsRed(count) {
  makeRed(count)();
}

function callsBlue(count) {
  makeBlue(count)();
}

function work(milliseconds) {
  for (const end = now() + milliseconds; now() < end; ) {
    for (let i = 0; i < 500; i++) (Math.random() < 0.5 ? callsRed : callsBlue)(Math.random() * 40);
  }
}

run(work);
