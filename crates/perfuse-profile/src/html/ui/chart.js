// The rows of the chart of one thread's stacks over time.

import { sliceThread } from '../data/slices.js';
import { duration, interval } from './format.js';
import { functionTip } from './tooltip.js';

/** @import { Box, Layout } from './boxes.js' */
/** @import { View } from './view.js' */

const COLUMN_PIXELS = 2;

/** @implements {Layout} */
export class ChartLayout {
  /**
   * @param {View} view
   * @param {number} pixels
   */
  constructor(view, pixels) {
    const { profile, measure, state, sums, tree, isDropped, weights: { ofThreads } } = view;
    const candidates = state.threads.length ? state.threads : [...ofThreads.keys()];
    const thread = candidates.reduce((best, other) => (ofThreads[other] > ofThreads[best] ? other : best), candidates[0]);
    const range = state.range ?? { from: 0, to: profile.span };
    const columns = Math.max(1, Math.floor(pixels / COLUMN_PIXELS));
    const hasSamples = sums.whole > 0 && profile.span > 0;
    const entries = hasSamples ? sliceThread(profile, measure, { thread, range, columns }) : [];
    this.view = view;
    this.range = range;
    this.start = 0;
    /** The functions of each column's stack, outermost first. */
    this.stacks = entries.map((entry) => {
      if (entry < 0 || isDropped?.[entry]) return [];
      const stack = [];
      for (let node = tree.nodeOf(sums.ends.call[entry]); node > 0; node = tree.parent[node]) {
        stack.push(profile.calls.value[node]);
      }
      return stack.reverse();
    });
    this.isWait = entries.map((entry) => profile.isWait[entry] ?? 0);
    /** @type {Box[][]} */
    this.rows = [];
    const { name, tid } = profile.threads[thread] ?? {};
    const isOnly = state.threads.length === 1 || profile.threads.length === 1;
    this.scope = hasSamples ? `${name} ${tid ?? ''}${isOnly ? '' : ', the busiest; select another in the timeline'}` : '';
    this.nothing = profile.span ? 'No samples in this selection.' : 'The recording has no times.';
  }

  /** @param {number} depth */
  extend(depth) {
    const { rows, stacks } = this;
    while (rows.length <= depth) {
      const row = rows.length ? rows[rows.length - 1].flatMap((box) => this.split(box)) : this.split(null);
      if (!row.length || !stacks.length) return;
      rows.push(row);
    }
  }

  /**
   * A box for each run of columns that have the same function below a box.
   * @param {Box | null} above
   */
  split(above) {
    const { stacks } = this;
    const columns = stacks.length;
    const depth = above ? above.depth + 1 : 0;
    const end = above ? Math.round((above.left + above.width) * columns) : columns;
    /** @type {Box[]} */
    const boxes = [];
    for (let from = above ? Math.round(above.left * columns) : 0, to = from; from < end; from = to) {
      const fn = stacks[from][depth];
      while (to < end && stacks[to][depth] === fn) to++;
      if (fn) boxes.push({ fn, depth, above, ...this.part(from, to), waits: this.waitsIn(from, to) });
    }
    return boxes;
  }

  /** @type {(from: number, to: number) => {left: number, width: number}} */
  part(from, to) {
    return { left: from / this.stacks.length, width: (to - from) / this.stacks.length };
  }

  /** @type {(first: number, end: number) => Box['waits']} */
  waitsIn(first, end) {
    const waits = [];
    for (let from = first, to = from; from < end; from = to) {
      while (to < end && this.isWait[to] === this.isWait[from]) to++;
      if (this.isWait[from]) waits.push(this.part(from, to));
    }
    return waits;
  }

  /** @param {Box} box */
  rangeOf({ left, width }) {
    const { from, to } = this.range;
    return { from: from + left * (to - from), to: from + (left + width) * (to - from) };
  }

  /** @param {Box} box */
  describe(box) {
    const range = this.rangeOf(box);
    const about = (/** @type {number} */ width) => `about ${duration(width * (this.range.to - this.range.from), 2)}`;
    const waiting = box.waits.reduce((sum, { width }) => sum + width, 0);
    const figures = [interval(range), `Seen for ${about(box.width)}${waiting ? `, waiting for ${about(waiting)}` : ''}`];
    return functionTip(this.view.profile, box.fn, figures);
  }

  /** @param {Box} box */
  enter(box) {
    const { view } = this;
    view.change({ range: view.snap(this.rangeOf(box)), ...(view.profile.isFunction(box.fn) && { picked: box.fn }) });
  }

  leave() {
    const { from, to } = this.range;
    this.view.change({ range: this.view.snap({ from: from - (to - from), to: to + (to - from) }) });
  }
}
