// The profile as mod.rs wrote it. Functions, nodes, threads and the like are numbers: rows of its tables.

import { lookUp, recycled } from './arrays.js';
import { Unpacker } from './unpack.js';

/** The kinds of code, under the numbers of `CodeKind`, and then that of a frame which is no function. */
export const KINDS = ['own', 'library', 'runtime', 'kernel', 'heading'];
export const OWN = 0;
export const KERNEL = 3;
export const HEADING = 4;

/** @typedef {[perSample: number, perPeriod: number]} Factors */
/** @typedef {{name: string, time?: boolean, bytes?: boolean, factors: Factors[]}} Measure It has factors for each event. */
/** @typedef {{tid: number, name: string, function: string}} Waker */
/** @typedef {{time: number, bytes: number}} HeapSize */
/** @typedef {{name: string, pid: number | null, tid: number | null}} Thread */
/** @typedef {{from: number, to: number}} Range Nanoseconds since the recording began. */
/** @typedef {{file: string, number: number, text: string | null}} ListedLine */
/**
 * @typedef {object} Instruction
 * @property {string} address
 * @property {string | null} text
 * @property {number} [line] In its listing's lines.
 * @property {number[]} [inlined] In its listing's names, outermost first.
 * @property {string} [target]
 * @property {number[]} [locations]
 * @property {boolean} [afterGap]
 */
/** @typedef {{lines: ListedLine[], instructions: Instruction[], names: string[], notes: string[]}} Listing */
/** @typedef {{lines: Record<number, string | undefined>, listings: Record<number, Listing | undefined>}} Source */
/**
 * @typedef {object} Names
 * @property {string} title
 * @property {number} samples
 * @property {number} lost
 * @property {{complete: number, joined: number, truncated: number}} stacks
 * @property {string[]} notes
 * @property {Measure[]} measures
 * @property {(string | null)[]} waits For each event, the kind of wait that its samples are. Each kind is an event here.
 * @property {Waker[]} wakers
 * @property {Thread[]} threads
 * @property {{span: number, slot: number, heap: HeapSize[]} | null} timeline
 * @property {string[]} strings
 * @property {Source} source
 * @property {boolean} withholds Whether there is source that `source` lacks.
 */

export class Profile {
  /**
   * @param {Names} names
   * @param {string} base64
   */
  constructor(names, base64) {
    this.names = names;
    this.strings = names.strings;
    this.threads = names.threads;
    /** @type {Measure[]} */
    this.measures = names.measures.length ? names.measures : [{ name: 'samples', factors: [] }];
    /** All samples lie before this time. */
    this.span = names.timeline ? names.timeline.span + 1 : 0;
    const numbers = new Unpacker(base64);
    this.functions = numbers.table(['name', 'short', 'shorter', 'shortest', 'library', 'kind', 'isInlined']);
    this.lines = numbers.table(['file', 'number', 'fn']);
    this.sites = numbers.table(['outer', 'fn', 'line']);
    this.locations = numbers.table(['site']);
    /** The stacks by function, with inlined ones as nodes of their own. */
    this.calls = numbers.tree();
    /** The same stacks by location. */
    this.stacks = numbers.tree();
    /** `passed` is how many frames of a wait or an allocation are further in than the program's own; else -1. */
    this.entries = numbers.table(['thread', 'event', 'call', 'stack', 'passed', 'waker'], ['samples', 'period']);
    this.moments = numbers.moments();
    const isWaitEvent = Uint8Array.from(names.waits, (kind) => Number(kind !== null));
    this.isWait = lookUp(this.entries.event, isWaitEvent, new Uint8Array(this.entries.length));
    this.hasWaits = this.isWait.includes(1);
    this.outermost = this.findOutermost();
  }

  /** @param {number} fn */
  name(fn) {
    return this.strings[this.functions.name[fn]];
  }

  /**
   * The longest form of a name that has at most so many characters, or else the shortest.
   * @param {number} fn
   * @param {number} characters
   */
  nameWithin(fn, characters) {
    const { name, short, shorter, shortest } = this.functions;
    const fitting = [name, short, shorter].find((form) => this.strings[form[fn]].length <= characters);
    return this.strings[(fitting ?? shortest)[fn]];
  }

  /** @param {number} fn */
  library(fn) {
    return this.strings[this.functions.library[fn]] ?? '';
  }

  /** @param {number} fn */
  isFunction(fn) {
    return this.functions.kind[fn] < HEADING;
  }

  /** For each call, the outermost one of the same function on its stack: itself, unless it is recursive. */
  findOutermost() {
    const { length, value: fn, end } = this.calls;
    const outermost = new Int32Array(length);
    const latest = new Int32Array(this.functions.length);
    for (let call = 1; call < length; call++) {
      const open = latest[fn[call]];
      if (!open || call >= end[open]) latest[fn[call]] = call;
      outermost[call] = latest[fn[call]];
    }
    return outermost;
  }

  /**
   * Whether a measure sums samples or periods, and for each event whether it counts.
   * @param {Measure} measure
   * @returns {{column: 'samples' | 'period', counts: Uint8Array}}
   */
  scale({ factors }) {
    const column = factors.some(([, perPeriod]) => perPeriod) ? 'period' : 'samples';
    return { column, counts: Uint8Array.from(factors, ([perSample, perPeriod]) => perSample + perPeriod) };
  }

  /**
   * The weight of each entry. A wait counts for the part of it that lies in the range.
   * @param {Measure} measure
   * @param {Range | null} range
   */
  weigh(measure, range) {
    const { length, event } = this.entries;
    const { column, counts } = this.scale(measure);
    const weights = recycled(Float64Array, 'weights', length);
    if (range) this.addRange(weights, column, range);
    else weights.set(this.entries[column]);
    for (let entry = 0; entry < length; entry++) weights[entry] *= counts[event[entry]];
    return weights;
  }

  /**
   * @param {Float64Array} sums By entry.
   * @param {'samples' | 'period'} column
   * @param {Range} range
   */
  addRange(sums, column, { from, to }) {
    const { length, time, entry, [column]: amounts } = this.moments;
    const { isWait } = this;
    const first = this.firstMoment(from);
    const end = this.firstMoment(to);
    for (let row = first; row < end; row++) sums[entry[row]] += amounts[row];
    if (!this.hasWaits || column !== 'period') return;
    // A wait has the time of its end.
    for (let row = first; row < length; row++) {
      if (!isWait[entry[row]]) continue;
      const inside = Math.max(0, Math.min(time[row], to) - Math.max(time[row] - amounts[row], from));
      sums[entry[row]] += row < end ? inside - amounts[row] : inside;
    }
  }

  /**
   * The first row of the moments that is not before a time.
   * @param {number} least
   */
  firstMoment(least) {
    let low = 0;
    for (let high = this.moments.length; low < high; ) {
      const middle = (low + high) >>> 1;
      if (this.moments.time[middle] < least) low = middle + 1;
      else high = middle;
    }
    return low;
  }
}
