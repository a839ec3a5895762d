// The sortable tables of functions and of source lines.

const PAGE_ROWS = 100;

/** @typedef {{title: string, width?: string, meaning?: string}} Heading */
/** @typedef {Heading & {weight: (row: number) => number}} WeightColumn */
/** @typedef {(row: number) => string} TextOf */
/** @typedef {Heading & {weight?: undefined, text: TextOf, tip?: TextOf, key?: TextOf, look?: string}} TextColumn `key` sorts it. */

class Table {
  /**
   * @param {View} view
   * @param {string} id
   * @param {(WeightColumn | TextColumn)[]} columns
   * @param {(row: number) => number} fnOf The function that a row picks.
   */
  constructor(view, id, columns, fnOf) {
    this.view = view;
    this.columns = columns;
    this.fnOf = fnOf;
    this.body = element('tbody');
    this.sorted = columns[0];
    this.descending = true;
    /** @type {number[]} */
    this.rows = [];
    this.nothing = '';
    /** How many of the rows are drawn. */
    this.count = 0;
    this.heads = columns.map((column) => {
      const button = element('button', '', column.title), head = element('th', column.weight ? 'number' : '', button);
      head.style.width = column.width ?? 'auto';
      button.title = column.meaning ?? '';
      button.onclick = () => {
        this.descending = column === this.sorted ? !this.descending : !!column.weight;
        this.sorted = column;
        this.show(this.rows, this.nothing);
      };
      return head;
    });
    byId(id).append(element('thead', '', element('tr', '', ...this.heads)), this.body);
    this.body.onkeydown = (event) => this.key(event);
  }

  /**
   * Shows these rows, or else the text `nothing`.
   * @param {number[]} rows
   * @param {string} nothing
   */
  show(rows, nothing) {
    const { sorted, descending, body } = this, sign = descending ? -1 : 1;
    const keyOf = sorted.weight ? sorted.weight : sorted.key ?? sorted.text;
    const keyed = rows.map((row) => ({ key: keyOf(row), row }));
    keyed.sort((a, b) => (a.key < b.key ? -sign : a.key > b.key ? sign : a.row - b.row));
    this.rows = keyed.map(({ row }) => row);
    this.nothing = nothing;
    this.count = 0;
    this.heads.forEach((head, index) => {
      if (this.columns[index] === sorted) head.setAttribute('aria-sort', descending ? 'descending' : 'ascending');
      else head.removeAttribute('aria-sort');
    });
    body.replaceChildren();
    if (rows.length) this.extend();
    else body.append(this.wide(nothing));
  }

  /** @param {Node | string} content */
  wide(content) {
    return element('tr', '', Object.assign(element('td', 'empty', content), { colSpan: this.columns.length }));
  }

  /** Adds the next page of rows, and gives the first of them. */
  extend() {
    const page = this.rows.slice(this.count, 2 * this.count + PAGE_ROWS).map((row) => this.draw(row));
    if (!this.count) page[0].tabIndex = 0;
    this.count += page.length;
    this.body.append(...page);
    if (this.count < this.rows.length) {
      const button = element('button', '', `Show more of ${grouped(this.rows.length)}`), more = this.wide(button);
      button.onclick = () => {
        more.remove();
        this.extend().focus();
      };
      this.body.append(more);
    }
    this.mark();
    return page[0];
  }

  /** @param {number} row */
  draw(row) {
    const { view } = this, { whole } = view.sums;
    const line = element('tr', '', ...this.columns.map((column) => {
      if (!column.weight) {
        const text = column.text(row);
        return Object.assign(element('td', column.look, text.slice(0, 400)), { title: column.tip?.(row) ?? text });
      }
      const weight = column.weight(row), cell = element('td', 'number', weight ? percent(weight, whole) : '–');
      cell.style.setProperty('--share', `${(100 * weight) / whole}%`);
      return Object.assign(cell, { title: amount(view.measure, weight) });
    }));
    line.tabIndex = -1;
    line.dataset.fn = String(this.fnOf(row));
    line.onclick = () => view.pick(view.picked === this.fnOf(row) ? 0 : this.fnOf(row));
    return line;
  }

  mark() {
    for (const line of this.body.rows) line.setAttribute('aria-current', String(line.dataset.fn === `${this.view.picked}`));
  }

  focus() {
    [...this.body.rows].find((line) => line.hasAttribute('tabindex'))?.focus();
  }

  /** @param {KeyboardEvent} event */
  key(event) {
    const line = event.target;
    if (!(line instanceof HTMLTableRowElement)) return;
    if (event.key === 'Enter') line.click();
    else if (event.key === 'ArrowDown') this.body.rows[line.sectionRowIndex + 1]?.focus();
    else if (event.key === 'ArrowUp') this.body.rows[line.sectionRowIndex - 1]?.focus();
    else return;
    event.preventDefault();
  }
}

class Tables {
  /** @param {View} view */
  constructor(view) {
    const { profile } = view, { lines } = profile, file = (/** @type {number} */ line) => profile.strings[lines.file[line]];
    /** @type {(of: 'functions' | 'lines', total: string) => WeightColumn[]} */
    const weights = (of, total) => [
      { title: 'Self', width: '66px', meaning: 'In its own code', weight: (row) => view.sums[of].self[row] },
      { title: 'Total', width: '66px', meaning: total, weight: (row) => view.sums[of].total[row] },
    ];
    this.view = view;
    this.functions = new Table(view, 'functions', [
      ...weights('functions', 'With all that it calls'),
      { title: 'Function', text: (fn) => profile.name(fn) },
      { title: 'Library', width: '22%', look: 'soft', text: (fn) => profile.module(fn) },
    ], (fn) => fn);
    this.lines = new Table(view, 'lines', [
      ...weights('lines', 'With the code that was inlined into it'),
      {
        title: 'Line',
        width: '27%',
        text: (line) => `${file(line).split('/').pop()}:${lines.number[line]}`,
        tip: (line) => `${file(line)}:${lines.number[line]} in ${profile.name(lines.fn[line])}`,
        key: (line) => file(line).split('/').pop() + `${lines.number[line]}`.padStart(10),
      },
      { title: 'Source', look: 'code', text: (line) => profile.sources[line] ?? `in ${profile.name(lines.fn[line])}` },
    ], (line) => lines.fn[line]);
  }

  /**
   * The rows that have weight, and whose function the search finds.
   * @param {Float64Array} totals
   * @param {(row: number) => number} fnOf
   */
  found(totals, fnOf) {
    const { profile, matches } = this.view;
    /** @type {number[]} */
    const rows = [];
    totals.forEach((total, row) => {
      if (total && profile.functions.kind[fnOf(row)] !== HEADING && (!matches || matches[fnOf(row)])) rows.push(row);
    });
    return rows;
  }

  show() {
    const { sums, matches } = this.view;
    this.functions.show(this.found(sums.functions.total, this.functions.fnOf), matches ? 'Nothing matches.' : 'No samples.');
    this.showLines();
  }

  showLines() {
    const { profile, sums, picked } = this.view, { fnOf, body } = this.lines, hadFocus = body.contains(document.activeElement);
    const rows = this.found(sums.lines.total, fnOf).filter((line) => !picked || fnOf(line) === picked);
    this.lines.show(rows, profile.lines.length ? 'No sampled lines here.' : 'Source lines need debug info: build with -g.');
    if (hadFocus) this.lines.focus();
    byId('lines-scope').textContent = picked ? `In ${profile.name(picked)}` : '';
    this.functions.mark();
  }
}
