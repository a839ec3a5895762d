// Single waits of a thread, for following one to its waker.

/** @import { Profile, Range } from './profile.js' */
/** @typedef {Range & {entry: number}} Wait */

/** Times are rounded to this many nanoseconds. */
const ROUNDING = 2000;

/** The waits of each thread, in the order of time. The pieces of a long one are joined. */
export class Waits {
  /** @param {Profile} profile */
  constructor({ moments: { length, time, entry, period }, entries, isWait, threads }) {
    /** @type {Wait[][]} */
    this.ofThread = threads.map(() => []);
    for (let row = 0; row < length; row++) {
      if (!isWait[entry[row]]) continue;
      const waits = this.ofThread[entries.thread[entry[row]]];
      const from = time[row] - period[row];
      const last = waits.at(-1);
      if (last?.entry === entry[row] && from - last.to < ROUNDING) last.to = time[row];
      else waits.push({ entry: entry[row], from, to: time[row] });
    }
  }

  /**
   * The longest of a thread's waits that reach into a range.
   * @param {number} thread
   * @param {Range} range
   */
  longest(thread, { from, to }) {
    /** @type {Wait | undefined} */
    let longest;
    for (const wait of this.ofThread[thread]) {
      if (wait.from > to) break;
      if (wait.to >= from && (!longest || wait.to - wait.from > longest.to - longest.from)) longest = wait;
    }
    return longest;
  }
}
