// Functions that are compiled, run and collected in turn, so that each gets the addresses of an earlier one. The
// even ones are called only by `even`, and the odd ones by `odd`.
const { run, now } = require("./harness.cjs");

function even(action) {
  return action();
}

function odd(action) {
  return action();
}

let serial = 100000;

function once() {
  const caller = Math.random() < 0.5 ? even : odd;
  const body = `let v = ${serial++}; for (let i = 0; i < 3e5; i++) v = Math.imul(v, 31) + i; return v;`;
  caller(new Function(`return function by_${caller.name.slice(0, 3)}() { ${body} }`)());
}

function work(milliseconds) {
  for (const end = now() + milliseconds; now() < end; globalThis.gc()) once();
}

run(work);
