// Holds the state, keeps it in the URL, derives the sums from it, and has every part of the page follow it.

import { Search } from '../../script/search.js';
import { LineSums } from '../data/lines.js';
import { Edited, Ends, GraphTree, findDropped } from '../data/shape.js';
import { Links } from '../data/state.js';
import { Sums, leaveOut, selectThreads } from '../data/sums.js';
import { Address } from './address.js';
import { DetailPane } from './detail.js';
import { memo, onChange } from './dom.js';
import { clamp, roundStep } from './format.js';
import { GraphPane } from './graph.js';
import { Header } from './header.js';
import { listenToKeys } from './keys.js';
import { ListPane } from './lists.js';
import { readPalette } from './palette.js';
import { makeSplitter } from './splitter.js';
import { Timeline } from './timeline.js';
import { Toolbar } from './toolbar.js';
import { say } from './tooltip.js';

/** @import { Found } from '../../script/search.js' */
/** @import { Profile, Range, Source } from '../data/profile.js' */
/** @import { State } from '../data/state.js' */

/**
 * A constructor as a function that keeps its last result.
 * @type {<Inputs extends unknown[], Value>(Class: new (...inputs: Inputs) => Value) => (...inputs: Inputs) => Value}
 */
const memoNew = (Class) => memo((...inputs) => new Class(...inputs));

export class View {
  /**
   * @param {Profile} profile
   * @param {Source | undefined} withheld From the private file beside the page.
   */
  constructor(profile, withheld) {
    this.profile = profile;
    this.source = withheld ?? profile.names.source;
    this.isSourceAtHand = Boolean(withheld) || !profile.names.withholds;
    this.links = new Links(profile);
    this.state = this.links.read('').state;
    this.address = new Address(() => this.followUrl());
    /** The source line that was picked last, or -1. */
    this.line = -1;
    this.kept = {
      edited: memoNew(Edited),
      ends: memoNew(Ends),
      tree: memoNew(GraphTree),
      weights: memo(profile.weigh.bind(profile)),
      dropped: memo(findDropped),
      left: memo(leaveOut),
      selected: memo(selectThreads),
      sums: memoNew(Sums),
      lineSums: memoNew(LineSums),
    };

    /** @type {Found} */
    this.found = {};
    /** @type {Uint8Array | null} For each function, whether the search finds it or its library. */
    this.marks = null;
    const { name, library } = profile.functions;
    const texts = [...new Set([...name, ...library])].filter((string) => string >= 0);
    const search = new Search(texts.map((string) => profile.strings[string]), (found) => this.mark(texts, found));
    this.updateSearch = onChange(() => search.find(this.state.search));
    this.isShowing = false;

    const dark = matchMedia('(prefers-color-scheme: dark)');
    document.documentElement.dataset.theme = dark.matches ? 'dark' : 'light';
    dark.onchange = () => this.setTheme(dark.matches);
    this.palette = readPalette();
    this.list = new ListPane(this);
    this.detail = new DetailPane(this);
    this.parts = [new Header(this), new Toolbar(this), new Timeline(this), new GraphPane(this), this.list, this.detail];
    makeSplitter('below-timeline', 'timeline', 1);
    makeSplitter('above-lower', 'lower', -1);
    makeSplitter('beside-list', 'list', 1);
    listenToKeys(this);
    // On a way back, the browser may fill the controls with what they once held.
    window.onpageshow = () => this.show();
    this.followUrl();
  }

  get measure() {
    return this.profile.measures[this.state.measure];
  }

  /** @returns {Edited} */
  get edited() {
    return this.kept.edited(this.profile, this.state.merge, this.state.own);
  }

  /** @returns {GraphTree} */
  get tree() {
    return this.kept.tree(this.edited, this.state.fold);
  }

  /** @returns {Float64Array} By entry, hidden or not. */
  get weightsInRange() {
    return this.kept.weights(this.measure, this.state.range);
  }

  /** @returns {Uint8Array | null} By entry. */
  get isDropped() {
    return this.kept.dropped(this.profile, this.state.hide);
  }

  /** @returns {ReturnType<typeof leaveOut>} The weights in the range that are not hidden, of all threads. */
  get weights() {
    return this.kept.left(this.profile, this.weightsInRange, this.isDropped);
  }

  /** @returns {Sums} */
  get sums() {
    const { kept, edited, state: { inlined, threads } } = this;
    return kept.sums(edited, kept.ends(edited, inlined), kept.selected(this.profile, this.weights.ofEntries, threads));
  }

  /** @returns {LineSums} */
  get lineSums() {
    return this.kept.lineSums(this.sums);
  }

  get picked() {
    return this.state.picked || this.sums.hottest;
  }

  /**
   * @param {Partial<State>} change
   * @param {string} gesture Changes in a row that name the same gesture are one step for Back.
   */
  change(change, gesture = '') {
    const isOtherGraph = (change.graph ?? this.state.graph) !== this.state.graph;
    this.state = { ...this.state, ...(isOtherGraph && { zoom: [] }), ...change };
    this.address.go(this.links.write(this.state), gesture);
    this.show();
  }

  followUrl() {
    const { state, unknown } = this.links.read(location.hash.slice(1));
    const same = Object.entries(this.state).filter(([name, value]) => {
      return JSON.stringify(value) === JSON.stringify(state[/** @type {keyof State} */ (name)]);
    });
    // The sums of what did not change are kept.
    this.state = { ...state, ...Object.fromEntries(same) };
    this.address.arrive(this.links.write(this.state));
    this.show();
    if (unknown.length) say(`This profile lacks what the link names under: ${unknown.join(', ')}.`);
  }

  show() {
    this.isShowing = true;
    this.updateSearch(this.state.search);
    this.isShowing = false;
    this.parts.forEach((part) => part.show());
  }

  /**
   * @param {number[]} texts The strings that were searched.
   * @param {Found} found
   */
  mark(texts, found) {
    const { functions, strings } = this.profile;
    const isFound = new Uint8Array(strings.length);
    found.marks?.forEach((mark, index) => (isFound[texts[index]] = mark));
    this.found = found;
    const marks = Uint8Array.from(functions.name, (name, fn) => fn && isFound[name] | isFound[functions.library[fn]]);
    this.marks = found.marks ? marks : null;
    if (!this.isShowing) this.show();
  }

  /** @param {boolean} isDark */
  setTheme(isDark) {
    document.documentElement.dataset.theme = isDark ? 'dark' : 'light';
    this.palette = readPalette();
    this.show();
  }

  /**
   * A range with round ends that lie within the recording; null if it is the whole.
   * @param {Range} range
   * @param {number} precision
   */
  snap({ from, to }, precision = (to - from) / 1000) {
    const { span, names } = this.profile;
    const slot = names.timeline?.slot ?? 1;
    const step = slot * roundStep(precision / slot);
    const start = clamp(Math.round(from / step), 0, Math.ceil(span / step) - 1) * step;
    const end = to > span - step / 2 ? span : Math.min(span, Math.max(Math.round(to / step) * step, start + step));
    return start > 0 || end < span ? { from: start, to: end } : null;
  }
}
