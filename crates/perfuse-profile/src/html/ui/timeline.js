// One lane for each thread. Dragging selects a time range, a name selects its threads, and a wait leads to its waker.

import { sumLanes } from '../data/slices.js';
import { byId, dispatchKey, element, freshPen, memo, onChange } from './dom.js';
import { amount, clamp, counted, drawAxis, interval, percent } from './format.js';
import { HeapLane } from './heap.js';
import { arrangeLanes } from './lanes.js';
import { hideTip, say, showTip } from './tooltip.js';
import { WaitFinder } from './waits.js';

/** @import { Measure, Range } from '../data/profile.js' */
/** @import { Lane } from './lanes.js' */
/** @import { View } from './view.js' */

const LANE_HEIGHT = 20;
/** An arrow key moves the range by one part in this many. */
const KEY_STEPS = 20;

export class Timeline {
  /** @param {View} view */
  constructor(view) {
    const { profile } = view;
    this.view = view;
    this.tracks = byId('tracks');
    this.lanes = arrangeLanes(profile, view.weights.ofThreads);
    this.buttons = this.lanes.map((lane) => this.button(lane));
    const laneOfThread = new Int32Array(profile.threads.length);
    // The members of a process come after its heading, and so have the last word.
    this.lanes.forEach(({ threads }, lane) => threads.forEach((thread) => (laneOfThread[thread] = lane)));
    /** @type {(measure: Measure, isDropped: Uint8Array | null, columns: number) => ReturnType<typeof sumLanes>} */
    this.seriesOf = memo((measure, isDropped, columns) => {
      return sumLanes(profile, measure, isDropped, { laneOfThread, lanes: this.lanes.length, columns });
    });
    this.heap = new HeapLane(view);
    this.waits = new WaitFinder(view);
    this.updateShares = onChange(() => this.showShares());
    this.updatePicture = onChange(() => this.paint());

    byId('timeline').hidden = byId('below-timeline').hidden = !profile.span;
    byId('lane-names').replaceChildren(...this.buttons);
    byId('lanes').style.height = `${this.lanes.length * LANE_HEIGHT}px`;
    byId('clear').onclick = () => view.change({ range: null, threads: [] });
    this.tracks.onpointerdown = (event) => this.drag(event);
    this.tracks.onkeydown = (event) => {
      const step = (/** @type {-1 | 1} */ direction) => () => this.step(direction, event.shiftKey);
      dispatchKey(event, { ArrowLeft: step(-1), ArrowRight: step(1), Enter: () => this.followLongest() });
    };
    byId('lanes').onpointermove = (event) => {
      const wait = this.waitAt(event);
      if (wait) showTip(this.waits.describe(wait), event);
      else hideTip();
    };
    byId('lanes').onpointerleave = hideTip;
    new ResizeObserver(() => this.show()).observe(this.tracks);
  }

  /** @param {Lane} lane */
  button({ role, name, id, about, threads }) {
    const { view } = this;
    const parts = [element('span', '', name), element('span', 'id', id), element('span', 'number')];
    const button = element('button', `lane-name ${role}`, ...parts);
    button.onclick = () => {
      const selected = new Set(view.state.threads);
      const had = threads.every((thread) => selected.has(thread));
      threads.forEach((thread) => (had ? selected.delete(thread) : selected.add(thread)));
      view.change({ threads: [...selected] });
    };
    button.onpointermove = (event) => {
      showTip({ title: name, about, figures: [amount(view.measure, this.weightOf(threads))] }, event);
    };
    button.onpointerleave = hideTip;
    return button;
  }

  /** @param {number[]} threads */
  weightOf(threads) {
    const { ofThreads } = this.view.weights;
    return threads.reduce((sum, thread) => sum + ofThreads[thread], 0);
  }

  show() {
    const { profile, state, isDropped, measure, weights, palette } = this.view;
    if (!profile.span) return;
    this.showSelection(state.range);
    this.updateShares(weights);
    this.updatePicture(isDropped, measure, state.threads, palette, this.tracks.clientWidth);
  }

  showShares() {
    const whole = this.view.weights.ofThreads.reduce((sum, weight) => sum + weight, 0);
    this.lanes.forEach(({ threads }, lane) => {
      this.buttons[lane].children[2].textContent = percent(this.weightOf(threads), whole);
    });
  }

  /** @param {Range | null} range During a drag, it is ahead of the state. */
  showSelection(range) {
    const { profile: { span }, state: { threads } } = this.view;
    const parts = [range && interval(range), threads.length && counted(threads.length, 'thread')].filter(Boolean);
    byId('selection').textContent = byId('selection').title = parts.join(', ') || 'Drag a range, or pick threads';
    byId('clear').disabled = !parts.length;
    byId('range').hidden = !range;
    if (!range) return;
    byId('range').style.left = `${(100 * range.from) / span}%`;
    byId('range').style.width = `${(100 * (range.to - range.from)) / span}%`;
  }

  /** @param {number} pixels */
  countColumns(pixels) {
    const { names: { samples, timeline }, span } = this.view.profile;
    // Columns of too few samples would show the sampling rate and not the program.
    const wanted = clamp(samples / Math.min(this.lanes.length, 8) / 12, 25, pixels / 3);
    const slots = span / (timeline?.slot ?? 1);
    return Math.ceil(slots / Math.ceil(slots / wanted));
  }

  paint() {
    const { profile, isDropped, measure, palette, state } = this.view;
    const pixels = this.tracks.clientWidth;
    const columns = this.countColumns(pixels);
    const { running, waiting } = this.seriesOf(measure, isDropped, columns);
    const both = running.map((weight, cell) => weight + waiting[cell]);
    const scale = (LANE_HEIGHT - 3) / both.reduce((peak, weight) => Math.max(peak, weight), 0);
    const selected = new Set(state.threads);
    const pen = freshPen(byId('lanes'), pixels, this.lanes.length * LANE_HEIGHT);
    const edge = (/** @type {number} */ column) => Math.round((column * pixels) / columns);
    /** @type {(lane: number, weights: Float64Array, fill: string | CanvasPattern) => void} */
    const drawBars = (lane, weights, fill) => {
      pen.fillStyle = fill;
      weights.subarray(lane * columns, (lane + 1) * columns).forEach((weight, column) => {
        const height = Math.max(1, Math.round(weight * scale));
        if (weight) pen.fillRect(edge(column), (lane + 1) * LANE_HEIGHT - 1, edge(column + 1) - edge(column), -height);
      });
    };
    const hasWaits = waiting.some(Boolean);
    this.lanes.forEach(({ threads }, lane) => {
      const isSelected = threads.every((thread) => selected.has(thread));
      this.buttons[lane].setAttribute('aria-pressed', String(isSelected));
      pen.globalAlpha = isSelected || !selected.size ? 1 : 0.25;
      pen.fillStyle = palette.line;
      pen.fillRect(0, (lane + 1) * LANE_HEIGHT - 1, pixels, 1);
      if (hasWaits) drawBars(lane, both, palette.waiting);
      drawBars(lane, running, palette.running);
    });
    this.heap.paint(pixels);
    drawAxis(byId('axis'), { from: 0, to: profile.span }, pixels);
  }

  /**
   * The longest wait within a pixel of the pointer.
   * @param {PointerEvent} event
   */
  waitAt({ clientX, clientY }) {
    const { left, top, width } = byId('lanes').getBoundingClientRect();
    const lane = this.lanes[Math.floor((clientY - top) / LANE_HEIGHT)];
    const [from, to] = [-1, 1].map((side) => ((clientX - left + side) / width) * this.view.profile.span);
    return lane?.threads.length === 1 ? this.waits.longest(lane.threads[0], { from, to }) : undefined;
  }

  /** For the keyboard: follows the longest wait of the selected thread in the selected range. */
  followLongest() {
    const { profile, state: { threads, range } } = this.view;
    const wait = threads.length === 1 && this.waits.longest(threads[0], range ?? { from: 0, to: profile.span });
    if (!wait || !this.waits.follow(wait)) say('Select one thread whose longest wait another thread has ended.');
  }

  /** @param {PointerEvent} down */
  drag(down) {
    if (down.button !== 0) return;
    const { tracks, view } = this;
    const { left, width } = tracks.getBoundingClientRect();
    const rangeTo = (/** @type {PointerEvent} */ { clientX }) => {
      const [from, to] = [down.clientX, clientX].map((x) => ((x - left) / width) * view.profile.span).sort((a, b) => a - b);
      return Math.abs(clientX - down.clientX) > 2 ? view.snap({ from, to }, view.profile.span / width) : null;
    };
    const end = (/** @type {Range | null} */ range) => {
      tracks.onpointermove = tracks.onpointerup = tracks.onpointercancel = null;
      const wait = !range && this.waitAt(down);
      hideTip();
      if (!wait || !this.waits.follow(wait)) view.change({ range });
    };
    tracks.setPointerCapture(down.pointerId);
    tracks.onpointermove = (event) => this.showSelection(rangeTo(event));
    tracks.onpointerup = (event) => end(rangeTo(event));
    tracks.onpointercancel = () => end(view.state.range);
  }

  /**
   * @param {-1 | 1} direction
   * @param {boolean} resizes
   */
  step(direction, resizes) {
    const { profile: { span }, state: { range } } = this.view;
    const step = span / KEY_STEPS;
    let { from, to } = range ?? (direction > 0 ? { from: 0, to: step } : { from: span - step, to: span });
    if (range && resizes) {
      to = clamp(to + direction * step, Math.min(from + step, to), span);
    } else if (range) {
      const move = clamp(direction * step, -from, span - to);
      from += move;
      to += move;
    }
    this.view.change({ range: this.view.snap({ from, to }, step / KEY_STEPS) }, 'range');
  }
}
