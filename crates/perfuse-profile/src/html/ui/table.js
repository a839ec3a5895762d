// A table of any length, of which only the rows in sight are drawn. A row is a number that its columns explain.

import { KINDS } from '../data/profile.js';
import { openMenu } from './actions.js';
import { byId, dispatchKey, element, revealRow } from './dom.js';
import { CHARACTER_WIDTH, amount, clamp, percent } from './format.js';
import { hideTip, showTip } from './tooltip.js';

/** @import { Tip } from './tooltip.js' */
/** @import { View } from './view.js' */
/**
 * @typedef {object} Column
 * @property {string} title
 * @property {number} [pixels] Without it, the column takes the room that is left.
 * @property {Float64Array} [weights] Makes it a column of shares.
 * @property {(row: number, characters: number) => string} [text]
 * @property {(row: number) => number} [kind] Puts the colour of a kind of code before the text.
 * @property {string} [look]
 */
/**
 * @typedef {object} Contents
 * @property {Column[]} columns
 * @property {number[]} rows
 * @property {number} whole What the shares are of.
 * @property {string} [wholeName]
 * @property {string} nothing What to say if there are no rows.
 * @property {(row: number, figures: string[]) => Tip} describe
 * @property {(row: number) => number} [fnOf] The function that the row's menu is for.
 * @property {(row: number) => boolean} [isSelected]
 * @property {(row: number) => boolean} [isAfterGap]
 * @property {(row: number) => void} [visit] Called when an arrow key comes to a row.
 * @property {(row: number) => void} enter Called for a click or Enter.
 */

const TABLE_ROW = 20;
const SHARE_PIXELS = 54;

/** @type {(title: string, weights: Float64Array) => Column} */
export const shareColumn = (title, weights) => ({ title, pixels: SHARE_PIXELS, weights });

/**
 * The greatest share or the first text comes first. Equal shares go by the second column.
 * @param {Contents} contents
 * @param {Column} column
 * @param {boolean} isReversed
 */
function sortRows({ rows, columns }, { weights, text }, isReversed) {
  if (weights) {
    const second = columns[1].weights ?? weights;
    // A whole number as the answer spares the sort an allocation for each comparison.
    rows.sort((a, b) => Math.sign(weights[b] - weights[a] || second[b] - second[a]) | 0 || a - b);
  } else if (text) {
    const keys = new Map(rows.map((row) => [row, text(row, Infinity).replace(/\d+$/, (digits) => digits.padStart(10))]));
    const key = (/** @type {number} */ row) => keys.get(row) ?? '';
    rows.sort((a, b) => (key(a) < key(b) ? -1 : key(a) > key(b) ? 1 : a - b));
  }
  if (isReversed) rows.reverse();
}

export class Table {
  /**
   * @param {View} view
   * @param {string} id
   * @param {boolean} isSorted
   */
  constructor(view, id, isSorted) {
    this.view = view;
    this.root = Object.assign(byId(id), { className: 'table', tabIndex: 0, role: 'grid' });
    this.head = Object.assign(element('div', 'head'), { role: 'row' });
    this.body = Object.assign(element('div', 'rows'), { role: 'rowgroup' });
    this.empty = element('p', 'empty');
    this.scroller = Object.assign(element('div', 'scroller', this.body, this.empty), { tabIndex: -1 });
    this.root.append(this.head, this.scroller);
    /** @type {Contents | undefined} */
    this.contents = undefined;
    /** The column that it is sorted by, or -1. */
    this.sortedBy = isSorted ? 0 : -1;
    this.isReversed = false;
    /** The keyboard's place, as a position. */
    this.cursor = 0;
    this.listen();
  }

  listen() {
    const { root, scroller, body, view } = this;
    const positionAt = (/** @type {MouseEvent} */ { clientY }) => {
      return Math.floor((clientY - body.getBoundingClientRect().top) / TABLE_ROW);
    };
    scroller.onscroll = () => this.draw();
    scroller.onfocus = () => root.focus();
    new ResizeObserver(() => this.draw()).observe(scroller);
    body.onpointermove = (event) => this.describe(positionAt(event), event);
    body.onpointerleave = root.onblur = hideTip;
    body.onclick = (event) => {
      this.cursor = positionAt(event);
      this.enter();
    };
    body.oncontextmenu = (event) => openMenu(view, this.contents?.fnOf?.(this.contents.rows[positionAt(event)]) ?? -1, event);
    root.onkeydown = (event) => {
      const page = Math.floor(scroller.clientHeight / TABLE_ROW);
      const by = (/** @type {number} */ rows) => () => this.move(rows);
      const steps = { ArrowUp: by(-1), ArrowDown: by(1), PageUp: by(-page), PageDown: by(page) };
      const ends = { Home: by(-Infinity), End: by(Infinity) };
      if (event.target === root) dispatchKey(event, { ...steps, ...ends, Enter: () => this.enter() });
    };
  }

  /** @param {Contents} contents */
  show(contents) {
    const { columns, rows } = contents;
    const place = this.contents?.rows[this.cursor];
    const hadFocus = [...this.head.children].findIndex((cell) => cell.contains(document.activeElement));
    this.contents = contents;
    if (this.sortedBy >= 0) sortRows(contents, columns[this.sortedBy], this.isReversed);
    this.cursor = this.cursor && Math.max(0, rows.indexOf(place ?? -1));
    const widths = columns.map(({ pixels }) => (pixels ? `${pixels}px` : 'minmax(0, 1fr)'));
    this.root.style.setProperty('--columns', widths.join(' '));
    this.head.replaceChildren(...columns.map((column, index) => this.heading(column, index)));
    this.head.children[hadFocus]?.querySelector('button')?.focus();
    this.body.style.height = `${rows.length * TABLE_ROW}px`;
    Object.assign(this.empty, { textContent: rows.length ? '' : contents.nothing, hidden: rows.length > 0 });
  }

  /**
   * @param {Column} column
   * @param {number} index
   */
  heading({ title, weights }, index) {
    const cell = Object.assign(element('div', weights ? 'cell number' : 'cell', title), { role: 'columnheader' });
    if (this.sortedBy < 0) return cell;
    const order = Boolean(weights) === this.isReversed ? 'ascending' : 'descending';
    if (index === this.sortedBy) cell.setAttribute('aria-sort', order);
    const button = element('button', '', title);
    button.onclick = () => {
      this.isReversed = index === this.sortedBy && !this.isReversed;
      this.sortedBy = index;
      if (this.contents) this.show(this.contents);
      this.centre(0);
    };
    cell.replaceChildren(button);
    return cell;
  }

  draw() {
    const { contents, scroller: { scrollTop, clientHeight, clientWidth } } = this;
    if (!contents || !clientWidth) return;
    const first = Math.max(0, Math.floor(scrollTop / TABLE_ROW) - 2);
    const rows = contents.rows.slice(first, Math.ceil((scrollTop + clientHeight) / TABLE_ROW) + 2);
    const room = contents.columns.reduce((left, { pixels }) => left - (pixels ?? 0), clientWidth - 24);
    this.body.replaceChildren(...rows.map((row, index) => {
      const cells = contents.columns.map((column) => this.cell(column, row, (column.pixels ?? room) / CHARACTER_WIDTH));
      const line = Object.assign(element('div', contents.isAfterGap?.(row) ? 'row gap' : 'row', ...cells), { role: 'row' });
      line.style.top = `${(first + index) * TABLE_ROW}px`;
      line.setAttribute('aria-selected', String(contents.isSelected?.(row) ?? false));
      if (first + index === this.cursor) Object.assign(line, { id: `${this.root.id}-cursor` }).classList.add('cursor');
      return line;
    }));
    this.root.setAttribute('aria-activedescendant', `${this.root.id}-cursor`);
  }

  /**
   * @param {Column} column
   * @param {number} row
   * @param {number} characters
   */
  cell({ weights, text, kind, look }, row, characters) {
    const whole = this.contents?.whole ?? 0;
    const cell = Object.assign(element('div', `cell ${weights ? 'number share' : look ?? ''}`), { role: 'gridcell' });
    cell.textContent = weights ? (weights[row] ? percent(weights[row], whole) : '') : text?.(row, characters) ?? '';
    if (weights) cell.style.setProperty('--share', `${whole && (100 * weights[row]) / whole}%`);
    if (kind) cell.style.setProperty('--swatch', `var(--${KINDS[kind(row)]})`);
    cell.classList.toggle('kind', Boolean(kind));
    return cell;
  }

  /**
   * @param {number} position
   * @param {import('./tooltip.js').Point} point
   */
  describe(position, point) {
    const row = this.contents?.rows[position];
    if (row === undefined || !this.contents) return hideTip();
    const { columns, whole, wholeName = 'all', describe } = this.contents;
    const figures = columns.flatMap(({ title, weights }) => {
      const weight = weights?.[row];
      return weight ? [`${title}: ${amount(this.view.measure, weight)}, ${percent(weight, whole)} of ${wholeName}`] : [];
    });
    showTip(describe(row, figures), point);
  }

  enter() {
    const row = this.contents?.rows[this.cursor];
    hideTip();
    if (row !== undefined) this.contents?.enter(row);
    this.draw();
  }

  /** @param {number} rows */
  move(rows) {
    const { contents } = this;
    if (!contents?.rows.length) return;
    this.cursor = clamp(this.cursor + rows, 0, contents.rows.length - 1);
    revealRow(this.scroller, this.cursor, TABLE_ROW);
    hideTip();
    contents.visit?.(contents.rows[this.cursor]);
    this.draw();
  }

  /**
   * Puts the cursor on a position, and that in the middle unless it is in sight.
   * @param {number} position
   */
  centre(position) {
    const { scroller } = this;
    const top = position * TABLE_ROW;
    this.cursor = position;
    if (top < scroller.scrollTop || top + TABLE_ROW > scroller.scrollTop + scroller.clientHeight) {
      scroller.scrollTop = top - Math.floor(scroller.clientHeight / 2 / TABLE_ROW) * TABLE_ROW;
    }
    this.draw();
  }
}

/**
 * The positions of the weights above zero.
 * @param {Float64Array} weights
 */
export function weighed(weights) {
  const rows = [];
  for (let row = 0; row < weights.length; row++) if (weights[row] > 0) rows.push(row);
  return rows;
}
