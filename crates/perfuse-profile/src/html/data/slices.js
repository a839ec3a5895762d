// The samples over time, in columns of a picture.

/** @import { Measure, Profile, Range } from './profile.js' */

/** How many gaps between samples tell what is usual. */
const GAPS = 1000;

/**
 * How much each lane ran and waited in each column, lane after lane.
 * @param {Profile} profile
 * @param {Measure} measure
 * @param {Uint8Array | null} isDropped
 * @param {{laneOfThread: Int32Array, lanes: number, columns: number}} grid
 */
export function sumLanes(profile, measure, isDropped, { laneOfThread, lanes, columns }) {
  const { isWait, span, entries: { length, event, thread } } = profile;
  const { column: summed, counts } = profile.scale(measure);
  const { time, entry, [summed]: amounts } = profile.moments;
  // Each lane has a place for running, and then one for waiting; -1 is none.
  const placeOf = new Int16Array(length);
  for (let at = 0; at < length; at++) {
    placeOf[at] = counts[event[at]] && !isDropped?.[at] ? laneOfThread[thread[at]] + isWait[at] * lanes : -1;
  }
  const sums = new Float64Array(2 * lanes * columns);
  const width = span / columns;
  const firstSpread = summed === 'period' ? lanes : 2 * lanes;
  const addColumn = (/** @type {number} */ column, /** @type {number} */ first, /** @type {number} */ end) => {
    for (let row = first; row < end; row++) {
      const place = placeOf[entry[row]];
      if (place >= firstSpread) spread(sums, place * columns, width, { from: time[row] - amounts[row], to: time[row] });
      else if (place >= 0) sums[place * columns + column] += amounts[row];
    }
  };
  for (let column = 0; column < columns; column++) {
    addColumn(column, profile.firstMoment(column * width), profile.firstMoment((column + 1) * width));
  }
  return { running: sums.subarray(0, lanes * columns), waiting: sums.subarray(lanes * columns) };
}

/**
 * Gives each column its part of a wait.
 * @param {Float64Array} sums
 * @param {number} first Where the columns start in `sums`.
 * @param {number} width
 * @param {Range} wait
 */
function spread(sums, first, width, { from, to }) {
  for (let column = Math.max(0, Math.floor(from / width)); column * width < to; column++) {
    sums[first + column] += Math.min(to, (column + 1) * width) - Math.max(from, column * width);
  }
}

/**
 * The time that a sample stands for where its period is no time: the median gap between two.
 * @param {Profile} profile
 * @param {Uint8Array} isShown
 */
function usualGap({ moments: { length, time, entry }, span }, isShown) {
  const gaps = [];
  for (let row = 0, last = -1; row < length && gaps.length < GAPS; row++) {
    if (!isShown[entry[row]]) continue;
    if (last >= 0) gaps.push(time[row] - time[last]);
    last = row;
  }
  return gaps.sort((a, b) => a - b)[gaps.length >> 1] ?? span / GAPS;
}

/** Finds the rows of some entries on either side of a time that only moves forward. */
class Seeker {
  /**
   * @param {Profile} profile
   * @param {Uint8Array} isWanted By entry.
   */
  constructor(profile, isWanted) {
    this.profile = profile;
    this.isWanted = isWanted;
    /** -1 if there is none. */
    this.before = -1;
    /** The number of rows if there is none. */
    this.after = isWanted.includes(1) ? -1 : profile.moments.length;
  }

  /** @param {number} time */
  moveTo(time) {
    const { isWanted, profile: { moments: { length, entry } } } = this;
    const first = this.profile.firstMoment(time);
    if (first <= this.after) return;
    let before = first - 1;
    while (before >= 0 && !isWanted[entry[before]]) before--;
    let after = first;
    while (after < length && !isWanted[entry[after]]) after++;
    Object.assign(this, { before, after });
  }

  /** The samples of a slot have no order, so the row with the most stands for all that share the time of `before`. */
  heaviestBefore() {
    const { time, entry, samples } = this.profile.moments;
    let best = this.before;
    for (let row = best; row >= 0 && time[row] === time[best]; row--) {
      if (this.isWanted[entry[row]] && samples[row] > samples[best]) best = row;
    }
    return best;
  }
}

/**
 * For each column, the entry that tells what the thread did at its middle, or -1. If the thread did nothing then, any
 * sample in the column will do.
 * @param {Profile} profile
 * @param {Measure} measure
 * @param {{thread: number, range: Range, columns: number}} chart
 */
export function sliceThread(profile, measure, { thread, range, columns }) {
  const { entries, isWait, moments: { time, entry, period } } = profile;
  const { counts } = profile.scale(measure);
  const isRunning = new Uint8Array(entries.length);
  const isWaiting = new Uint8Array(entries.length);
  for (let at = 0; at < entries.length; at++) {
    if (entries.thread[at] !== thread || (measure.time && !entries.period[at])) continue;
    (measure.time && isWait[at] ? isWaiting : isRunning)[at] = counts[entries.event[at]];
  }
  const runs = new Seeker(profile, isRunning);
  const waits = new Seeker(profile, isWaiting);
  const gap = measure.time ? 0 : usualGap(profile, isRunning);
  const slot = profile.names.timeline?.slot ?? 0;
  const width = (range.to - range.from) / columns;

  /** @param {number} middle */
  const rowAt = (middle) => {
    runs.moveTo(middle);
    waits.moveTo(middle);
    // A wait ends at its time. Any other sample lasts from its own until the next, unless that is late. Where there is no
    // such row, these are NaN, and no comparison holds.
    const untilWait = time[waits.after] - period[waits.after] - middle;
    const sinceRun = middle - time[runs.before];
    const untilRun = time[runs.after] - middle;
    const lasts = Math.max(slot, measure.time ? period[runs.before] : gap);
    if (untilWait <= 0) return waits.after;
    if (sinceRun < Math.max(lasts, width / 2) || sinceRun + untilRun < 1.5 * lasts) return runs.heaviestBefore();
    if (untilRun < width / 2) return runs.after;
    if (untilWait < width / 2) return waits.after;
    return middle - time[waits.before] < width / 2 ? waits.before : -1;
  };
  return Array.from({ length: columns }, (_, column) => entry[rowAt(range.from + (column + 0.5) * width)] ?? -1);
}
