// The keys that work everywhere, and the list of all keys.

import { ACTIONS } from './actions.js';
import { byId, dispatchKey, element } from './dom.js';

/** @import { View } from './view.js' */
/** @typedef {{key: string, label: string, run?: () => unknown}} Key One without an action belongs to a pane. */

/** @param {View} view */
function undo(view) {
  const { search, wide, focus, zoom, range, threads } = view.state;
  if (search || document.activeElement === byId('search')) {
    byId('search').blur();
    view.change({ search: '' });
  } else if (wide) {
    view.change({ wide: false });
  } else if (focus || zoom.length) {
    view.change({ focus: 0, zoom: [] });
  } else if (range || threads.length) {
    view.change({ range: null, threads: [] });
  }
}

/**
 * @param {View} view
 * @returns {Key[]}
 */
function listKeys(view) {
  /** @type {(group: 'graph' | 'detail', tab: string, otherwise: string) => () => void} */
  const toggle = (group, tab, otherwise) => () => view.change({ [group]: view.state[group] === tab ? otherwise : tab });
  const press = (/** @type {string} */ id) => () => byId(id).hidden || byId(id).click();
  const search = () => {
    byId('search').focus();
    byId('search').select();
  };
  return [
    { key: '/', label: 'Search functions and libraries: text, a|b or /expression/i', run: search },
    { key: 'Escape', label: 'Undo the search, then the zoom, then the selection', run: () => undo(view) },
    { key: 'i', label: 'Invert the flame graph', run: toggle('graph', 'inverted', 'flame') },
    { key: 'o', label: 'Stacks over time', run: toggle('graph', 'chart', 'flame') },
    { key: 's', label: 'Source and instructions, or calls', run: toggle('detail', 'source', 'calls') },
    { key: 'w', label: 'Give those the window', run: press('wide') },
    { key: 'u', label: 'Charge libraries to own code', run: press('own') },
    { key: 'r', label: 'Fold recursion', run: press('fold') },
    ...ACTIONS.map(({ key, label, run }) => {
      return { key, label: label('the library'), run: () => view.picked && run(view, view.picked) };
    }),
    { key: '1', label: 'Go to the timeline', run: () => byId('tracks').focus({ preventScroll: true }) },
    { key: '2', label: 'Go to the graph', run: () => byId('graph').focus() },
    { key: '3', label: 'Go to the list', run: () => view.list.table.root.focus() },
    { key: '4', label: 'Go to the calls or the source', run: () => view.detail.focus() },
    { key: '← ↑ ↓ →', label: 'Move among frames or rows; move the time range, or with Shift resize it' },
    { key: 'Enter', label: 'Zoom to the frame, pick the function, or follow the jump' },
    { key: 'Backspace', label: 'Zoom out' },
    { key: 't', label: 'Light or dark', run: press('theme') },
    { key: '?', label: 'This list', run: press('help') },
  ];
}

/** @param {View} view */
export function listenToKeys(view) {
  const keys = listKeys(view);
  const actions = Object.fromEntries(keys.map(({ key, run }) => [key, run]));
  const inSearch = { Escape: actions.Escape, Enter: actions[3] };
  for (const { key, label } of keys) {
    byId('key-list').append(element('dt', '', element('kbd', '', key)), element('dd', '', label));
  }
  byId('help').onclick = () => byId('keys').showModal();
  document.onkeydown = (event) => byId('keys').open || dispatchKey(event, event.target === byId('search') ? inSearch : actions);
}
