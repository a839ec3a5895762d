// What can be done with a function, from its menu or by a key.

import { byId, dispatchKey, element } from './dom.js';
import { floatAt, hideTip, say } from './tooltip.js';

/** @import { Point } from './tooltip.js' */
/** @import { View } from './view.js' */
/** @typedef {(view: View, fn: number) => void} Action */

/** @type {Action} */
export function copyName(view, fn) {
  const refused = () => say('The browser allows no copying here. A click on the name above the calls selects all of it.');
  if (!navigator.clipboard) return refused();
  navigator.clipboard.writeText(view.profile.name(fn)).then(() => say('Copied the name.'), refused);
}

/** @type {Action} */
function focusOn(view, fn) {
  const { graph } = view.state;
  view.change({ focus: fn, zoom: [], picked: fn, graph: graph === 'chart' ? 'flame' : graph, wide: false });
}

/** @type {(verb: 'merge' | 'hide', isLibrary: boolean) => Action} */
const editing = (verb, isLibrary) => (view, fn) => {
  const { profile, state: { [verb]: subjects, focus, picked } } = view;
  const isGone = (/** @type {number} */ other) => (isLibrary ? profile.library(other) === profile.library(fn) : other === fn);
  const rest = subjects.filter((subject) => subject.isLibrary !== isLibrary || !isGone(subject.fn));
  view.change({
    [verb]: [...rest, { fn, isLibrary }],
    picked: isGone(picked) ? 0 : picked,
    ...(focus > 0 && isGone(focus) && { focus: 0, zoom: [] }),
  });
};

/** @type {{key: string, label: (library: string) => string, run: Action}[]} */
export const ACTIONS = [
  { key: 'c', label: () => 'Copy the whole name', run: copyName },
  { key: 'f', label: () => 'Focus the graph on all calls of the function', run: focusOn },
  { key: 'm', label: () => 'Merge the function into its callers', run: editing('merge', false) },
  { key: 'h', label: () => 'Hide the stacks through the function', run: editing('hide', false) },
  { key: 'M', label: (library) => `Merge ${library} into its callers`, run: editing('merge', true) },
  { key: 'H', label: (library) => `Hide the stacks through ${library}`, run: editing('hide', true) },
];

/**
 * @param {View} view
 * @param {number} fn
 * @param {Point | MouseEvent} point
 */
export function openMenu(view, fn, point) {
  if (!view.profile.isFunction(fn)) return;
  if (point instanceof Event) point.preventDefault();
  view.change({ picked: fn });
  const menu = byId('menu');
  const opener = /** @type {HTMLElement | null} */ (document.activeElement);
  const close = () => {
    menu.hidden = true;
    opener?.focus({ preventScroll: true });
  };
  const items = ACTIONS.map(({ key, label, run }) => {
    const item = element('button', '', label(view.profile.library(fn)), element('kbd', '', key));
    item.role = 'menuitem';
    item.onclick = () => {
      close();
      run(view, fn);
    };
    item.onblur = ({ relatedTarget }) => (menu.hidden ||= !menu.contains(/** @type {Node | null} */ (relatedTarget)));
    // Some browsers give a button no focus on a click, and the menu would close before the click ends.
    item.onmousedown = (event) => event.preventDefault();
    return item;
  });
  const step = (/** @type {number} */ by) => () => {
    const current = items.findIndex((item) => item === document.activeElement);
    items.at((current + by) % items.length)?.focus();
  };
  const byKey = Object.fromEntries(ACTIONS.map(({ key }, index) => [key, () => items[index].click()]));
  menu.onkeydown = (event) => dispatchKey(event, { ...byKey, Escape: close, ArrowDown: step(1), ArrowUp: step(-1) });
  menu.replaceChildren(...items);
  hideTip();
  floatAt(menu, point, 2);
  items[0].focus();
}
