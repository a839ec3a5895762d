// The rows of the flame graph. Callers are above their callees, or below them when it is inverted.

import { amount, counted, percent } from './format.js';
import { functionTip } from './tooltip.js';

/** @import { Frame } from '../data/frames.js' */
/** @import { Box, Layout } from './boxes.js' */
/** @import { View } from './view.js' */

/** Narrower frames go into a block. */
const NARROWEST_PIXELS = 3;
/** A block whose frames are all too narrow even when it has the whole width gives this many to a block of their own. */
const BLOCK_FRAMES = 100;
/** Rows that are out of sight are worked out too, for the sake of the scroll bar, until they have this many nodes. */
const NODES_AHEAD = 30_000;

/** @implements {Layout} */
export class FlameLayout {
  /**
   * @param {View} view
   * @param {Frame} root
   * @param {number} pixels
   */
  constructor(view, root, pixels) {
    const { profile, state: { zoom, focus }, sums } = view;
    const trail = root.total ? root.follow(zoom, (fn) => sums.edited.mayLack(fn)) : [];
    this.view = view;
    /** @type {Map<Box, Frame>} */
    this.frames = new Map();
    /** @type {Box[][]} */
    this.rows = [];
    this.start = Math.max(0, trail.length - 1);
    this.whole = trail.at(-1)?.total ?? 0;
    this.least = (this.whole * NARROWEST_PIXELS) / pixels;
    this.nodes = 0;
    this.isComplete = !trail.length;
    trail.forEach((frame, depth) => {
      const box = this.box(frame, this.rows.at(-1)?.[0] ?? null, 0, 1);
      this.rows.push([Object.assign(box, { isFaded: depth < this.start })]);
    });
    const focused = `${root.graph.isInverted ? 'Who calls' : 'All calls of'} ${profile.nameWithin(focus, 60)}`;
    this.scope = focus ? `${focused} (${percent(root.total, sums.whole)})` : '';
    this.nothing = profile.names.samples ? 'No samples in this selection.' : 'The recording has no samples.';
  }

  /**
   * @param {Frame} frame
   * @param {Box | null} above
   * @param {number} left
   * @param {number} width
   */
  box(frame, above, left, width) {
    const waiting = (width * frame.waiting) / frame.total;
    /** @type {Box} */
    const box = {
      fn: frame.fn,
      members: frame.fn < 0 ? frame.children.map((member) => member.fn) : undefined,
      depth: above ? above.depth + 1 : 0,
      left,
      width,
      waits: waiting ? [{ left: left + width - waiting, width: waiting }] : [],
      above,
    };
    this.frames.set(box, frame);
    this.nodes += frame.nodes.length;
    return box;
  }

  /** @param {Box} box */
  frameOf(box) {
    return /** @type {Frame} */ (this.frames.get(box));
  }

  /** @param {number} depth */
  extend(depth) {
    while (!this.isComplete && (this.rows.length <= depth || this.nodes < NODES_AHEAD)) {
      const row = this.rows[this.rows.length - 1].flatMap((box) => this.below(box));
      if (row.length) this.rows.push(row);
      else this.isComplete = true;
    }
  }

  /** @param {Box} box */
  below(box) {
    const frame = this.frameOf(box);
    if (box.members && box.depth > this.start) return [];
    const { children } = frame;
    const shown = children.filter((child) => child.total >= this.least);
    if (box.members && !shown.length) shown.push(frame.block(0, BLOCK_FRAMES), frame.block(BLOCK_FRAMES, children.length));
    else if (shown.length < children.length) shown.push(frame.block(shown.length, children.length));
    let { left } = box;
    return shown.filter((child) => child.total * NARROWEST_PIXELS >= this.least).map((child) => {
      const next = this.box(child, box, left, child.total / this.whole);
      left += next.width;
      return next;
    });
  }

  /** @param {Box} box */
  describe(box) {
    const { profile, measure, sums } = this.view;
    const { total, self, waiting } = this.frameOf(box);
    const figures = [`${amount(measure, total)}, ${percent(total, sums.whole)} of all`];
    if (box.above?.above) figures.push(`${percent(total, this.frameOf(box.above).total)} of the frame above`);
    if (self) figures.push(`${amount(measure, self)} in itself`);
    if (waiting) figures.push(`${amount(measure, total - waiting)} running, ${amount(measure, waiting)} waiting`);
    if (!box.members) return functionTip(profile, box.fn, figures);
    return { title: `${counted(box.members.length, 'frame')} too narrow to draw`, about: 'Click to zoom in', figures };
  }

  /** @param {Box} box */
  enter(box) {
    const zoom = [];
    for (let step = box; step.above; step = step.above) zoom.push(this.frameOf(step).step);
    this.view.change({ zoom: zoom.reverse(), ...(this.view.profile.isFunction(box.fn) && { picked: box.fn }) });
  }

  leave() {
    if (this.start) this.enter(this.rows[this.start - 1][0]);
  }
}
