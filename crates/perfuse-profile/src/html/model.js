// The profile, and the sums over whatever part of it is selected. Nothing here touches the page.

const HEADING = 2;

/** @typedef {{name: string, time?: boolean, factors: [perSample: number, perPeriod: number][]}} Measure One pair for each event. */
/** @typedef {[from: number, to: number]} Buckets */
/** @typedef {(node: number, weight: number) => void} AddNode */
/**
 * What mod.rs writes as JSON.
 * @typedef {object} Names
 * @property {string} title
 * @property {number} samples
 * @property {number} lost
 * @property {[complete: number, joined: number, truncated: number]} stacks
 * @property {string[]} notes
 * @property {Measure[]} measures
 * @property {[name: string, pid: number | null, tid: number | null][]} threads
 * @property {{buckets: number, width: number, span: number}?} timeline
 * @property {string[]} strings
 * @property {Record<number, string>} sources
 */

/** Reads the numbers that packed.rs writes. */
class Unpacker {
  /** @param {string} base64 */
  constructor(base64) {
    this.bytes = atob(base64);
    this.at = 0;
  }

  /** Zero after the end. */
  number() {
    let value = 0;
    for (let scale = 1; ; scale *= 128) {
      const byte = this.bytes.charCodeAt(this.at++);
      value += (byte & 127) * scale;
      if (!(byte & 128)) return value;
    }
  }

  /**
   * A count and that many rows, as one array for each column. An absent id is -1.
   * @template {string} Id
   * @template {string} [Amount=never]
   * @param {Id[]} ids
   * @param {Amount[]} numbers
   * @returns {{length: number} & Record<Id, Int32Array> & Record<Amount, Float64Array>}
   */
  table(ids, numbers = []) {
    const length = this.number();
    const idColumns = ids.map(() => new Int32Array(length));
    const numberColumns = numbers.map(() => new Float64Array(length));
    for (let row = 0; row < length; row++) {
      for (let column = 0; column < ids.length; column++) idColumns[column][row] = this.number() - 1;
      for (let column = 0; column < numbers.length; column++) numberColumns[column][row] = this.number();
    }
    return Object.fromEntries([
      ['length', length],
      ...ids.map((name, column) => [name, idColumns[column]]),
      ...numbers.map((name, column) => [name, numberColumns[column]]),
    ]);
  }

  /**
   * The cells of bucket `b` are those from `starts[b]` up to `starts[b + 1]`.
   * @param {number} buckets
   */
  cells(buckets) {
    const starts = new Int32Array(buckets + 1);
    for (let bucket = 0; bucket < buckets; bucket++) starts[bucket + 1] = starts[bucket] + this.number();
    const length = starts[buckets];
    const entry = new Int32Array(length), samples = new Float64Array(length), period = new Float64Array(length);
    for (let bucket = 0, usual = 0; bucket < buckets; bucket++) {
      for (let cell = starts[bucket], before = 0; cell < starts[bucket + 1]; cell++) {
        entry[cell] = before += this.number();
        samples[cell] = this.number();
        const stated = this.number();
        period[cell] = stated ? stated - 1 : samples[cell] * usual;
        usual = Math.floor(period[cell] / samples[cell]);
      }
    }
    return { starts, entry, samples, period };
  }
}

class Profile {
  /**
   * @param {Names} names
   * @param {string} base64
   */
  constructor(names, base64) {
    this.title = names.title;
    this.samples = names.samples;
    this.lost = names.lost;
    this.stacks = names.stacks;
    this.notes = names.notes;
    this.measures = names.measures;
    this.threads = names.threads;
    this.timeline = names.timeline;
    this.strings = names.strings;
    this.sources = names.sources;
    this.buckets = names.timeline?.buckets ?? 0;
    this.bucketWidth = names.timeline?.width ?? 0;
    const numbers = new Unpacker(base64);
    this.functions = numbers.table(['name', 'module', 'kind']);
    const nodes = numbers.table(['parent', 'fn']), { length } = nodes;
    this.nodes = { ...nodes, child: new Int32Array(length), sibling: new Int32Array(length), outermost: new Uint8Array(length) };
    this.lines = numbers.table(['file', 'number', 'fn']);
    this.sites = numbers.table(['outer', 'line']);
    this.entries = numbers.table(['thread', 'event', 'node', 'site'], ['samples', 'period']);
    // Without a timeline the numbers end here, and these two are empty.
    this.cells = numbers.cells(this.buckets);
    this.waits = numbers.table([], ['entry', 'start', 'duration']);
    this.linkNodes();
  }

  /** @param {number} fn */
  name(fn) {
    return this.strings[this.functions.name[fn]];
  }

  /** @param {number} fn */
  module(fn) {
    return this.strings[this.functions.module[fn]] ?? '';
  }

  /** Lists each node's children, and marks the nodes that are not below another of the same function. */
  linkNodes() {
    const { length, parent, fn, child, sibling, outermost } = this.nodes;
    parent[0] = -1;
    for (let node = 1; node < length; node++) {
      parent[node] = node - parent[node];
      sibling[node] = child[parent[node]];
      child[parent[node]] = node;
    }
    const open = new Int32Array(this.functions.length);
    for (let node = 0; ; ) {
      outermost[node] = Number(open[fn[node]]++ === 0);
      if (child[node]) {
        node = child[node];
        continue;
      }
      for (; node > 0 && !sibling[node]; node = parent[node]) open[fn[node]]--;
      if (node === 0) return;
      open[fn[node]]--;
      node = sibling[node];
    }
  }

  /**
   * Gives a function of an entry, samples and a period: what they weigh under a measure.
   * @param {Measure} measure
   * @returns {(entry: number, samples: number, period: number) => number}
   */
  weigher(measure) {
    const perSample = measure.factors.map((pair) => pair[0]), perPeriod = measure.factors.map((pair) => pair[1]);
    const { event } = this.entries;
    return (entry, samples, period) => samples * perSample[event[entry]] + period * perPeriod[event[entry]];
  }

  /**
   * The weight of each entry in the buckets `range[0]` up to `range[1]`, or in all.
   * @param {Measure} measure
   * @param {Buckets?} range
   */
  entryWeights(measure, range = null) {
    const { entries, cells, waits } = this, weigh = this.weigher(measure);
    if (!range) return entries.period.map((period, entry) => weigh(entry, entries.samples[entry], period));
    const weights = new Float64Array(entries.length);
    for (let cell = cells.starts[range[0]]; cell < cells.starts[range[1]]; cell++) {
      weights[cells.entry[cell]] += weigh(cells.entry[cell], cells.samples[cell], cells.period[cell]);
    }
    const [from, to] = range.map((bucket) => bucket * this.bucketWidth);
    for (let wait = 0; wait < waits.length; wait++) {
      const overlap = Math.min(to, waits.start[wait] + waits.duration[wait]) - Math.max(from, waits.start[wait]);
      if (overlap > 0) weights[waits.entry[wait]] += weigh(waits.entry[wait], 0, overlap);
    }
    return weights;
  }

  /**
   * The weight in each bucket of each of `count` lanes.
   * @param {Measure} measure
   * @param {Int32Array} laneOfThread
   * @param {number} count
   */
  lanes(measure, laneOfThread, count) {
    const { cells, waits, entries: { thread }, buckets, bucketWidth: width } = this, weigh = this.weigher(measure);
    const lanes = Array.from({ length: count }, () => new Float64Array(buckets));
    for (let bucket = 0; bucket < buckets; bucket++) {
      for (let cell = cells.starts[bucket]; cell < cells.starts[bucket + 1]; cell++) {
        const entry = cells.entry[cell];
        lanes[laneOfThread[thread[entry]]][bucket] += weigh(entry, cells.samples[cell], cells.period[cell]);
      }
    }
    for (let wait = 0; wait < waits.length; wait++) {
      const entry = waits.entry[wait], start = waits.start[wait], end = start + waits.duration[wait];
      for (let bucket = Math.floor(start / width); bucket * width < end; bucket++) {
        const overlap = Math.min(end, (bucket + 1) * width) - Math.max(start, bucket * width);
        lanes[laneOfThread[thread[entry]]][bucket] += weigh(entry, 0, overlap);
      }
    }
    return lanes;
  }
}

/** The self and total weight of every node, function and line, over a time range and a set of threads. */
class Sums {
  /**
   * @param {Profile} profile
   * @param {Measure} measure
   * @param {Buckets?} range
   * @param {Set<number>} threads
   */
  constructor(profile, measure, range, threads) {
    const { entries, nodes, functions, sites, lines } = profile;
    const table = (/** @type {{length: number}} */ { length }) => ({ self: new Float64Array(length), total: new Float64Array(length) });
    this.profile = profile;
    this.nodes = table(nodes);
    this.functions = table(functions);
    this.lines = table(lines);
    const weights = profile.entryWeights(measure, range), atSite = new Float64Array(sites.length);
    for (let entry = 0; entry < entries.length; entry++) {
      if (threads.size && !threads.has(entries.thread[entry])) continue;
      this.nodes.self[entries.node[entry]] += weights[entry];
      if (entries.site[entry] >= 0) atSite[entries.site[entry]] += weights[entry];
    }
    const { self, total } = this.nodes;
    for (let node = nodes.length - 1; node >= 0; node--) {
      total[node] += self[node];
      if (node) total[nodes.parent[node]] += total[node];
      this.functions.self[nodes.fn[node]] += self[node];
      if (nodes.outermost[node]) this.functions.total[nodes.fn[node]] += total[node];
    }
    this.whole = total[0];
    // Recursion that was inlined passes the same line more than once.
    const countedFor = new Int32Array(lines.length).fill(-1);
    atSite.forEach((weight, leaf) => {
      this.lines.self[sites.line[leaf]] += weight;
      for (let site = leaf; weight && site >= 0; site = sites.outer[site]) {
        const line = sites.line[site];
        if (countedFor[line] !== leaf) this.lines.total[line] += weight;
        countedFor[line] = leaf;
      }
    });
  }

  /**
   * The weight of the stacks that have at least one of the marked functions.
   * @param {Int32Array} marked
   */
  through(marked) {
    const { length, parent, fn } = this.profile.nodes, inside = new Uint8Array(length);
    let weight = 0;
    for (let node = 1; node < length; node++) {
      inside[node] = inside[parent[node]] | marked[fn[node]];
      if (inside[node]) weight += this.nodes.self[node];
    }
    return weight;
  }

  /**
   * The first frame of a graph: that of the whole profile, or with `fn` above 0 that of all calls of one function.
   * @param {number} fn
   * @param {boolean} inverted
   */
  root(fn, inverted) {
    const { nodes } = this.profile, root = new Frame(this, inverted, null, fn);
    if (inverted && fn === 0) {
      root.total = this.whole;
      root.grow = (add) => this.nodes.self.forEach((weight, node) => node && add(node, weight));
    } else {
      this.nodes.total.forEach((weight, node) => nodes.fn[node] === fn && nodes.outermost[node] && root.add(node, weight));
    }
    return root;
  }
}

/** A box of the flame graph: nodes of one function, merged. Its children are worked out when they are first shown. */
class Frame {
  /**
   * @param {Sums} sums
   * @param {boolean} inverted
   * @param {Frame?} parent
   * @param {number} fn
   */
  constructor(sums, inverted, parent, fn) {
    this.sums = sums;
    this.inverted = inverted;
    this.parent = parent;
    this.fn = fn;
    /** @type {number} */
    this.depth = parent ? parent.depth + 1 : 0;
    this.total = 0;
    /** @type {number[]} */
    this.nodes = [];
    /** @type {number[]} */
    this.weights = [];
    /** @type {Frame[]?} */
    this.grown = null;
  }

  /** @type {AddNode} */
  add(node, weight) {
    this.nodes.push(node);
    this.weights.push(weight);
    this.total += weight;
  }

  /** @param {AddNode} add */
  grow(add) {
    const { parent, child, sibling } = this.sums.profile.nodes, { total } = this.sums.nodes;
    this.nodes.forEach((node, index) => {
      if (!this.inverted) for (let next = child[node]; next; next = sibling[next]) add(next, total[next]);
      else if (parent[node] > 0) add(parent[node], this.weights[index]);
    });
  }

  /** The widest first. */
  get children() {
    if (!this.grown) {
      const { fn } = this.sums.profile.nodes;
      /** @type {Map<number, Frame>} */
      const frames = new Map();
      this.grow((node, weight) => {
        if (!weight) return;
        let frame = frames.get(fn[node]);
        if (!frame) frames.set(fn[node], (frame = new Frame(this.sums, this.inverted, this, fn[node])));
        frame.add(node, weight);
      });
      this.grown = [...frames.values()].sort((a, b) => b.total - a.total || a.fn - b.fn);
    }
    return this.grown;
  }

  /** The functions from below the root down to this frame. */
  get path() {
    const path = [];
    for (let frame = /** @type {Frame} */ (this); frame.parent; frame = frame.parent) path.push(frame.fn);
    return path.reverse();
  }

  /**
   * The frame that is as far along a path as this graph goes.
   * @param {number[]} path
   */
  follow(path) {
    /** @type {Frame} */
    let frame = this;
    for (const fn of path) {
      const next = frame.children.find((child) => child.fn === fn);
      if (!next) break;
      frame = next;
    }
    return frame;
  }
}
