// The lines between panes, which the pointer or the arrow keys move.

import { byId, dispatchKey } from './dom.js';

const KEY_PIXELS = 40;

/**
 * @param {string} handleId
 * @param {string} paneId
 * @param {1 | -1} sign 1 if the pane comes before the handle.
 */
export function makeSplitter(handleId, paneId, sign) {
  const handle = byId(handleId);
  const pane = byId(paneId);
  const isVertical = handle.hasAttribute('aria-orientation');
  const size = () => (isVertical ? pane.offsetWidth : pane.offsetHeight);
  const resize = (/** @type {number} */ pixels) => {
    pane.style.flexBasis = `${Math.max(0, pixels)}px`;
    pane.style.maxHeight = 'none';
  };
  const position = (/** @type {PointerEvent} */ event) => (isVertical ? event.clientX : event.clientY);
  handle.onpointerdown = (down) => {
    const start = size();
    handle.setPointerCapture(down.pointerId);
    handle.onpointermove = (event) => resize(start + sign * (position(event) - position(down)));
    handle.onlostpointercapture = () => (handle.onpointermove = null);
    down.preventDefault();
  };
  const back = () => resize(size() - sign * KEY_PIXELS);
  const forth = () => resize(size() + sign * KEY_PIXELS);
  handle.onkeydown = (event) => dispatchKey(event, { ArrowUp: back, ArrowLeft: back, ArrowDown: forth, ArrowRight: forth });
}
