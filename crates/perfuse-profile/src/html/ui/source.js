// The source lines and the instructions of the picked function, side by side.

import { KERNEL } from '../data/profile.js';
import { byId } from './dom.js';
import { fileName } from './format.js';
import { Table, shareColumn } from './table.js';

/** @import { Instruction, ListedLine } from '../data/profile.js' */
/** @import { View } from './view.js' */

/** @type {(line: {file: string, number: number}) => string} */
const placeOf = ({ file, number }) => `${file}:${number}`;

/**
 * The position of the greatest self cost, or without any, of the greatest total.
 * @param {{self: ArrayLike<number>, total: ArrayLike<number>}} costs
 * @param {number[]} rows
 */
function hottestRow({ self, total }, rows) {
  return rows.reduce((best, row) => ((self[row] - self[best] || total[row] - total[best]) > 0 ? row : best), rows[0] ?? 0);
}

export class SourceTables {
  /** @param {View} view */
  constructor(view) {
    this.view = view;
    this.lines = new Table(view, 'source-lines', false);
    this.instructions = new Table(view, 'instructions', false);
    /** The row of the line whose instructions are marked. */
    this.line = 0;
    /** Brings the marked line's hottest instruction into sight. */
    this.followLine = () => {};
  }

  show() {
    const { view } = this;
    const listing = view.source.listings[view.picked];
    const { lines, costs, wanted } = this.gatherLines(listing?.lines ?? []);
    const instructions = listing?.instructions ?? [];
    const note = listing ? listing.notes.join(' · ') : this.whyNoListing(lines);
    Object.assign(byId('source-note'), { textContent: note, hidden: !note });
    byId('instructions').hidden = !instructions.length;
    byId('source-lines').hidden = !lines.length && instructions.length > 0;
    byId('source').classList.toggle('textless', instructions.length > 0 && lines.every(({ text }) => text === null));
    this.listLines(lines, costs);
    this.listInstructions(instructions, lines, listing?.names ?? []);
    this.line = wanted ?? hottestRow(costs, [...lines.keys()]);
    this.lines.centre(this.line);
    this.followLine();
  }

  /** @param {ListedLine[]} lines */
  whyNoListing(lines) {
    const { profile, isSourceAtHand } = this.view;
    if (!isSourceAtHand) return 'This copy of the page has no source text or machine code; --include source puts them in.';
    if (profile.functions.kind[this.view.picked] === KERNEL) return "The kernel's code is listed only with --include addresses.";
    const shown = lines.length ? 'Only the sampled lines' : 'No listing';
    return `${shown}: its code was not at hand, or it is not among the hottest functions. Try perfuse annotate.`;
  }

  /**
   * The listed lines, then any others that have samples.
   * @param {ListedLine[]} listed
   */
  gatherLines(listed) {
    const { profile, picked, source, lineSums, line: wantedLine } = this.view;
    const { fn, file, number } = profile.lines;
    const sampled = [];
    for (let line = fn.indexOf(picked); line >= 0; line = fn.indexOf(picked, line + 1)) {
      sampled.push({ line, file: profile.strings[file[line]], number: number[line], text: source.lines[line] ?? null });
    }
    sampled.sort((a, b) => (a.file < b.file ? -1 : a.file > b.file ? 1 : a.number - b.number));
    const lines = [...listed];
    const rows = new Map(lines.map((line, row) => [placeOf(line), row]));
    for (const line of sampled) if (!rows.has(placeOf(line))) rows.set(placeOf(line), lines.push(line) - 1);
    const costs = { self: new Float64Array(lines.length), total: new Float64Array(lines.length) };
    let wanted;
    for (const { line, ...place } of sampled) {
      const row = rows.get(placeOf(place)) ?? 0;
      costs.self[row] += lineSums.withInlined[line];
      costs.total[row] += lineSums.total[line];
      if (line === wantedLine) wanted = row;
    }
    return { lines, costs, wanted };
  }

  /** What both tables say of their shares. */
  get whole() {
    const { sums, picked, profile } = this.view;
    return { whole: sums.total[picked], wholeName: profile.nameWithin(picked, 60) };
  }

  /**
   * @param {ListedLine[]} lines
   * @param {{self: Float64Array, total: Float64Array}} costs
   */
  listLines(lines, costs) {
    const texts = lines.map(({ text }) => text ?? '');
    const indent = texts.reduce((least, text) => (text ? Math.min(least, text.search(/\S/)) : least), Infinity);
    const isElsewhere = (/** @type {number} */ row) => lines[row].file !== lines[0].file;
    const mark = (/** @type {number} */ row) => {
      this.line = row;
      this.followLine();
    };
    this.lines.show({
      ...this.whole,
      columns: [
        shareColumn('Self', costs.self),
        shareColumn('Total', costs.total),
        { title: 'Line', pixels: 46, look: 'soft number', text: (row) => String(lines[row].number) },
        {
          title: fileName(lines[0]?.file ?? 'Source'),
          look: 'code',
          text: (row) => (isElsewhere(row) ? `${fileName(lines[row].file)}: ${texts[row].trim()}` : texts[row].slice(indent)),
        },
      ],
      rows: [...lines.keys()],
      nothing: 'No source lines: they need debug info.',
      describe: (row, figures) => ({ title: texts[row].trim(), about: placeOf(lines[row]), figures }),
      isSelected: (row) => row === this.line,
      isAfterGap: (row) => row > 0 && placeOf({ ...lines[row], number: lines[row].number - 1 }) !== placeOf(lines[row - 1]),
      visit: mark,
      enter: mark,
    });
  }

  /**
   * @param {Instruction[]} instructions
   * @param {ListedLine[]} lines
   * @param {string[]} names
   */
  listInstructions(instructions, lines, names) {
    const costs = this.view.lineSums.ofInstructions(this.view.picked, instructions);
    const rows = [...instructions.keys()];
    const targets = new Set(instructions.map(({ target }) => target));
    const mark = (/** @type {number} */ row) => {
      this.line = instructions[row].line ?? -1;
      if (this.line >= 0) this.lines.centre(this.line);
      else this.lines.draw();
    };
    this.followLine = () => {
      const own = rows.filter((row) => instructions[row].line === this.line);
      if (own.length) this.instructions.centre(hottestRow(costs, own));
      else if (!lines.length) this.instructions.centre(hottestRow(costs, rows));
      else this.instructions.draw();
    };
    this.instructions.show({
      ...this.whole,
      columns: [
        shareColumn('Self', costs.self),
        shareColumn('Total', costs.total),
        {
          title: 'Instruction',
          look: 'code',
          text: (row) => {
            const { address, text, inlined } = instructions[row];
            return `${address}${targets.has(address) ? '▸' : ' '} ${text ?? ''}${inlined ? `  ; ${names[inlined[inlined.length - 1]]}` : ''}`;
          },
        },
      ],
      rows,
      nothing: '',
      describe: (row, figures) => {
        const { address, text, line, inlined = [] } = instructions[row];
        const about = line === undefined ? '' : placeOf(lines[line]);
        const calls = inlined.map((name) => `inlined: ${names[name]}`);
        return { title: `${address} ${text ?? ''}`, about, figures: [...calls, ...figures] };
      },
      isSelected: (row) => instructions[row].line === this.line,
      isAfterGap: (row) => Boolean(instructions[row].afterGap),
      visit: mark,
      enter: (row) => {
        const target = instructions.findIndex(({ address }) => address === instructions[row].target);
        mark(target < 0 ? row : target);
        if (target >= 0) this.instructions.centre(target);
      },
    });
  }
}
