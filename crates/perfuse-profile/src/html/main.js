// What the reader has chosen, and the parts of the page that follow it.

class View {
  constructor(profile) {
    const measure = profile.measures[0] ?? { name: 'samples', factors: [] };
    // `picked` is the function that the graph starts from; 0 is the root.
    Object.assign(this, { profile, measure, range: null, threads: new Set(), picked: 0, inverted: false, matches: null });
    this.timeline = new Timeline(this);
    this.flame = new Flame(this);
    this.tables = new Tables(this);
    this.setTheme(matchMedia('(prefers-color-scheme: dark)').matches);
    this.introduce();
    this.listen();
    this.timeline.build();
    this.select({});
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
    byId('measure').onchange = (event) => {
      this.measure = this.profile.measures[event.target.selectedIndex];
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

  setTheme(dark) {
    document.documentElement.dataset.theme = dark ? 'dark' : 'light';
    this.timeline.paint();
  }

  /** Changes the time range or the threads. */
  select(change) {
    Object.assign(this, change);
    this.sums = new Sums(this.profile, this.measure, this.range, this.threads);
    this.timeline.show();
    this.flame.build(this.flame.top?.path);
    this.showMatches();
  }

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
    let finds = (name) => name.toLowerCase().includes(lower);
    try {
      const expression = pattern && new RegExp(pattern);
      if (expression) finds = (name) => expression.test(name);
    } catch {
      // What is no valid expression is searched for as it stands.
    }
    this.matches = text ? this.profile.functions.name.map((name, fn) => fn > 0 && finds(this.profile.strings[name])) : null;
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

  key(event) {
    if (event.ctrlKey || event.metaKey || event.altKey || byId('keys').open) return;
    const everywhere = { Escape: () => this.undo() };
    const inSearch = { Enter: () => this.tables.functions.focus() };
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
