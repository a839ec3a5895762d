// The lower right pane: all about the picked function.

import { copyName, openMenu } from './actions.js';
import { CallTables } from './calls.js';
import { byId, onChange } from './dom.js';
import { percent } from './format.js';
import { SourceTables } from './source.js';

/** @import { View } from './view.js' */

export class DetailPane {
  /** @param {View} view */
  constructor(view) {
    this.view = view;
    this.calls = new CallTables(view);
    this.source = new SourceTables(view);
    this.update = onChange(() => this.fill());
    byId('copy').onclick = () => copyName(view, view.picked);
    byId('more').onclick = () => {
      const { left, bottom } = byId('more').getBoundingClientRect();
      openMenu(view, view.picked, { clientX: left, clientY: bottom });
    };
  }

  show() {
    const { sums, picked, line, state } = this.view;
    this.update(sums, picked, line, state.detail, state.wide);
  }

  fill() {
    const { profile, sums, picked, state } = this.view;
    byId('picked').textContent = byId('picked').title = picked ? profile.name(picked) : '';
    const shares = `${percent(sums.self[picked], sums.whole)} self, ${percent(sums.total[picked], sums.whole)} total`;
    byId('picked-share').textContent = picked ? shares : '';
    byId('copy').disabled = byId('more').disabled = !picked;
    byId('calls').hidden = state.detail !== 'calls';
    byId('source').hidden = byId('source-note').hidden = state.detail !== 'source';
    if (state.detail === 'source') this.source.show();
    else this.calls.show();
  }

  focus() {
    const { calls, source } = this;
    [calls.callers, source.lines, source.instructions].find(({ root }) => root.offsetParent)?.root.focus();
  }
}
