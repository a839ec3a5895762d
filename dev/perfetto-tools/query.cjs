// perfetto-query TRACE SQL...
//
// Loads a trace into trace_processor and prints a line of JSON for each query: its rows, as arrays. The engine was built
// to be a web worker of Perfetto's UI, so it gets the few globals of one, and TraceProcessorRpc messages on a port.
'use strict';
const { readFileSync } = require('node:fs');
const { join } = require('node:path');
const { runInNewContext } = require('node:vm');

const APPEND = 1, FINALIZE = 2, QUERY = 3;

/** @typedef {{bytes: Buffer, at: number}} Cursor */
/** @typedef {Record<number, number | Buffer>} Fields Field numbers, with their numbers or bytes. */
/** @typedef {{postMessage: (bytes: Uint8Array) => void, onmessage?: (event: {data: Buffer}) => void}} Port */

/** @param {number} value */
function varint(value) {
  const bytes = [];
  for (; value > 127; value >>>= 7) bytes.push((value & 127) | 128);
  return Buffer.from([...bytes, value]);
}

/** @param {Fields} fields */
function encode(fields) {
  return Buffer.concat(Object.entries(fields).flatMap(([id, value]) => {
    const tag = Number(id) << 3;
    return typeof value === 'number' ? [varint(tag), varint(value)] : [varint(tag | 2), varint(value.length), value];
  }));
}

/** @param {Cursor} cursor */
function takeVarint(cursor) {
  let value = 0n, byte, shift = 0n;
  do {
    byte = cursor.bytes[cursor.at++];
    value |= BigInt(byte & 127) << shift;
    shift += 7n;
  } while (byte > 127);
  return BigInt.asIntN(64, value);
}

/**
 * The bytes, strings or messages in one field of all of some messages.
 * @param {Buffer[]} messages
 * @param {number} id
 */
function pick(messages, id) {
  const values = [];
  for (const bytes of messages) {
    for (const cursor = { bytes, at: 0 }; cursor.at < bytes.length;) {
      const tag = Number(takeVarint(cursor));
      const size = tag & 1 ? (tag & 4 ? 4 : 8) : Number(takeVarint(cursor));
      const isVarint = (tag & 7) === 0;
      if (isVarint) continue;
      if (tag >> 3 === id) values.push(bytes.subarray(cursor.at, cursor.at + size));
      cursor.at += size;
    }
  }
  return values;
}

/** @param {Buffer[]} errors */
function refuse(errors) {
  const text = errors.join('');
  if (text) throw new Error(text);
}

/** @param {Buffer} batch */
function* cells(batch) {
  const packed = (/** @type {number} */ id) => ({ bytes: Buffer.concat(pick([batch], id)), at: 0 });
  const integers = packed(2), floats = packed(3), blobs = pick([batch], 4);
  const strings = String(packed(5).bytes).split('\0').reverse();
  /** @type {Record<number, () => string>} */
  const next = {
    1: () => 'null',
    2: () => String(takeVarint(integers)),
    3: () => JSON.stringify(floats.bytes.readDoubleLE((floats.at += 8) - 8)),
    4: () => JSON.stringify(strings.pop()),
    5: () => JSON.stringify(blobs.shift()?.toString('hex')),
  };
  for (const type of packed(1).bytes) yield next[type]();
}

function startEngine() {
  const file = (/** @type {string} */ name) => readFileSync(join(__dirname, 'engine', name));
  // The bundle compiles a tiny module to learn whether it may load the 64-bit engine, which is not there.
  /** @param {Uint8Array<ArrayBuffer>} code */
  function Module(code) {
    if (code.byteLength < 32 && code[8] === 5) throw new Error('64-bit memory is off');
    return new WebAssembly.Module(code);
  }
  const quiet = () => {};
  const scope = {
    /** @type {(event: {data: Port}) => void} The engine puts its own here. */
    onmessage: quiet,
    crypto, performance, setTimeout, clearTimeout, RangeError, TextDecoder, TypeError, Uint8Array, URL,
    console: { log: quiet, warn: quiet, error: quiet },
    location: { href: 'file:///' },
    WebAssembly: Object.setPrototypeOf({ Module }, WebAssembly),
    WorkerGlobalScope: Object,
    XMLHttpRequest: function () {
      return { open: quiet, send: quiet, response: file('trace_processor.wasm') };
    },
  };
  runInNewContext(String(file('engine_bundle.js')), Object.assign(scope, { self: scope }));
  return scope;
}

/** @param {string[]} args */
async function main([trace, ...queries]) {
  if (queries.length === 0) throw new Error('usage: perfetto-query TRACE SQL...');
  const engine = startEngine();
  await new Promise((resolve) => setImmediate(resolve));
  /** @type {Buffer[]} */
  const received = [];
  /** @type {Port} */
  const port = { postMessage: (bytes) => received.push(Buffer.from(bytes)) };
  engine.onmessage({ data: port });
  let sequence = 0;
  const call = (/** @type {number} */ method, /** @type {Fields} */ fields = {}) => {
    if (!port.onmessage) throw new Error('the engine did not start');
    port.onmessage({ data: encode({ 1: encode({ 1: sequence++, 2: method, ...fields }) }) });
    const replies = pick([Buffer.concat(received.splice(0))], 1);
    refuse(pick(replies, 5));
    return replies;
  };

  const bytes = readFileSync(trace), piece = 4 << 20;
  for (let at = 0; at < bytes.length; at += piece) {
    refuse(pick(pick(call(APPEND, { 101: bytes.subarray(at, at + piece) }), 201), 2));
  }
  refuse(pick(pick(call(FINALIZE), 212), 1));
  for (const sql of queries) {
    const results = pick(call(QUERY, { 103: encode({ 1: Buffer.from(sql) }) }), 203);
    refuse(pick(results, 2));
    const width = pick(results.slice(0, 1), 1).length;
    const values = pick(results, 3).flatMap((batch) => [...cells(batch)]);
    const rows = Array.from({ length: values.length / width }, (_, row) => `[${values.slice(row * width, (row + 1) * width)}]`);
    console.log(`[${rows}]`);
  }
}

main(process.argv.slice(2)).catch((error) => {
  console.error(`perfetto-query: ${error.message}`);
  process.exitCode = 1;
});
