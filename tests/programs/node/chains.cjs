// Two call chains that end in the same function. Prints the CPU time of each.
const { run, now } = require("./harness.cjs");

function mix(value) {
  return (Math.imul(value, value) ^ (value >>> 7) ^ Math.imul(value >>> 3, value | 5)) + 1; // mixes
}

function spin(count) {
  let value = 1;
  for (let i = 0; i < count; i++) {
    value = mix(value); // calls mix
  }
  return value;
}

class Shape {
  constructor(count) {
    this.value = spin(count); // calls spin
  }
}

const tools = {};
tools.inferred = function (count) {
  return new Shape(count).value;
};

function heavy(count) {
  return tools.inferred(3 * count);
}

function 軽い(count) {
  return [count].map((each) => spin(each))[0]; // has no name
}

let sink = 0;

function work(milliseconds) {
  const times = [0, 0];
  for (let last = now(); times[0] + times[1] < milliseconds; ) {
    for (let i = 0; i < 2; i++) {
      sink ^= (i ? 軽い : heavy)(Number(process.argv[2]) * (1 + Math.random()));
      const time = now();
      times[i] += time - last;
      last = time;
    }
  }
  return [...times, sink];
}

run(work);
