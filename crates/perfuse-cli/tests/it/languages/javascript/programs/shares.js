// Three functions that do 60, 30 and 10% of the work. Arguments: the milliseconds of CPU, and `wait` to pause before
// and after. A compiler makes one loop faster than another, so the time that each took goes to `times.json`.
const fs = require("node:fs");

function sixty(x, n) {
  for (let i = 0; i < n; i++) x = (x * 5 + i) & 0xfffff;
  return x;
}

class Part {
  static thirty(x, n) {
    for (let i = 0; i < n; i++) x = (x * 5 + i) & 0xfffff;
    return x;
  }
}

const ten = (x, n) => {
  for (let i = 0; i < n; i++) x = (x * 5 + i) & 0xfffff;
  return x;
};

const times = new Float64Array(3);

function cpuTime() {
  const { user, system } = process.cpuUsage();
  return (user + system) / 1000;
}

function round(x, n) {
  const start = cpuTime();
  x = sixty(x, 6 * n);
  const first = cpuTime();
  x = Part.thirty(x, 3 * n);
  const second = cpuTime();
  x = ten(x, n);
  const third = cpuTime();
  times[0] += first - start;
  times[1] += second - first;
  times[2] += third - second;
  return x;
}

function pause() {
  fs.writeSync(1, "ready\n");
  fs.readSync(0, Buffer.alloc(1));
}

function main(milliseconds) {
  let x = 1;
  for (let i = 0; i < 3000; i++) x = round(x, 3);
  if (process.argv[3] === "wait") pause();
  const start = process.cpuUsage();
  times.fill(0);
  // Rounds grow until each holds many samples, so that chance has little say in the shares.
  let n = 10;
  while (process.cpuUsage(start).user < 1000 * milliseconds) {
    const before = cpuTime();
    x = round(x, n);
    if (cpuTime() - before < 10) n += n >> 3;
  }
  fs.writeFileSync("times.json", JSON.stringify([...times]));
  if (process.argv[3] === "wait") pause();
  return x;
}

main(Number(process.argv[2]));
