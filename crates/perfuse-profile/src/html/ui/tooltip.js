// What floats above the page: the tooltip and short messages.

import { KINDS } from '../data/profile.js';
import { byId, element } from './dom.js';
import { clamp } from './format.js';

/** @import { Profile } from '../data/profile.js' */
/** @typedef {{title: string, about?: string, figures: string[]}} Tip */
/** @typedef {{clientX: number, clientY: number}} Point */

const LONGEST_TITLE = 600;
const MESSAGE_SECONDS = 5;
let messageTimer = 0;

/**
 * Shows an element below a point, or above it where the window ends.
 * @param {HTMLElement} floating
 * @param {Point} point
 * @param {number} distance
 */
export function floatAt(floating, { clientX, clientY }, distance) {
  floating.hidden = false;
  const { offsetWidth: width, offsetHeight: height } = floating;
  const top = clientY + distance + height > innerHeight ? clientY - distance - height : clientY + distance;
  floating.style.left = `${clamp(clientX + distance / 2, 0, innerWidth - width - 4)}px`;
  floating.style.top = `${Math.max(0, top)}px`;
}

/**
 * @param {Tip} tip
 * @param {Point} point
 */
export function showTip({ title, about, figures }, point) {
  if (!byId('menu').hidden) return;
  byId('tooltip').replaceChildren(
    element('b', '', title.length > LONGEST_TITLE ? `${title.slice(0, LONGEST_TITLE)}…` : title),
    element('span', 'soft', about ?? ''),
    ...figures.map((figure) => element('span', '', figure)),
  );
  floatAt(byId('tooltip'), point, 16);
}

export function hideTip() {
  byId('tooltip').hidden = true;
}

/**
 * @param {Profile} profile
 * @param {number} fn
 * @param {string[]} figures
 * @returns {Tip}
 */
export function functionTip(profile, fn, figures) {
  const { kind, isInlined } = profile.functions;
  const about = [profile.library(fn), `${KINDS[kind[fn]]} code`, isInlined[fn] && 'inlined'].filter(Boolean);
  return { title: profile.name(fn), about: profile.isFunction(fn) ? about.join(' · ') : '', figures };
}

/** @param {string} text Nothing takes the last message away. */
export function say(text) {
  Object.assign(byId('message'), { textContent: text, hidden: !text });
  clearTimeout(messageTimer);
  messageTimer = setTimeout(() => (byId('message').hidden = true), MESSAGE_SECONDS * 1000);
}
