// The large arrays of sums, and the passes over them.

/** @type {Map<string, ArrayBuffer>} */
const buffers = new Map();

/**
 * Zeros in the memory of the last array for the same purpose, which must no longer be in use. The page keeps one set of
 * sums at a time, and fresh memory for each would take longer than the summing.
 * @template Numbers
 * @param {{new (buffer: ArrayBuffer): Numbers, BYTES_PER_ELEMENT: number}} Type
 * @param {string} purpose
 * @param {number} length
 */
export function recycled(Type, purpose, length) {
  const bytes = length * Type.BYTES_PER_ELEMENT;
  let buffer = buffers.get(purpose);
  if (buffer?.byteLength === bytes) new Uint8Array(buffer).fill(0);
  else buffers.set(purpose, (buffer = new ArrayBuffer(bytes)));
  return new Type(buffer);
}

/**
 * Sums the weights of entries by a number that each has. Those with -1 count nowhere.
 * @param {Float64Array} weights
 * @param {Int32Array} keys
 * @param {number} length
 * @param {string} [purpose] Has the result [recycled]{@link recycled}.
 */
export function sumBy(weights, keys, length, purpose) {
  const sums = purpose ? recycled(Float64Array, purpose, length) : new Float64Array(length);
  for (let entry = 0; entry < weights.length; entry++) if (keys[entry] >= 0) sums[keys[entry]] += weights[entry];
  return sums;
}

/**
 * Adds the weight of each node to all those above it.
 * @param {Float64Array} weights
 * @param {Int32Array} parent
 */
export function addUp(weights, parent) {
  for (let node = weights.length - 1; node > 0; node--) weights[parent[node]] += weights[node];
  return weights;
}

/**
 * What a table has for each of the keys.
 * @template {Int32Array | Uint8Array} Numbers
 * @param {Int32Array} keys
 * @param {Int32Array | Uint8Array} table
 * @param {Numbers} values Filled and returned.
 */
export function lookUp(keys, table, values) {
  for (let index = 0; index < keys.length; index++) values[index] = table[keys[index]];
  return values;
}
