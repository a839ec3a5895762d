// Numbers as people read them.

import { element } from './dom.js';

/** @import { Measure, Range } from '../data/profile.js' */

/** About how many pixels a character of a name takes. */
export const CHARACTER_WIDTH = 6.6;
/** @type {[nanos: number, unit: string][]} */
const UNITS = [[1e9, 's'], [1e6, 'ms'], [1e3, 'µs']];
const SIZES = ['B', 'KiB', 'MiB', 'GiB', 'TiB'];

/** @type {(number: number) => string} */
export const grouped = (number) => String(Math.round(number)).replace(/\B(?=(\d{3})+$)/g, ',');
/** @type {(number: number, thing: string) => string} */
export const counted = (number, thing) => `${grouped(number)} ${thing}${number === 1 ? '' : 's'}`;
/** @type {(value: number, low: number, high: number) => number} */
export const clamp = (value, low, high) => Math.max(low, Math.min(high, value));
/** @type {(path: string) => string} */
export const fileName = (path) => path.slice(path.lastIndexOf('/') + 1);

/** @type {(part: number, whole: number) => string} */
export function percent(part, whole) {
  const share = whole ? (100 * part) / whole : 0;
  return share > 0 && share < 0.05 ? '<0.1%' : `${share.toFixed(1)}%`;
}

/** @param {number} nanos */
export function duration(nanos, digits = 3) {
  const [scale, unit] = UNITS.find(([scale]) => nanos >= scale) ?? [1, 'ns'];
  return nanos ? `${Number((nanos / scale).toPrecision(digits))} ${unit}` : '0';
}

/**
 * With enough digits to tell its ends apart.
 * @param {Range} range
 */
export function interval({ from, to }) {
  const digits = 3 + Math.max(0, Math.floor(Math.log10(to / (to - from))));
  return `${duration(from, digits)} to ${duration(to, digits)}`;
}

/** @param {number} bytes */
export function size(bytes) {
  const power = clamp(Math.floor(Math.log2(bytes) / 10), 0, SIZES.length - 1);
  return `${Number((bytes / 1024 ** power).toPrecision(3))} ${SIZES[power]}`;
}

/**
 * A weight with its unit.
 * @param {Measure} measure
 * @param {number} weight
 */
export function amount({ name, time, bytes }, weight) {
  if (time) return duration(weight);
  return bytes ? size(weight) : `${grouped(weight)} ${name}`;
}

/**
 * The least of 1, 2, 5, 10, 20 and so on that is not below a number.
 * @param {number} least
 */
export function roundStep(least) {
  const power = 10 ** Math.floor(Math.log10(Math.max(1, least)));
  return [1, 2, 5].map((digit) => digit * power).find((step) => step >= least) ?? 10 * power;
}

/**
 * @param {HTMLElement} axis
 * @param {Range} range
 * @param {number} pixels
 */
export function drawAxis(axis, { from, to }, pixels) {
  const gap = roundStep(((to - from) * 90) / Math.max(pixels, 90));
  const labels = [];
  for (let time = Math.ceil(from / gap) * gap; time < to - 0.4 * gap; time += gap) {
    const label = element('span', '', duration(time, 9));
    label.style.left = `${(pixels * (time - from)) / (to - from)}px`;
    labels.push(label);
  }
  axis.replaceChildren(...labels);
}
