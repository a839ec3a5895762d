// Elements and numbers. Names reach the page only as text nodes and attribute values, never as markup.

/**
 * The elements of page.html by their ids.
 * @typedef {Record<string, HTMLElement> & Record<'reset' | 'clear', HTMLButtonElement> & {
 *   search: HTMLInputElement, measure: HTMLSelectElement, keys: HTMLDialogElement }} Elements
 */

/**
 * @template {string} Id
 * @param {Id} id
 */
const byId = (id) => /** @type {Elements[Id]} */ (document.getElementById(id));

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} [className]
 * @param {(Node | string)[]} children
 */
function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

/** @type {(number: number) => string} */
const grouped = (number) => Math.round(number).toLocaleString('en-US');
/** @type {(number: number, thing: string) => string} */
const counted = (number, thing) => `${grouped(number)} ${thing}${number === 1 ? '' : 's'}`;
/** @type {(value: number, low: number, high: number) => number} */
const clamp = (value, low, high) => Math.max(low, Math.min(high, value));

/** @type {(part: number, whole: number) => string} */
function percent(part, whole) {
  const share = whole ? (100 * part) / whole : 0;
  return share > 0 && share < 0.05 ? '<0.1%' : `${share.toFixed(1)}%`;
}

/** @param {number} nanos */
function duration(nanos, digits = 3) {
  /** @type {[number, string][]} */
  const units = [[1e9, 's'], [1e6, 'ms'], [1e3, 'µs']];
  const [scale, unit] = units.find(([scale]) => nanos >= scale) ?? [1, 'ns'];
  return nanos ? `${Number((nanos / scale).toPrecision(digits))} ${unit}` : '0';
}

/**
 * A weight with its unit.
 * @type {(measure: Measure, weight: number) => string}
 */
const amount = (measure, weight) => (measure.time ? duration(weight) : `${grouped(weight)} ${measure.name}`);
