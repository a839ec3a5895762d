// Elements and numbers. Names reach the page only as text nodes and attribute values, never as markup.

const byId = (id) => document.getElementById(id);

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

const grouped = (number) => Math.round(number).toLocaleString('en-US');
const counted = (number, thing) => `${grouped(number)} ${thing}${number === 1 ? '' : 's'}`;
const clamp = (value, low, high) => Math.max(low, Math.min(high, value));

function percent(part, whole) {
  const share = whole ? (100 * part) / whole : 0;
  return share > 0 && share < 0.05 ? '<0.1%' : `${share.toFixed(1)}%`;
}

function duration(nanos, digits = 3) {
  const [scale, unit] = [[1e9, 's'], [1e6, 'ms'], [1e3, 'µs']].find(([scale]) => nanos >= scale) ?? [1, 'ns'];
  return nanos ? `${Number((nanos / scale).toPrecision(digits))} ${unit}` : '0';
}

/** A weight with its unit. */
const amount = (measure, weight) => (measure.time ? duration(weight) : `${grouped(weight)} ${measure.name}`);
