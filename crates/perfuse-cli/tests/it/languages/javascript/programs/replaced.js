// Functions of one shape and two names, each freed before the next is compiled in its place. Needs --expose-gc.
let serial = 0;
const compile = name => (0, eval)(`(function ${name}(n) {
  let x = ${1000 + serial++};
  for (let i = 0; i < n; i++) x = (x * 5 + i) % 1009;
  return x;
})`);

// Most end before they can be read.
function repeat(run, milliseconds) {
  const start = process.cpuUsage();
  while (process.cpuUsage(start).user < 1000 * milliseconds) run(50000);
}

function runLeft(milliseconds) { repeat(compile("left"), milliseconds); }
function runRite(milliseconds) { repeat(compile("rite"), milliseconds); }

for (let i = 0; i < 64; i++) {
  (i * i % 7 < 2 ? runLeft : runRite)(i === 50 || i === 51 ? 150 : 3);
  globalThis.gc();
}
