// What the reader has chosen, and the parts of the page that follow it.

class View {
  /** @param {Profile} profile */
  constructor(profile) {
    this.profile = profile;
    this.measure = profile.measures[0] ?? { name: 'samples', factors: [] };
    /** @type {Buckets?} */
    this.range = null;
    /** @type {Set<number>} */
    this.threads = new Set();
    /** The function that the graph starts from; 0 is the root. */
    this.picked = 0;
    this.inverted = false;
    /** @type {Int32Array?} For each function, whether the search finds it. */
    this.matches = null;
    this.sums = new Sums(profile, this.measure, this.range, this.threads);
    this.timeline = new Timeline(this);
    this.flame = new Flame(this);
    this.tables = new Tables(this);
    this.setTheme(matchMedia('(prefers-color-scheme: dark)').matches);
    this.introduce();
    this.listen();
    this.timeline.build();
    this.show();
  }

  introduce() {
    const { title, threads, samples, lost, timeline, notes, measures, stacks: [complete, joined, truncated] } = this.profile;
    byId('title').textContent = byId('title').title = title;
    document.title = `${title} – perfuse`;

    const stacks = complete + joined + truncated;
    byId('summary').textContent = [
      counted(samples, 'sample') + (timeline ? ` over ${duration(timeline.span)}` : ''),
      threads.length && counted(threads.length, 'thread'),
      stacks && `${percent(complete, stacks)} of stacks complete`,
      joined && `${percent(joined, stacks)} joined`,
      lost && `${counted(lost, 'record')} lost`,
    ].filter(Boolean).join(' · ');
    byId('notes').hidden = !notes.length;
    notes.forEach((note) => byId('notes').append(element('li', '', note)));
    byId('measure').hidden = !measures.length;
    measures.forEach((measure) => byId('measure').append(element('option', '', measure.name)));
  }

  listen() {
    byId('measure').onchange = () => {
      this.measure = this.profile.measures[byId('measure').selectedIndex];
      this.timeline.build();
      this.select({ threads: new Set() });
    };
    byId('search').oninput = () => this.search();
    byId('theme').onclick = () => this.setTheme(document.documentElement.dataset.theme !== 'dark');
    byId('help').onclick = () => byId('keys').showModal();
    matchMedia('(prefers-color-scheme: dark)').onchange = (event) => this.setTheme(event.matches);
    window.onresize = () => this.flame.zoom(this.flame.top);
    document.onkeydown = (event) => this.key(event);
  }

  /** @param {boolean} dark */
  setTheme(dark) {
    document.documentElement.dataset.theme = dark ? 'dark' : 'light';
    this.timeline.paint();
  }

  /**
   * Changes the time range or the threads.
   * @param {{range?: Buckets?, threads?: Set<number>}} change
   */
  select(change) {
    Object.assign(this, change);
    this.sums = new Sums(this.profile, this.measure, this.range, this.threads);
    this.show();
  }

  show() {
    this.timeline.show();
    this.flame.build(this.flame.top.path);
    this.showMatches();
  }

  /** @param {number} fn */
  pick(fn) {
    this.picked = fn;
    this.flame.build();
    this.tables.showLines();
  }

  invert() {
    this.inverted = !this.inverted;
    this.flame.build();
  }

  search() {
    const text = byId('search').value, pattern = /^\/(.+)\/$/.exec(text)?.[1], lower = text.toLowerCase();
    let finds = (/** @type {string} */ name) => name.toLowerCase().includes(lower);
    try {
      const expression = pattern && new RegExp(pattern);
      if (expression) finds = (name) => expression.test(name);
    } catch {
      // What is no valid expression is searched for as it stands.
    }
    this.matches = text ? this.profile.functions.name.map((name, fn) => Number(fn > 0 && finds(this.profile.strings[name]))) : null;
    this.showMatches();
  }

  showMatches() {
    const { matches, sums } = this;
    byId('matched').textContent = matches ? `${percent(sums.through(matches), sums.whole)} match` : '';
    this.flame.highlight();
    this.tables.show();
  }

  undo() {
    const search = byId('search');
    if (search.value || document.activeElement === search) {
      search.value = '';
      search.blur();
      this.search();
    } else if (this.picked || this.flame.top.parent) {
      this.pick(0);
    } else {
      this.select({ range: null, threads: new Set() });
    }
  }

  /** @param {KeyboardEvent} event */
  key(event) {
    if (event.ctrlKey || event.metaKey || event.altKey || byId('keys').open) return;
    /** @type {Record<string, () => void>} */
    const everywhere = { Escape: () => this.undo() };
    /** @type {Record<string, () => void>} */
    const inSearch = { Enter: () => this.tables.functions.focus() };
    /** @type {Record<string, () => void>} */
    const elsewhere = {
      '/': () => {
        byId('search').focus();
        byId('search').select();
      },
      '?': () => byId('help').click(),
      i: () => this.invert(),
      t: () => byId('theme').click(),
      1: () => byId('tracks').focus(),
      2: () => byId('flame').focus(),
      3: () => this.tables.functions.focus(),
      4: () => this.tables.lines.focus(),
    };
    const action = everywhere[event.key] ?? (event.target === byId('search') ? inSearch : elsewhere)[event.key];
    if (action) {
      event.preventDefault();
      action();
    }
  }
}

new View(new Profile(JSON.parse(byId('names').textContent), byId('numbers').textContent));
