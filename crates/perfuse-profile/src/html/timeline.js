// One lane for each thread. Dragging selects a time range, and a thread's name selects the thread.

/** The lighter threads share the last lane. */
const MOST_LANES = 48;

class Timeline {
  /** @param {View} view */
  constructor(view) {
    this.view = view;
    this.tracks = byId('tracks');
    /** @type {{threads: number[], button: HTMLElement, canvas: HTMLCanvasElement, weights: Float64Array}[]} */
    this.lanes = [];
    if (!view.profile.timeline) return;
    byId('timeline').hidden = false;
    byId('clear').onclick = () => view.select({ range: null, threads: new Set() });
    this.tracks.onpointerdown = (event) => this.drag(event);
    this.tracks.onkeydown = (event) => this.key(event);
    new ResizeObserver(() => this.paint()).observe(this.tracks);
  }

  /** Makes the lanes for the current measure. */
  build() {
    const { profile, measure } = this.view;
    if (!profile.timeline) return;
    const totals = new Float64Array(profile.threads.length);
    profile.entryWeights(measure).forEach((weight, entry) => (totals[profile.entries.thread[entry]] += weight));
    const whole = totals.reduce((sum, weight) => sum + weight, 0);
    const order = [...totals.keys()].filter((thread) => totals[thread]).sort((a, b) => totals[b] - totals[a]);
    const groups = order.slice(0, MOST_LANES).map((thread) => [thread]);
    if (order.length > MOST_LANES) groups[MOST_LANES - 1] = order.slice(MOST_LANES - 1);
    const laneOfThread = new Int32Array(totals.length);
    groups.forEach((threads, lane) => threads.forEach((thread) => (laneOfThread[thread] = lane)));
    const weights = profile.lanes(measure, laneOfThread, Math.max(groups.length, 1));

    this.lanes.forEach((lane) => lane.canvas.remove());
    this.lanes = groups.map((threads, index) => {
      const [name, pid, tid] = profile.threads[threads[0]], alone = threads.length === 1;
      const share = percent(threads.reduce((sum, thread) => sum + totals[thread], 0), whole);
      const label = element('span', '', alone ? name : counted(threads.length, 'other thread'));
      const button = element('button', 'lane-name', label, element('span', 'soft', alone ? `${tid ?? ''}` : ''));
      button.append(element('span', 'number', share));
      if (alone) button.title = `${name}: thread ${tid ?? 'unknown'} of process ${pid ?? 'unknown'}`;
      button.onclick = () => this.toggle(threads);
      return { threads, button, canvas: element('canvas'), weights: weights[index] };
    });
    byId('lane-names').replaceChildren(...this.lanes.map((lane) => lane.button));
    byId('range').before(...this.lanes.map((lane) => lane.canvas));
    this.paint();
  }

  /** @param {number[]} threads */
  toggle(threads) {
    const chosen = new Set(this.view.threads), had = chosen.has(threads[0]);
    threads.forEach((thread) => (had ? chosen.delete(thread) : chosen.add(thread)));
    this.view.select({ threads: chosen });
  }

  paint() {
    const { profile } = this.view, pixels = this.tracks.clientWidth;
    if (!profile.timeline || !pixels) return;
    const { buckets, width } = profile.timeline;
    // Columns of too few samples would show the sampling rate and not the program.
    const busiest = profile.samples / Math.min(this.lanes.length || 1, 8);
    const step = Math.ceil(buckets / clamp(busiest / 12, 25, pixels / 3));
    const columns = this.lanes.map(({ weights }) => Array.from({ length: Math.ceil(buckets / step) }, (_, column) => {
      return weights.subarray(column * step, (column + 1) * step).reduce((sum, weight) => sum + weight, 0);
    }));
    const peak = Math.max(...columns.map((lane) => Math.max(...lane)));
    const colour = getComputedStyle(this.tracks).getPropertyValue('--accent');
    this.lanes.forEach(({ canvas }, lane) => {
      const across = (canvas.width = pixels * devicePixelRatio), high = (canvas.height = 21 * devicePixelRatio);
      const pen = canvas.getContext('2d'), left = (/** @type {number} */ column) => Math.round((column * step * across) / buckets);
      if (!pen) return;
      Object.assign(pen, { fillStyle: colour, globalAlpha: 0.65 });
      columns[lane].forEach((weight, column) => {
        const height = weight && Math.max(1, (0.85 * high * weight) / peak);
        pen.fillRect(left(column), high - height, left(column + 1) - left(column), height);
      });
    });

    const span = buckets * width, least = Math.max(1, (span * 90) / pixels), power = 10 ** Math.floor(Math.log10(least));
    const gap = [1, 2, 5].map((digit) => digit * power).find((gap) => gap >= least) ?? 10 * power;
    byId('axis').replaceChildren(...Array.from({ length: Math.ceil(span / gap - 0.4) }, (_, tick) => {
      const label = element('span', '', duration(tick * gap));
      label.style.left = `${(100 * tick * gap) / span}%`;
      return label;
    }));
  }

  /** Shows what is selected. During a drag, `range` is ahead of the sums. */
  show(range = this.view.range) {
    const { profile, threads } = this.view;
    if (!profile.timeline) return;
    const { buckets, width } = profile.timeline, parts = [], box = byId('range');
    box.hidden = !range;
    if (range) {
      const [from, to] = range.map((bucket) => (100 * bucket) / buckets);
      Object.assign(box.style, { left: `${from}%`, width: `${to - from}%` });
      parts.push(range.map((bucket) => duration(bucket * width, 5)).join(' to '));
    }
    if (threads.size) parts.push(counted(threads.size, 'thread'));
    byId('selection').textContent = parts.join(', ') || 'Drag to select a time range, or pick threads';
    byId('clear').disabled = !parts.length;
    for (const lane of this.lanes) {
      lane.button.setAttribute('aria-pressed', String(threads.has(lane.threads[0])));
      lane.canvas.classList.toggle('off', threads.size > 0 && !threads.has(lane.threads[0]));
    }
  }

  /** @param {PointerEvent} down */
  drag(down) {
    if (down.button !== 0) return;
    const { tracks, view } = this, { buckets } = view.profile, box = tracks.getBoundingClientRect();
    const edge = (/** @type {PointerEvent} */ event) => clamp(Math.round(((event.clientX - box.left) / box.width) * buckets), 0, buckets);
    /** @type {(event: PointerEvent) => Buckets?} */
    const rangeTo = (event) => {
      const [from, to] = [edge(down), edge(event)].sort((a, b) => a - b);
      return Math.abs(event.clientX - down.clientX) > 2 && from < to ? [from, to] : null;
    };
    const end = (/** @type {Buckets?} */ range) => {
      tracks.onpointermove = tracks.onpointerup = tracks.onpointercancel = null;
      view.select({ range });
    };
    tracks.setPointerCapture(down.pointerId);
    tracks.onpointermove = (event) => this.show(rangeTo(event));
    tracks.onpointerup = (event) => end(rangeTo(event));
    tracks.onpointercancel = () => end(view.range);
  }

  /** @param {KeyboardEvent} event */
  key(event) {
    const direction = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (!direction || event.altKey) return;
    event.preventDefault();
    const { buckets } = this.view.profile, step = Math.ceil(buckets / 20);
    let [from, to] = this.view.range ?? (direction > 0 ? [0, step] : [buckets - step, buckets]);
    if (this.view.range && event.shiftKey) {
      to = clamp(to + direction * step, Math.min(from + step, to), buckets);
    } else if (this.view.range) {
      const move = clamp(direction * step, -from, buckets - to);
      [from, to] = [from + move, to + move];
    }
    this.view.select({ range: [from, to] });
  }
}
