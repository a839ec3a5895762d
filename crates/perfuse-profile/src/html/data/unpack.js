// Reads the numbers that packed.rs writes.

/** @param {string} base64 */
function decodeBase64(base64) {
  const { fromBase64 } = /** @type {{fromBase64?: (text: string) => Uint8Array}} */ (/** @type {unknown} */ (Uint8Array));
  if (fromBase64) return fromBase64(base64);
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
  return bytes;
}

export class Unpacker {
  /** @param {string} base64 */
  constructor(base64) {
    this.bytes = decodeBase64(base64);
    this.at = 0;
  }

  number() {
    let byte = this.bytes[this.at++];
    let value = byte & 127;
    for (let scale = 128; byte > 127; scale *= 128) {
      byte = this.bytes[this.at++];
      value += (byte & 127) * scale;
    }
    return value;
  }

  /**
   * A count and that many rows, as one array for each column. An absent id is -1.
   * @template {string} Id
   * @template {string} [Amount=never]
   * @param {Id[]} ids
   * @param {Amount[]} amounts
   * @returns {{length: number} & Record<Id, Int32Array> & Record<Amount, Float64Array>}
   */
  table(ids, amounts = []) {
    const length = this.number();
    const idColumns = ids.map(() => new Int32Array(length));
    const amountColumns = amounts.map(() => new Float64Array(length));
    for (let row = 0; row < length; row++) {
      for (let column = 0; column < ids.length; column++) idColumns[column][row] = this.number() - 1;
      for (let column = 0; column < amounts.length; column++) amountColumns[column][row] = this.number();
    }
    return Object.fromEntries([
      ['length', length],
      ...ids.map((name, column) => [name, idColumns[column]]),
      ...amounts.map((name, column) => [name, amountColumns[column]]),
    ]);
  }

  /** A tree whose root is node 0. Those below node `n` are the nodes after it, up to `end[n]`. */
  tree() {
    const { length, parent, value } = this.table(['parent', 'value']);
    const end = new Int32Array(length);
    for (let node = length - 1; node >= 0; node--) {
      parent[node] = node - parent[node];
      end[node] ||= node + 1;
      if (node) end[parent[node]] ||= end[node];
    }
    return { length, parent, value, end };
  }

  /** What time.rs packs, with times in nanoseconds. */
  moments() {
    const length = this.number();
    const time = new Float64Array(length);
    const entry = new Int32Array(length);
    const samples = new Int32Array(length);
    const period = new Float64Array(length);
    for (let row = 0, now = 0, lastSamples = 0, lastPeriod = 0; row < length; row++) {
      now += 1000 * this.number();
      const marked = this.number();
      if (marked & 1) {
        lastSamples = this.number();
        lastPeriod = this.number();
      }
      time[row] = now;
      entry[row] = marked >>> 1;
      samples[row] = lastSamples;
      period[row] = lastPeriod;
    }
    return { length, time, entry, samples, period };
  }
}
