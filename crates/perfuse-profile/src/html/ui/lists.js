// The lower left pane: all functions, or all source lines.

import { byId, onChange } from './dom.js';
import { fileName } from './format.js';
import { Table, shareColumn, weighed } from './table.js';
import { functionTip } from './tooltip.js';

/** @import { Profile } from '../data/profile.js' */
/** @import { Column } from './table.js' */
/** @import { View } from './view.js' */

/** @type {(profile: Profile, title: string) => Column} */
export const functionColumn = (profile, title) => ({
  title,
  text: (fn, characters) => profile.nameWithin(fn, characters),
  kind: (fn) => profile.functions.kind[fn],
});

export class ListPane {
  /** @param {View} view */
  constructor(view) {
    this.view = view;
    this.tables = { functions: new Table(view, 'functions', true), lines: new Table(view, 'lines', true) };
    this.updateFunctions = onChange(() => this.listFunctions());
    this.updateLines = onChange(() => this.listLines());
    this.redraw = onChange(() => this.table.draw());
    this.marks = view.marks;
  }

  get table() {
    return this.view.state.list === 'lines' ? this.tables.lines : this.tables.functions;
  }

  show() {
    const { state, sums, marks, picked } = this.view;
    byId('functions').hidden = state.list !== 'functions';
    byId('lines').hidden = state.list !== 'lines';
    if (state.list === 'lines') this.updateLines(sums, marks);
    else this.updateFunctions(sums, marks);
    if (marks !== this.marks) this.table.centre(0);
    this.marks = marks;
    this.redraw(this.table.contents, picked, this.view.line);
  }

  listFunctions() {
    const { view } = this;
    const { profile, sums, marks } = view;
    this.tables.functions.show({
      columns: [
        shareColumn('Self', sums.self),
        shareColumn('Total', sums.total),
        functionColumn(profile, 'Function'),
        { title: 'Library', pixels: 96, look: 'soft', text: (fn) => profile.library(fn) },
      ],
      rows: weighed(sums.total).filter((fn) => profile.isFunction(fn) && (!marks || marks[fn])),
      whole: sums.whole,
      nothing: marks ? 'Nothing matches.' : 'No samples.',
      describe: (fn, figures) => functionTip(profile, fn, figures),
      fnOf: (fn) => fn,
      isSelected: (fn) => fn === view.picked,
      visit: (fn) => view.change({ picked: fn }, 'rows'),
      enter: (fn) => view.change({ picked: fn }),
    });
  }

  listLines() {
    const { view } = this;
    const { profile, sums, lineSums, marks } = view;
    const { fn, file, number } = profile.lines;
    const place = (/** @type {number} */ line) => `${profile.strings[file[line]]}:${number[line]}`;
    /** @type {(line: number, gesture?: string) => void} */
    const pick = (line, gesture) => {
      view.line = line;
      view.change({ picked: fn[line], detail: 'source' }, gesture);
    };
    this.tables.lines.show({
      columns: [
        shareColumn('Self', lineSums.self),
        shareColumn('Total', lineSums.total),
        { title: 'Line', pixels: 140, text: (line) => fileName(place(line)), kind: (line) => profile.functions.kind[fn[line]] },
        {
          title: 'Source',
          look: 'code',
          text: (line, characters) => view.source.lines[line]?.trim() ?? `in ${profile.nameWithin(fn[line], characters - 3)}`,
        },
      ],
      rows: weighed(lineSums.total).filter((line) => !marks || marks[fn[line]]),
      whole: sums.whole,
      nothing: profile.lines.length ? 'No sampled lines here.' : 'Source lines need debug info: build with -g.',
      describe: (line, figures) => ({ title: place(line), about: `in ${profile.name(fn[line])}`, figures }),
      fnOf: (line) => fn[line],
      isSelected: (line) => line === view.line && fn[line] === view.picked,
      visit: (line) => pick(line, 'rows'),
      enter: pick,
    });
  }
}
