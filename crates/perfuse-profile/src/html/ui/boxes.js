// Draws rows of frames, and lets the pointer and the keys move among them. Only the rows in sight are drawn: their
// colours on a canvas, and the names that fit as text above it.

import { HEADING } from '../data/profile.js';
import { openMenu } from './actions.js';
import { byId, dispatchKey, element, freshPen, revealRow } from './dom.js';
import { CHARACTER_WIDTH } from './format.js';
import { hideTip, showTip } from './tooltip.js';

/** @import { Tip } from './tooltip.js' */
/** @import { View } from './view.js' */
/**
 * @typedef {object} Box
 * @property {number} fn -1 for a block of frames that are too narrow to draw.
 * @property {number[]} [members] The functions of a block.
 * @property {number} depth
 * @property {number} left As a part of the whole width, like `width`.
 * @property {number} width
 * @property {{left: number, width: number}[]} waits The parts of it that are waiting.
 * @property {Box | null} above
 * @property {boolean} [isFaded]
 */
/**
 * @typedef {object} Layout
 * @property {Box[][]} rows
 * @property {number} start The row of the frame that has the whole width.
 * @property {string} scope What it shows, in words.
 * @property {string} nothing What to say if there are no rows.
 * @property {(depth: number) => void} extend Works out the rows at least down to this one.
 * @property {(box: Box) => Tip} describe
 * @property {(box: Box) => void} enter
 * @property {() => void} leave
 */

const FRAME_HEIGHT = 18;
const SPARE_ROWS = 3;
/** Narrower frames have no label. */
const LABEL_PIXELS = 26;

export class Boxes {
  /** @param {View} view */
  constructor(view) {
    this.view = view;
    this.scroller = byId('graph');
    this.canvas = element('canvas');
    this.labels = element('div');
    this.pointed = Object.assign(element('div', 'frame'), { id: 'pointed', hidden: true });
    this.sheet = Object.assign(element('div', '', this.canvas, this.labels, this.pointed), { id: 'frames' });
    this.empty = element('p', 'empty');
    this.scroller.append(this.sheet, this.empty);
    /** @type {Layout | undefined} */
    this.layout = undefined;
    /** @type {Box | undefined} The keyboard's place. */
    this.chosen = undefined;
    this.drawnAt = 0;
    this.listen();
  }

  listen() {
    const { scroller, view } = this;
    scroller.onscroll = () => scroller.scrollTop !== this.drawnAt && this.draw();
    scroller.onpointermove = (event) => this.point(event);
    scroller.onpointerleave = scroller.onblur = () => this.point(null);
    scroller.onkeydown = (event) => this.key(event);
    scroller.onclick = (event) => {
      const box = this.boxAt(event);
      if (box) this.layout?.enter(box);
      this.point(event);
    };
    scroller.oncontextmenu = (event) => openMenu(view, this.boxAt(event)?.fn ?? -1, event);
  }

  /**
   * @param {Layout} layout
   * @param {boolean} keepsPlace Whether it is the last layout with another zoom or selection, so that rows should not move.
   */
  show(layout, keepsPlace) {
    const { scroller } = this;
    const inSight = Math.floor(scroller.clientHeight / FRAME_HEIGHT);
    let first = keepsPlace ? scroller.scrollTop / FRAME_HEIGHT : 0;
    if (!keepsPlace && !layout.start) {
      // The start-up code of threads can fill the window, so it begins a little above where the graph branches out.
      layout.extend(inSight);
      const branching = layout.rows.findIndex((row) => row.filter((box) => box.width > 0.02).length > 3);
      if (branching > inSight / 2) first = branching - 4;
    } else if (layout.start !== this.layout?.start || !keepsPlace) {
      if (layout.start < first || layout.start > first + inSight - 4) first = Math.max(0, layout.start - 2);
    }
    this.layout = layout;
    layout.extend(first + 2 * inSight);
    first = Math.min(first, Math.max(0, layout.rows.length - 2));
    this.chosen = layout.rows[Math.max(layout.start, Math.ceil(first))]?.[0];
    this.empty.textContent = layout.rows.length ? '' : layout.nothing;
    this.empty.hidden = layout.rows.length > 0;
    this.leastHeight = layout.rows.length ? first * FRAME_HEIGHT + scroller.clientHeight : 0;
    this.sheet.style.height = `${this.leastHeight}px`;
    scroller.scrollTop = first * FRAME_HEIGHT;
    this.point(null);
  }

  draw() {
    const { layout, scroller, view } = this;
    const { scrollTop, clientWidth: pixels, clientHeight } = scroller;
    if (!layout || !pixels) return;
    const first = Math.max(0, Math.floor(scrollTop / FRAME_HEIGHT) - SPARE_ROWS);
    const end = Math.ceil((scrollTop + clientHeight) / FRAME_HEIGHT) + SPARE_ROWS;
    layout.extend(end);
    const rows = layout.rows.slice(first, end);
    this.drawnAt = scrollTop;
    this.sheet.style.height = `${Math.max(layout.rows.length * FRAME_HEIGHT, this.leastHeight ?? 0)}px`;
    this.canvas.style.top = `${first * FRAME_HEIGHT}px`;
    const pen = freshPen(this.canvas, pixels, rows.length * FRAME_HEIGHT);
    const labels = [];
    for (const box of rows.flat()) {
      const x = Math.round(box.left * pixels);
      const width = Math.max(1, Math.round((box.left + box.width) * pixels) - x - 1);
      const y = (box.depth - first) * FRAME_HEIGHT;
      pen.globalAlpha = box.isFaded ? 0.45 : 1;
      pen.fillStyle = this.colourOf(box);
      pen.fillRect(x, y, width, FRAME_HEIGHT - 1);
      for (const wait of box.waits) {
        const start = Math.round(wait.left * pixels);
        pen.fillStyle = view.palette.waiting;
        pen.fillRect(start, y, Math.min(wait.width * pixels, x + width - start), FRAME_HEIGHT - 1);
      }
      if (box.fn === view.state.picked && box.fn) {
        pen.fillStyle = view.palette.accent;
        pen.fillRect(x, y + FRAME_HEIGHT - 3, width, 2);
      }
      if (width >= LABEL_PIXELS || box === this.chosen) labels.push(this.label(box, width));
    }
    this.labels.replaceChildren(...labels);
    scroller.setAttribute('aria-activedescendant', this.chosen ? 'chosen' : '');
  }

  /** @param {Box} box */
  colourOf({ fn, members }) {
    const { palette, marks, profile } = this.view;
    if (marks && (members ? members.some((member) => marks[member]) : marks[fn])) return palette.match;
    return members ? palette.narrow : palette.kinds[marks ? HEADING : profile.functions.kind[fn]];
  }

  /**
   * @param {Box} box
   * @param {number} pixels
   */
  label(box, pixels) {
    const { fn, members, isFaded } = box;
    const name = members ? `${members.length} narrow` : this.view.profile.nameWithin(fn, (pixels - 4) / CHARACTER_WIDTH);
    // A narrow frame has no room to say that the start of its name is left out.
    const text = pixels < 4 * LABEL_PIXELS ? name.replace(/^…[:.]*/, '') : name;
    const label = element('div', `frame${members ? ' block' : ''}${isFaded ? ' faded' : ''}`, text);
    this.place(label, box);
    label.setAttribute('role', 'treeitem');
    label.setAttribute('aria-level', String(box.depth + 1));
    if (box === this.chosen) label.id = 'chosen';
    return label;
  }

  /**
   * @param {HTMLElement} target
   * @param {Box} box
   */
  place(target, { left, width, depth }) {
    target.style.cssText = `left:${100 * left}%;width:${100 * width}%;top:${depth * FRAME_HEIGHT}px`;
  }

  /** @param {MouseEvent} event */
  boxAt({ clientX, clientY }) {
    const { left, top, width } = this.sheet.getBoundingClientRect();
    const x = (clientX - left) / width;
    const row = this.layout?.rows[Math.floor((clientY - top) / FRAME_HEIGHT)];
    return row?.find((box) => x >= box.left && x < box.left + box.width);
  }

  /** @param {MouseEvent | null} event */
  point(event) {
    const box = event && this.boxAt(event);
    this.pointed.hidden = !box;
    this.scroller.style.cursor = box ? 'pointer' : '';
    if (!event || !box || !this.layout) return hideTip();
    this.place(this.pointed, box);
    showTip(this.layout.describe(box), event);
  }

  /** @param {Box | null | undefined} box */
  choose(box) {
    if (!box || !this.layout) return;
    this.chosen = box;
    revealRow(this.scroller, box.depth, FRAME_HEIGHT);
    if (this.view.profile.isFunction(box.fn)) this.view.change({ picked: box.fn }, 'frames');
    this.draw();
    const { left, top } = byId('chosen').getBoundingClientRect();
    showTip(this.layout.describe(box), { clientX: left, clientY: top + FRAME_HEIGHT / 2 });
  }

  /** @param {KeyboardEvent} event */
  key(event) {
    const { chosen, layout } = this;
    if (!chosen || !layout) return;
    const row = layout.rows[chosen.depth];
    layout.extend(chosen.depth + 1);
    dispatchKey(event, {
      ArrowUp: () => this.choose(chosen.above ?? chosen),
      ArrowDown: () => this.choose(layout.rows[chosen.depth + 1]?.find((box) => box.above === chosen) ?? chosen),
      ArrowLeft: () => this.choose(row[row.indexOf(chosen) - 1] ?? chosen),
      ArrowRight: () => this.choose(row[row.indexOf(chosen) + 1] ?? chosen),
      Enter: () => layout.enter(chosen),
      Backspace: () => layout.leave(),
    });
  }
}
