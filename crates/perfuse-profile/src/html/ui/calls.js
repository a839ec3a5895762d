// The callers and the callees of the picked function, side by side.

import { functionColumn } from './lists.js';
import { Table, shareColumn, weighed } from './table.js';
import { functionTip } from './tooltip.js';

/** @import { View } from './view.js' */

export class CallTables {
  /** @param {View} view */
  constructor(view) {
    this.view = view;
    this.callers = new Table(view, 'callers', true);
    this.callees = new Table(view, 'callees', true);
  }

  show() {
    const { picked, sums } = this.view;
    const none = new Float64Array(0);
    const { callers, callees } = picked ? sums.neighbours(picked) : { callers: none, callees: none };
    this.list(this.callers, 'Called by', callers, 'No callers.');
    this.list(this.callees, 'Calls', callees, 'No callees.');
  }

  /**
   * @param {Table} table
   * @param {string} title
   * @param {Float64Array} weights
   * @param {string} nothing
   */
  list(table, title, weights, nothing) {
    const { view } = this;
    const { profile, sums, picked } = view;
    table.show({
      columns: [shareColumn('Share', weights), functionColumn(profile, title)],
      rows: weighed(weights),
      whole: sums.total[picked],
      wholeName: profile.nameWithin(picked, 60),
      nothing,
      describe: (fn, figures) => functionTip(profile, fn, figures),
      fnOf: (fn) => fn,
      enter: (fn) => profile.isFunction(fn) && view.change({ picked: fn }),
    });
    table.centre(0);
  }
}
