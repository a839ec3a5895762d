// Three functions that take 60, 30 and 10% of the time. Arguments: the milliseconds of CPU, and `wait` to pause before
// and after.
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

function round(x, n) {
  return ten(Part.thirty(sixty(x, 6 * n), 3 * n), n);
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
  while (process.cpuUsage(start).user < 1000 * milliseconds) {
    for (let i = 0; i < 20; i++) x = round(x, 1000 + (x & 1023));
  }
  if (process.argv[3] === "wait") pause();
  return x;
}

main(Number(process.argv[2]));
