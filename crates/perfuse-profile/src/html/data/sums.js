// The sums over whatever part of the profile is selected.

import { addUp, lookUp, recycled, sumBy } from './arrays.js';

/** @import { Profile } from './profile.js' */
/** @import { Edited, Ends, GraphTree } from './shape.js' */

/**
 * The weights of the entries without the hidden stacks, and the same by thread.
 * @param {Profile} profile
 * @param {Float64Array} weights
 * @param {Uint8Array | null} isDropped
 */
export function leaveOut({ entries: { length, thread }, threads }, weights, isDropped) {
  const left = isDropped ? recycled(Float64Array, 'not hidden', length) : weights;
  if (isDropped) for (let entry = 0; entry < length; entry++) left[entry] = isDropped[entry] ? 0 : weights[entry];
  return { ofEntries: left, ofThreads: sumBy(left, thread, threads.length) };
}

/**
 * The weights of the entries, with those of other threads set to zero.
 * @param {Profile} profile
 * @param {Float64Array} weights
 * @param {number[]} threads None stands for all.
 */
export function selectThreads(profile, weights, threads) {
  if (!threads.length) return weights;
  const { length, thread } = profile.entries;
  const isSelected = new Uint8Array(profile.threads.length);
  threads.forEach((selected) => (isSelected[selected] = 1));
  const selected = recycled(Float64Array, 'selected', length);
  for (let entry = 0; entry < length; entry++) selected[entry] = weights[entry] * isSelected[thread[entry]];
  return selected;
}

/**
 * The total of each function: that of its outermost calls.
 * @param {Profile} profile
 * @param {Float64Array} callTotals
 */
function sumOutermost({ outermost, calls: { length, value: fn }, functions }, callTotals) {
  const totals = new Float64Array(functions.length);
  for (let call = 0; call < length; call++) if (outermost[call] === call) totals[fn[call]] += callTotals[call];
  return totals;
}

/** The weight of every call and function. Recursion counts once. */
export class Sums {
  /**
   * @param {Edited} edited
   * @param {Ends} ends
   * @param {Float64Array} weights Of the entries.
   */
  constructor(edited, ends, weights) {
    const { profile, caller } = edited;
    const { length, value: fn } = profile.calls;
    const callTotals = addUp(sumBy(weights, ends.call, length, 'call totals'), caller);
    const charged = lookUp(ends.charged, fn, recycled(Int32Array, 'charged functions', weights.length));
    this.profile = profile;
    this.edited = edited;
    this.ends = ends;
    this.weights = weights;
    this.callTotals = callTotals;
    this.whole = callTotals[0];
    this.self = sumBy(weights, charged, profile.functions.length);
    this.total = sumOutermost(profile, callTotals);
    /** The function with the greatest self cost, or 0. */
    this.hottest = this.findHottest();
  }

  findHottest() {
    const { self, total } = this;
    let best = 0;
    for (let fn = 1; fn < self.length; fn++) {
      if (!self[fn] || !this.profile.isFunction(fn)) continue;
      if (!best || (self[fn] - self[best] || total[fn] - total[best]) > 0) best = fn;
    }
    return best;
  }

  /**
   * The weight of the stacks that have at least one of the marked functions.
   * @param {Uint8Array} marks
   */
  through(marks) {
    const { length, value: fn } = this.profile.calls;
    const { callTotals, edited: { caller } } = this;
    const isThrough = recycled(Uint8Array, 'through', length);
    let weight = 0;
    for (let call = 1; call < length; call++) {
      isThrough[call] = isThrough[caller[call]] | marks[fn[call]];
      if (isThrough[call] && !isThrough[caller[call]]) weight += callTotals[call];
    }
    return weight;
  }

  /**
   * For each function, the weight of the stacks in which it calls `middle`, and of those in which `middle` calls it.
   * @param {number} middle
   */
  neighbours(middle) {
    const { length, value: fn, end } = this.profile.calls;
    const { callTotals, edited: { caller } } = this;
    const tally = () => ({ weights: new Float64Array(this.total.length), countedTo: new Int32Array(this.total.length) });
    const callers = tally();
    const callees = tally();
    /** @type {(side: typeof callers, other: number, call: number) => void} */
    const count = (side, other, call) => {
      if (!callTotals[call] || call < side.countedTo[other]) return;
      side.countedTo[other] = end[call];
      side.weights[other] += callTotals[call];
    };
    for (let call = 1; call < length; call++) {
      if (fn[call] === middle && caller[call]) count(callers, fn[caller[call]], call);
      if (fn[caller[call]] === middle) count(callees, fn[call], call);
    }
    return { callers: callers.weights, callees: callees.weights };
  }
}

/** @typedef {{all: Float64Array, waiting: Float64Array | null}} NodeWeights */

/** The weights of the nodes of a graph, and how much of each is waiting. */
export class GraphSums {
  /**
   * @param {Sums} sums
   * @param {GraphTree} tree
   */
  constructor(sums, tree) {
    const { profile, ends, weights, callTotals } = sums;
    const waits = profile.hasWaits ? weights.map((weight, entry) => weight * profile.isWait[entry]) : null;
    this.profile = profile;
    this.tree = tree;
    this.sums = sums;
    this.waits = waits?.some(Boolean) ? waits : null;
    /** @type {NodeWeights} */
    this.total = {
      all: tree.isFolded ? addUp(this.sumAt(weights, ends.call, 'folded totals'), tree.parent) : callTotals,
      waiting: this.waits && addUp(this.sumAt(this.waits, ends.call, 'waiting totals'), tree.parent),
    };
    /** @type {NodeWeights | undefined} */
    this.knownSelf = undefined;
  }

  get self() {
    const { weights, ends: { charged } } = this.sums;
    return (this.knownSelf ??= {
      all: this.sumAt(weights, charged, 'self'),
      waiting: this.waits && this.sumAt(this.waits, charged, 'waiting self'),
    });
  }

  /**
   * @param {Float64Array} weights
   * @param {Int32Array} calls
   * @param {string} purpose
   */
  sumAt(weights, calls, purpose) {
    const { outermost } = this.profile;
    const nodes = this.tree.isFolded ? lookUp(calls, outermost, recycled(Int32Array, 'folded ends', calls.length)) : calls;
    return sumBy(weights, nodes, outermost.length, purpose);
  }
}
