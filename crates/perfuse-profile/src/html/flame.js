// The flame graph. Callers are above their callees, or below them when it is inverted.

const ROW = 20;
/** Limits that keep a graph of millions of frames, or of a deep recursion, quick to draw. Zooming in shows the rest. */
const NARROWEST = 0.002, MOST_FRAMES = 6000, MOST_ABOVE = 40;

/** @typedef {{frame: Frame, left: number, width: number, above?: boolean}} Place In parts of the whole width. */

class Flame {
  /** @param {View} view */
  constructor(view) {
    this.view = view;
    this.box = byId('flame');
    /** @type {WeakMap<EventTarget, Frame>} */
    this.frameOf = new WeakMap();
    /** @type {Map<Frame, Place & {box: HTMLElement, depth: number}>} */
    this.shown = new Map();
    /** @type {Place[][]} */
    this.rows = [];
    const empty = new Frame(view.sums, false, null, 0);
    this.root = empty;
    this.top = empty;
    this.chosen = empty;
    const under = (/** @type {Event} */ event) => event.target && this.frameOf.get(event.target);
    this.box.onclick = (event) => {
      const frame = under(event);
      if (frame) this.zoom(frame);
    };
    this.box.onmouseover = (event) => this.describe(under(event) ?? this.chosen);
    this.box.onmouseleave = () => this.describe(this.chosen);
    this.box.onkeydown = (event) => this.key(event);
    byId('reset').onclick = () => view.pick(0);
    byId('invert').onclick = () => view.invert();
  }

  /**
   * Starts from the current sums, zoomed as far along `path` as they go.
   * @param {number[]} path
   */
  build(path = []) {
    const { sums, picked, inverted } = this.view;
    this.root = sums.root(picked, inverted);
    this.zoom(this.root.follow(path));
  }

  /** @param {Frame} top */
  zoom(top) {
    const { profile, picked, inverted, sums } = this.view;
    this.top = top;
    this.shown = new Map();
    const above = [];
    for (let frame = top.parent; frame; frame = frame.parent) {
      if (above.length < MOST_ABOVE || !frame.parent) above.push(frame);
    }
    this.rows = above.reverse().map((frame) => [{ frame, left: 0, width: 1, above: true }]);
    let row = top.total ? [{ frame: top, left: 0, width: 1 }] : [];
    for (let count = 0; row.length && count < MOST_FRAMES; row = this.below(row)) {
      this.rows.push(row);
      count += row.length;
    }

    const frames = Object.assign(element('div'), { id: 'frames' }), pixels = this.box.clientWidth;
    frames.style.height = `${this.rows.length * ROW}px`;
    this.rows.forEach((row, depth) => row.forEach((place) => frames.append(this.draw(place, depth, pixels))));
    const nothing = !profile.samples ? 'The recording has no samples.' : 'No samples in this selection.';
    if (!top.total) frames.append(element('p', 'empty', nothing));
    this.box.replaceChildren(frames);
    if (row.length) this.box.append(element('p', 'empty', 'Zoom in to see deeper frames.'));

    const whole = inverted ? 'Running functions first, their callers below' : 'Click a frame to zoom';
    const one = `${inverted ? 'Who calls' : 'What is called by'} ${profile.name(picked)}`;
    byId('scope').textContent = picked ? `${one} (${percent(this.root.total, sums.whole)})` : whole;
    byId('reset').disabled = !picked && top === this.root;
    byId('invert').setAttribute('aria-pressed', String(inverted));
    this.highlight();
    // The start-up code of threads can fill the window, so it begins a little above where the graph branches out.
    const branching = this.rows.findIndex((row) => row.length > 3);
    this.box.scrollTop = Math.max(0, (top.parent || picked ? above.length : branching) - 4) * ROW;
    this.choose(top);
  }

  /** @param {Place[]} row */
  below(row) {
    const next = [];
    for (let { frame, left } of row) {
      for (const child of frame.children) {
        const width = child.total / this.top.total;
        if (width < NARROWEST) break;
        next.push({ frame: child, left, width });
        left += width;
      }
    }
    return next;
  }

  /**
   * @param {Place} place
   * @param {number} depth
   * @param {number} pixels
   */
  draw(place, depth, pixels) {
    const { profile } = this.view, { frame, left, width } = place;
    const name = profile.name(frame.fn), kind = profile.functions.kind[frame.fn];
    const box = element('div', `frame${kind === HEADING ? ' heading' : ''}${place.above ? ' above' : ''}`);
    if (width * pixels > 24) box.textContent = name.slice(0, 400);
    // A function keeps its colour from one profile to the next: warm in a program, cool in the kernel.
    let hash = 0;
    for (let at = 0; at < Math.min(name.length, 80); at++) hash = (hash * 31 + name.charCodeAt(at)) >>> 0;
    box.style.cssText = `left:${100 * left}%;width:${100 * width}%;top:${depth * ROW}px;--hue:${(kind ? 175 : 8) + (hash % 40)}`;
    box.setAttribute('role', 'treeitem');
    box.setAttribute('aria-level', String(frame.depth + 1));
    this.frameOf.set(box, frame);
    this.shown.set(frame, Object.assign(place, { box, depth }));
    return box;
  }

  highlight() {
    const { matches } = this.view;
    this.box.classList.toggle('searching', !!matches);
    for (const [frame, { box }] of this.shown) box.classList.toggle('match', !!matches?.[frame.fn]);
  }

  /** @param {Frame} frame */
  choose(frame) {
    for (const name of ['id', 'aria-selected']) this.shown.get(this.chosen)?.box.removeAttribute(name);
    this.chosen = frame;
    const box = this.shown.get(frame)?.box;
    box?.setAttribute('id', 'chosen');
    box?.setAttribute('aria-selected', 'true');
    this.box.setAttribute('aria-activedescendant', box ? 'chosen' : '');
    this.describe(frame);
  }

  /** @param {Frame} frame */
  describe(frame) {
    const { profile, measure, sums, inverted } = this.view;
    if (!frame.total) return byId('detail').replaceChildren();
    const parts = [`${amount(measure, frame.total)}, ${percent(frame.total, sums.whole)} of all`];
    if (frame.parent?.parent) parts.push(`${percent(frame.total, frame.parent.total)} of the frame above`);
    const self = inverted ? 0 : frame.nodes.reduce((sum, node) => sum + sums.nodes.self[node], 0);
    if (self) parts.push(`${amount(measure, self)} in itself`);
    if (profile.module(frame.fn)) parts.push(profile.module(frame.fn));
    byId('detail').replaceChildren(element('b', '', profile.name(frame.fn)), element('span', 'soft', parts.join(' · ')));
  }

  /** @param {KeyboardEvent} event */
  key(event) {
    const place = this.shown.get(this.chosen);
    if (!place || event.altKey) return;
    const row = this.rows[place.depth], beside = (/** @type {number} */ step) => row[row.indexOf(place) + step]?.frame;
    /** @type {Record<string, () => Frame | null | undefined>} */
    const moves = {
      ArrowUp: () => (place.above || this.chosen === this.top ? this.rows[place.depth - 1]?.[0].frame : this.chosen.parent),
      ArrowDown: () => (place.above ? this.rows[place.depth + 1][0].frame : this.chosen.children[0]),
      ArrowLeft: () => beside(-1),
      ArrowRight: () => beside(1),
    };
    if (event.key in moves) {
      const next = moves[event.key]();
      if (next && this.shown.has(next)) this.choose(next);
      this.shown.get(this.chosen)?.box.scrollIntoView({ block: 'nearest' });
    } else if (event.key === 'Enter') {
      this.zoom(this.chosen);
    } else if (event.key === 'Backspace') {
      this.zoom(this.top.parent ?? this.top);
    } else {
      return;
    }
    event.preventDefault();
  }
}
