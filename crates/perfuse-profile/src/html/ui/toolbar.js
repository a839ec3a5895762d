// The tabs and switches of all panes, the legend, and the list of what is merged or hidden.

import { sumBy } from '../data/arrays.js';
import { HEADING, KINDS, OWN } from '../data/profile.js';
import { EDITS, SWITCHES, TAB_GROUPS } from '../data/state.js';
import { byId, element, onChange } from './dom.js';
import { percent } from './format.js';

/** @import { View } from './view.js' */

export class Toolbar {
  /** @param {View} view */
  constructor(view) {
    const { kind, isInlined } = view.profile.functions;
    this.view = view;
    this.tabs = TAB_GROUPS.flatMap((group) => {
      const buttons = /** @type {NodeListOf<HTMLButtonElement>} */ (document.querySelectorAll(`[data-group=${group}] button`));
      return [...buttons].map((button) => ({ group, button }));
    });
    for (const { group, button } of this.tabs) button.onclick = () => view.change({ [group]: button.value });
    for (const name of SWITCHES) byId(name).onclick = () => view.change({ [name]: !view.state[name] });
    byId('own').hidden = !kind.includes(OWN);
    byId('inlined').hidden = !isInlined.includes(1);
    const present = KINDS.filter((_, number) => number !== HEADING && kind.includes(number));
    this.waiting = element('li', 'waiting', 'waiting');
    byId('legend').append(...present.map((name) => {
      const item = element('li', '', name);
      item.style.setProperty('--swatch', `var(--${name})`);
      return item;
    }), this.waiting);
    this.updateEdits = onChange(() => this.showEdits());
  }

  show() {
    const { state, profile, measure, sums } = this.view;
    for (const { group, button } of this.tabs) button.setAttribute('aria-selected', String(state[group] === button.value));
    for (const name of SWITCHES) byId(name).setAttribute('aria-pressed', String(state[name]));
    document.body.classList.toggle('wide', state.wide);
    this.waiting.hidden = !measure.factors.some((factors, event) => profile.names.waits[event] && factors.includes(1));
    this.updateEdits(state.merge, state.hide, sums);
  }

  showEdits() {
    const { view } = this;
    const { profile, state, sums, weightsInRange } = view;
    const buttons = EDITS.flatMap((verb) => state[verb].map((subject) => {
      const name = subject.isLibrary ? profile.library(subject.fn) : profile.nameWithin(subject.fn, 52);
      const button = element('button', '', `${verb === 'merge' ? 'Merged' : 'Hidden'}: ${name} ×`);
      button.title = 'Undo';
      button.onclick = () => view.change({ [verb]: state[verb].filter((other) => other !== subject) });
      return button;
    }));
    byId('edits').hidden = !buttons.length;
    byId('edits').replaceChildren(...buttons);
    if (!state.hide.length) return;
    const ofThreads = sumBy(weightsInRange, profile.entries.thread, profile.threads.length);
    const threads = state.threads.length ? state.threads : [...ofThreads.keys()];
    const all = threads.reduce((sum, thread) => sum + ofThreads[thread], 0);
    byId('edits').append(element('span', 'hint', `Shares are of the ${percent(sums.whole, all)} that is left`));
  }
}
