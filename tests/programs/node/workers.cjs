// Runs workers in turn. Their functions differ only in their names, so their code has the same addresses and sizes.
const { once } = require("node:events");
const { Worker } = require("node:worker_threads");

const source = (name) => `
  function ${name}(count) {
    let sum = 0;
    for (let i = 0; i < count; i++) sum = (sum * 31 + i) ^ (sum >> 3);
    return sum;
  }
  for (let i = 0; i < 10000; i++) ${name}(2000);`;

async function main() {
  for (let number = 10; number < 20; number++)
    await once(new Worker(source(`inWorker${number}`), { eval: true }), "exit");
}

main();
