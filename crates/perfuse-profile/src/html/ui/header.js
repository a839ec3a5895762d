// The top of the page: what was recorded, the doubts about it, the measure, the search and the theme.

import { byId, element, onChange } from './dom.js';
import { counted, duration, percent } from './format.js';
import { say } from './tooltip.js';

/** @import { Names } from '../data/profile.js' */
/** @import { View } from './view.js' */

/** @param {Names} names */
function summarise({ samples, timeline, threads, lost, stacks: { complete, joined, truncated } }) {
  const stacks = complete + joined + truncated;
  return [
    counted(samples, 'sample') + (timeline ? ` over ${duration(timeline.span)}` : ''),
    threads.length && counted(threads.length, 'thread'),
    stacks && `${percent(complete, stacks)} of stacks complete`,
    joined && `${percent(joined, stacks)} joined`,
    lost && `${counted(lost, 'record')} lost`,
  ].filter(Boolean).join(' · ');
}

/**
 * The first two have a line each, until all are asked for.
 * @param {string[]} notes
 */
function showNotes(notes) {
  const button = byId('all-notes');
  byId('doubts').hidden = !notes.length;
  byId('notes').append(...notes.map((note) => Object.assign(element('li', '', note), { title: note })));
  button.textContent = counted(notes.length, 'note');
  button.onclick = () => button.setAttribute('aria-expanded', String(byId('notes').classList.toggle('open')));
}

export class Header {
  /** @param {View} view */
  constructor(view) {
    const { names, measures } = view.profile;
    this.view = view;
    document.title = `${names.title} – perfuse`;
    byId('title').textContent = byId('title').title = names.title;
    byId('summary').textContent = byId('summary').title = summarise(names);
    showNotes(names.notes);
    byId('measure').append(...measures.map((measure) => element('option', '', measure.name)));
    byId('measure').onchange = () => view.change({ measure: byId('measure').selectedIndex });
    byId('search').oninput = () => view.change({ search: byId('search').value }, 'search');
    byId('theme').onclick = () => view.setTheme(document.documentElement.dataset.theme !== 'dark');
    this.updateFound = onChange(() => this.showFound());
  }

  show() {
    const { state, found, sums } = this.view;
    byId('measure').selectedIndex = state.measure;
    if (byId('search').value !== state.search) byId('search').value = state.search;
    this.updateFound(found, sums);
  }

  showFound() {
    const { found: { status, reason }, marks, sums } = this.view;
    const hadProblem = byId('search').getAttribute('aria-invalid') === 'true';
    byId('matched').textContent = marks ? `${percent(sums.through(marks), sums.whole)} match` : status ?? '';
    byId('search').setAttribute('aria-invalid', String(Boolean(reason)));
    byId('search').title = reason ?? '';
    if (reason || hadProblem) say(reason ?? '');
  }
}
