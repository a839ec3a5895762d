// The style sheet's colours, for canvases.

import { KINDS } from '../data/profile.js';
import { element, freshPen } from './dom.js';

const STRIPE_TILE = 7;

/** @typedef {ReturnType<typeof readPalette>} Palette */

export function readPalette() {
  const style = getComputedStyle(document.documentElement);
  const colour = (/** @type {string} */ name) => style.getPropertyValue(`--${name}`);
  return {
    kinds: KINDS.map(colour),
    narrow: colour('narrow'),
    match: colour('match'),
    running: colour('running'),
    line: colour('line'),
    accent: colour('accent'),
    waiting: stripes(colour('stripe')),
  };
}

/** @param {string} colour */
function stripes(colour) {
  const tile = element('canvas');
  const pen = freshPen(tile, STRIPE_TILE, STRIPE_TILE);
  pen.strokeStyle = colour;
  for (const shift of [-STRIPE_TILE, 0, STRIPE_TILE]) {
    pen.moveTo(shift - 1, STRIPE_TILE + 1);
    pen.lineTo(shift + STRIPE_TILE + 1, -1);
  }
  pen.stroke();
  const pattern = /** @type {CanvasPattern} */ (pen.createPattern(tile, 'repeat'));
  pattern.setTransform(new DOMMatrix().scale(1 / devicePixelRatio));
  return pattern;
}
