// All that the reader has chosen, and its form in the URL.

/** @import { Profile, Range } from './profile.js' */
/** @typedef {number | {from: number, to: number}} Step A function, or a block of frames by their ranks. */
/** @typedef {{fn: number, isLibrary: boolean}} Subject A function, or all those in its library. */
/**
 * A state is never changed, so a field that is the same object has the same value.
 * @typedef {object} State
 * @property {number} measure
 * @property {Range | null} range
 * @property {number[]} threads None stands for all.
 * @property {Subject[]} merge
 * @property {Subject[]} hide
 * @property {number} focus The function that the graph starts from; 0 is the root.
 * @property {Step[]} zoom The path from there to the frame that has the whole width.
 * @property {number} picked The function whose details are shown; 0 for the hottest.
 * @property {string} search
 * @property {boolean} own
 * @property {boolean} fold
 * @property {boolean} inlined
 * @property {boolean} wide Whether the details have the place of the graph and the list.
 * @property {string} graph
 * @property {string} list
 * @property {string} detail
 */

export const EDITS = /** @type {const} */ (['merge', 'hide']);
export const SWITCHES = /** @type {const} */ (['own', 'fold', 'inlined', 'wide']);
export const TAB_GROUPS = /** @type {const} */ (['graph', 'list', 'detail']);
/** The first of each is the default. */
const TABS = { graph: ['flame', 'inverted', 'chart'], list: ['functions', 'lines'], detail: ['calls', 'source'] };

/** Turns states into fragments and back. These name things, not their numbers, so a link outlives a new recording. */
export class Links {
  /** @param {Profile} profile */
  constructor(profile) {
    this.profile = profile;
    /** @type {Map<string, number> | undefined} */
    this.functionsByKey = undefined;
    /** An event that was asked for twice has its number after its name. */
    this.measureKeys = profile.measures.map(({ name }, index, all) => {
      return all.findIndex((other) => other.name === name) === index ? name : `${name} ${index}`;
    });
    this.threadKeys = profile.threads.map(({ pid, tid }) => (pid === tid ? `${tid}` : `${pid}.${tid}`));
  }

  /**
   * A hash (FNV-1a) of the function's library and name, since a path of whole names is too long to paste.
   * @param {number} fn
   */
  keyOf(fn) {
    const text = `${this.profile.library(fn)} ${this.profile.name(fn)}`;
    let hash = 0x811c9dc5;
    for (let at = 0; at < text.length; at++) hash = Math.imul(hash ^ text.charCodeAt(at), 0x01000193);
    return (hash >>> 0).toString(36);
  }

  /** @param {string} key */
  functionOf(key) {
    this.functionsByKey ??= new Map(Array.from(this.profile.functions.name, (_, fn) => [this.keyOf(fn), fn]));
    return this.functionsByKey.get(key) ?? -1;
  }

  /** @param {State} state */
  write(state) {
    const fields = new URLSearchParams();
    /** @type {(name: string, value: unknown) => void} */
    const put = (name, value) => void (value && fields.append(name, String(value)));
    put('measure', state.measure && this.measureKeys[state.measure]);
    put('range', state.range && `${(state.range.from / 1e9).toFixed(6)}-${(state.range.to / 1e9).toFixed(6)}`);
    put('threads', state.threads.map((thread) => this.threadKeys[thread]).join('_'));
    put('search', state.search);
    TAB_GROUPS.forEach((group) => put(group, state[group] !== TABS[group][0] && state[group]));
    SWITCHES.forEach((name) => put(name, Number(state[name])));
    for (const verb of EDITS) {
      for (const { fn, isLibrary } of state[verb]) {
        if (isLibrary) put(`${verb}-library`, this.profile.library(fn));
        else put(verb, this.keyOf(fn));
      }
    }
    put('function', state.picked && this.keyOf(state.picked));
    put('focus', state.focus && this.keyOf(state.focus));
    put('zoom', state.zoom.map((step) => (typeof step === 'number' ? this.keyOf(step) : `${step.from}-${step.to}`)).join('_'));
    return fields.toString();
  }

  /**
   * The state, and the names of the fields that mean nothing in this profile.
   * @param {string} fragment
   */
  read(fragment) {
    const { profile } = this;
    const fields = new URLSearchParams(fragment);
    /** @type {Set<string>} */
    const unknown = new Set();
    /** @type {(name: string, find: (key: string) => number, keys?: string[]) => number[]} */
    const known = (name, find, keys = fields.getAll(name)) => {
      const found = keys.map(find);
      if (found.includes(-1)) unknown.add(name);
      return found.filter((number) => number >= 0);
    };
    const words = (/** @type {string} */ name) => fields.get(name)?.split('_') ?? [];
    const byKey = (/** @type {string} */ key) => this.functionOf(key);
    const realByKey = (/** @type {string} */ key) => (profile.isFunction(byKey(key)) ? byKey(key) : -1);
    const byLibrary = (/** @type {string} */ name) => profile.functions.library.findIndex((it) => profile.strings[it] === name);
    const tab = (/** @type {keyof TABS} */ group) => TABS[group][known(group, (key) => TABS[group].indexOf(key))[0] ?? 0];
    const subjects = (/** @type {string} */ verb) => [
      ...known(verb, realByKey).map((fn) => ({ fn, isLibrary: false })),
      ...known(`${verb}-library`, byLibrary).map((fn) => ({ fn, isLibrary: true })),
    ];
    const range = this.readRange(fields.get('range'));
    if (fields.has('range') && !range) unknown.add('range');

    /** @type {State} */
    const state = {
      measure: known('measure', (key) => this.measureKeys.indexOf(key))[0] ?? 0,
      range,
      threads: known('threads', (key) => this.threadKeys.indexOf(key), [...new Set(words('threads'))]),
      merge: subjects('merge'),
      hide: subjects('hide'),
      focus: known('focus', realByKey)[0] ?? 0,
      zoom: words('zoom').map((word) => {
        const [from, to] = word.split('-').map(Number);
        return to > from ? { from, to } : known('zoom', byKey, [word])[0] ?? 0;
      }),
      picked: known('function', realByKey)[0] ?? 0,
      search: fields.get('search') ?? '',
      own: fields.has('own'),
      fold: fields.has('fold'),
      inlined: fields.has('inlined'),
      wide: fields.has('wide'),
      graph: tab('graph'),
      list: tab('list'),
      detail: tab('detail'),
    };
    return { state, unknown: [...unknown] };
  }

  /** @param {string | null} text */
  readRange(text) {
    const [from, end] = (text ?? '').split('-').map((seconds) => 1000 * Math.round(Number(seconds) * 1e6));
    // The end of the recording is no whole microsecond.
    const to = end > this.profile.span - 1000 ? this.profile.span : end;
    return from < to ? { from, to } : null;
  }
}
