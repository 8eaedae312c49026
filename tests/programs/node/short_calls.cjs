// Calls so short that many samples fall in prologues, epilogues and builtins without frames, and exceptions.
const { run, now } = require("./harness.cjs");

const shapes = [{ a: 1 }, { b: 1, a: 2 }, { c: 1, a: 3 }, { d: 1, a: 4 }, { e: 1, a: 5 }];
const keys = [1, "other"]; // TurboFan looks up an integer without a call.
const table = new Map([[1, 2]]);

function leftLeaf(i) {
  return shapes[i % 5].a;
}

function rightLeaf(i) {
  return table.get(keys[i & 1]) ?? 0;
}

function* generated(i) {
  yield i;
}

function Made(i) {
  this.i = i;
}

function left(i) {
  return leftLeaf(i, "more", "arguments") + new Made(i).i;
}

function right(i) {
  return rightLeaf.apply(null, [i]) + generated(i).next().value;
}

function thrower(i) {
  throw i;
}

function catcher(i) {
  try {
    return thrower(i);
  } catch (thrown) {
    return thrown;
  }
}

function work(milliseconds) {
  let sum = 0;
  for (const end = now() + milliseconds; now() < end; ) {
    for (let i = 0; i < 10000; i++) sum ^= left(i) ^ right(i);
    for (let i = 0; i < 100; i++) sum ^= catcher(i);
  }
  return sum;
}

run(work);
