// Many short calls of every kind. Each function has one caller, so that a wrong or a missing frame shows.
const vm = require("node:vm");

function a(x) { return x + 1; }
function b(x) { return x * 3 & 0xffff; }
const shapes = [{ first: x => a(x) }, { second: x => b(x) }].map(shape => Object.values(shape)[0]);
function polymorphic(x) {
  for (let i = 0; i < 600; i++) x = shapes[i & 1](x);
  return x;
}

const numbers = Array.from({ length: 100 }, (_, i) => i * 37 % 101);
function compare(x, y) { return x - y; }
function sorted() { return numbers.slice().sort(compare)[0]; }

function spread(...all) { return all.length; }
function varargs() { for (let i = 0; i < 40; i++) spread.apply(null, numbers); }

function toJSON() { return numbers.indexOf(-1); }
const tree = numbers.slice(80).map(() => ({ toJSON }));
function serialize() { return JSON.stringify(tree); }

const text = "ab".repeat(40);
function search() { return /(?:a|b)*?b+c/.test(text); }

function fail(x) { throw x; }
function thrown() { for (let i = 0; i < 4; i++) try { fail(i); } catch { /* It is the throw that counts. */ } }

function* counter() { for (let i = 0; i < 200; i++) yield i; }
function generated() { let sum = 0; for (const i of counter()) sum += i; return sum; }

function closures() {
  const made = numbers.map(n => function young() { return [n, n].join(); });
  for (const call of made) call();
}

const evaluated = vm.runInThisContext("eval('(function fromEval() { let x = 0; while (x < 3000) x += 1 + (x & 1); return x; })')");
function evaluate() { return evaluated(); }

// (func (export "run") (param i32) (loop (br_if 0 (local.tee 0 (i32.sub (local.get 0) (i32.const 1))))) (call $back))
const wasm = Buffer.from("0061736d01000000" + "01080260000060017f00" + "020701016d01660000" + "03020101" +
  "0707010372756e0001" + "0a12011000" + "0340200041016b22000d000b" + "10000b", "hex");
function fromWasm() { return numbers.join().length; }
const { run } = new WebAssembly.Instance(new WebAssembly.Module(wasm), { m: { f: fromWasm } }).exports;
function toWasm() { run(10000); }

function round() {
  polymorphic(1);
  sorted();
  varargs();
  serialize();
  search();
  thrown();
  generated();
  closures();
  evaluate();
  toWasm();
}

function main() {
  const start = process.cpuUsage();
  while (process.cpuUsage(start).user < 1000 * Number(process.argv[2])) for (let i = 0; i < 10; i++) round();
}

main();
