// The stacks as the reader wants them: with functions merged or hidden, recursion folded, or time charged to own code.

import { lookUp, recycled } from './arrays.js';
import { OWN } from './profile.js';

/** @import { Profile } from './profile.js' */
/** @import { Subject } from './state.js' */

/**
 * For each function, whether it is one of the subjects.
 * @param {Profile} profile
 * @param {Subject[]} subjects
 */
function markSubjects({ functions: { length, library } }, subjects) {
  const marks = new Uint8Array(length);
  for (const { fn, isLibrary } of subjects) {
    marks[fn] = 1;
    if (isLibrary) library.forEach((name, other) => (marks[other] |= Number(name === library[fn])));
  }
  return marks;
}

/**
 * For each entry, whether its stack passes through a hidden function; null if none is hidden.
 * @param {Profile} profile
 * @param {Subject[]} hidden
 */
export function findDropped(profile, hidden) {
  const { call, length } = profile.entries;
  return hidden.length ? lookUp(call, stacksThrough(profile, markSubjects(profile, hidden)), new Uint8Array(length)) : null;
}

/** Which calls are left by merging functions, and by charging to own code. */
export class Edited {
  /**
   * @param {Profile} profile
   * @param {Subject[]} merged
   * @param {boolean} chargesOwn Whether a stack that has frames of own code keeps only those.
   */
  constructor(profile, merged, chargesOwn) {
    const isMerged = markSubjects(profile, merged);
    const { kind } = profile.functions;
    this.profile = profile;
    this.isMerged = isMerged;
    /** For each function, whether libraries are charged to it; null if they are not charged. */
    this.isOwn = chargesOwn ? isMerged.map((isGone, fn) => Number(!isGone && kind[fn] === OWN)) : null;
    /** For each call, the nearest above it that is left in its stacks. */
    this.caller = merged.length ? callersWithout(profile, isMerged, 'callers') : profile.calls.parent;
    if (this.isOwn) this.caller = this.ownCallers(this.isOwn);
  }

  /**
   * Whether the function is taken out of stacks that had it.
   * @param {number} fn
   */
  mayLack(fn) {
    return this.isMerged[fn] === 1 || this.isOwn?.[fn] === 0;
  }

  /** @param {Uint8Array} isOwn */
  ownCallers(isOwn) {
    const { profile, caller } = this;
    const { length, value: fn } = profile.calls;
    const isForeign = isOwn.map((own, other) => Number(!own && profile.isFunction(other)));
    const callers = callersWithout(profile, isForeign, 'own callers');
    for (let call = 1; call < length; call++) if (!isOwn[fn[call]]) callers[call] = caller[call];
    return callers;
  }
}

/**
 * For each call, the nearest above it that is not of a marked function.
 * @param {Profile} profile
 * @param {Uint8Array} marks
 * @param {string} purpose
 */
function callersWithout(profile, marks, purpose) {
  const { length, parent, value: fn } = profile.calls;
  const callers = recycled(Int32Array, purpose, length);
  for (let call = 1; call < length; call++) callers[call] = marks[fn[parent[call]]] ? callers[parent[call]] : parent[call];
  return callers;
}

/**
 * For each call, whether it or one above it is of a marked function.
 * @param {Profile} profile
 * @param {Uint8Array} marks
 */
function stacksThrough(profile, marks) {
  const { length, value: fn, end } = profile.calls;
  const isThrough = recycled(Uint8Array, 'through', length);
  for (let call = 1; call < length; call++) {
    if (!marks[fn[call]]) continue;
    isThrough.fill(1, call, end[call]);
    call = end[call] - 1;
  }
  return isThrough;
}

/** The innermost frame of own code in each stack. It can be far above the leaf, and is found once for all entries. */
class InnermostOwn {
  /**
   * @param {Profile} profile
   * @param {Uint8Array} isOwn For each function.
   */
  constructor({ calls, stacks, sites, locations }, isOwn) {
    /** For each location; -1 if it has no own code. */
    this.site = locations.site.map((site) => {
      while (site >= 0 && !isOwn[sites.fn[site]]) site = sites.outer[site];
      return site;
    });
    const hasOwn = Uint8Array.from(this.site, (site) => Number(site >= 0));
    this.call = nearestMarked(calls, isOwn, 'innermost own calls');
    this.stack = nearestMarked(stacks, hasOwn, 'innermost own stacks');
  }
}

/**
 * For each node of a tree, itself or the nearest above it whose value is marked; 0 if there is none.
 * @param {{length: number, parent: Int32Array, value: Int32Array}} tree
 * @param {Uint8Array} marks
 * @param {string} purpose
 */
function nearestMarked({ length, parent, value }, marks, purpose) {
  const nearest = recycled(Int32Array, purpose, length);
  for (let node = 1; node < length; node++) nearest[node] = marks[value[node]] ? node : nearest[parent[node]];
  return nearest;
}

/** Where the stack of each entry ends, and which frame has its self cost. */
export class Ends {
  /**
   * @param {Edited} edited
   * @param {boolean} inlinedApart Whether an inlined function has the self cost, and not the one that holds it.
   */
  constructor(edited, inlinedApart) {
    const { length } = edited.profile.entries;
    this.call = recycled(Int32Array, 'last calls', length);
    this.stack = recycled(Int32Array, 'last stacks', length);
    /** -1 if all frames are merged. */
    this.site = recycled(Int32Array, 'last sites', length);
    this.charged = recycled(Int32Array, 'charged calls', length);
    this.cut(edited);
    if (!inlinedApart) this.chargeHolders(edited);
  }

  /** @param {Edited} edited */
  cut({ profile, isMerged, isOwn }) {
    const { entries, calls: { parent: caller }, stacks: { parent: outerStack, value: location } } = profile;
    const { sites: { fn, outer }, locations: { site: innermost } } = profile;
    const own = isOwn && new InnermostOwn(profile, isOwn);
    const isKept = isMerged.map((merged) => 1 - merged);
    const { call: calls, stack: stacks, site: sites, charged } = this;
    for (let entry = 0; entry < calls.length; entry++) {
      let call = entries.call[entry];
      let stack = entries.stack[entry];
      let site = innermost[location[stack]];
      const mayEnd = isOwn && own?.call[call] ? isOwn : isKept;
      if (own?.call[call] && entries.passed[entry] <= 0) {
        call = own.call[call];
        stack = own.stack[stack];
        site = own.site[location[stack]];
      }
      // The two trees are climbed in step: a location has one call for each of its sites.
      // The graph keeps the frames that a wait or an allocation passes, but they get no cost of their own.
      let last = -1;
      for (let toPass = entries.passed[entry]; site >= 0 && (toPass > 0 || !mayEnd[fn[site]]); toPass--) {
        if (last < 0 && mayEnd[fn[site]]) last = call;
        call = caller[call];
        site = outer[site];
        if (site < 0 && (stack = outerStack[stack])) site = innermost[location[stack]];
      }
      calls[entry] = last < 0 ? call : last;
      charged[entry] = call;
      stacks[entry] = stack;
      sites[entry] = site;
    }
  }

  /** @param {Edited} edited */
  chargeHolders({ profile: { sites: { fn, outer }, calls: { parent: caller }, entries: { passed } }, isMerged, isOwn }) {
    const { site: sites, charged } = this;
    for (let entry = 0; entry < charged.length; entry++) {
      let call = charged[entry];
      if (sites[entry] < 0 || passed[entry] >= 0 || isOwn?.[fn[sites[entry]]]) continue;
      for (let site = outer[sites[entry]]; site >= 0; site = outer[site]) {
        call = caller[call];
        if (!isMerged[fn[site]]) charged[entry] = call;
      }
    }
  }
}

/** The tree that graphs draw. Its nodes are calls: all but the merged ones, and if it is folded, the recursive ones. */
export class GraphTree {
  /**
   * @param {Edited} edited
   * @param {boolean} isFolded
   */
  constructor({ profile, isMerged, caller }, isFolded) {
    const { outermost, calls: { length } } = profile;
    const parent = isFolded ? lookUp(caller, outermost, recycled(Int32Array, 'folded callers', length)) : caller;
    this.profile = profile;
    this.isFolded = isFolded;
    this.parent = parent;
    /** The first child of each node, and then the next; 0 for none. */
    this.child = recycled(Int32Array, 'children', length);
    this.sibling = recycled(Int32Array, 'siblings', length);
    this.link(isMerged);
  }

  /** @param {Uint8Array} isMerged */
  link(isMerged) {
    const { parent, child, sibling, isFolded, profile: { outermost, calls: { length, value: fn } } } = this;
    for (let call = 1; call < length; call++) {
      if (isMerged[fn[call]] || (isFolded && outermost[call] !== call)) continue;
      sibling[call] = child[parent[call]];
      child[parent[call]] = call;
    }
  }

  /**
   * The node that shows a call which is not merged.
   * @param {number} call
   */
  nodeOf(call) {
    return this.isFolded ? this.profile.outermost[call] : call;
  }
}
