// Spends a second of CPU time in closures that have no names. One call in ten comes by way of another stack.
const spin = (rounds) => {
  let sum = 0;
  for (let i = 0; i < rounds; i++) sum += Math.sqrt(i);
  return sum;
};

const steps = [
  (rounds) => spin(rounds), //
  (rounds) => spin(2 * rounds),
  (rounds) => spin(3 * rounds),
];

function usual() {
  for (let turn = 0; turn < 3; turn++) for (const step of steps) step(10000);
}

function odd() {
  spin(20000);
}

while (process.cpuUsage().user < 1e6) {
  usual();
  odd();
}
