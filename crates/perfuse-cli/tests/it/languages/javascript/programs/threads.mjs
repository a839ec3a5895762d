// An ES module that works after an `await`, in two threads and two anonymous functions.
import { isMainThread, Worker } from "node:worker_threads";

function spin() {
  let x = 1;
  for (let i = 0; i < 20_000_000; i++) x = (x * 5 + i) % 1009;
  return x;
}

const jobs = [];
jobs.push(() => spin() + 1);
jobs.push(() => spin() + 2);

async function inMain() {
  await new Promise(setImmediate);
  return jobs[0]();
}

async function inWorker() {
  await new Promise(setImmediate);
  return jobs[1]();
}

if (isMainThread) new Worker(new URL(import.meta.url));
await (isMainThread ? inMain : inWorker)();
