// Keeps a process until its parent, the recorder, has nothing left to do: its samples cannot be read once it has gone.
const fs = require("node:fs");

process.on("exit", () => {
  const tasks = `/proc/${process.ppid}/task`;
  const isAsleep = tid => /\) S /.test(fs.readFileSync(`${tasks}/${tid}/stat`, "latin1"));
  for (let tries = 0, idle = 0; tries < 400 && idle < 3; tries++) {
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 25);
    if (fs.readdirSync(tasks).every(isAsleep)) idle++;
  }
});
