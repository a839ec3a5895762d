// The sums by source line and by instruction, from the tree of locations.

import { addUp, sumBy } from './arrays.js';

/** @import { Instruction } from './profile.js' */
/** @import { Sums } from './sums.js' */
/** @typedef {{self: Float64Array, total: Float64Array}} StackSums */

export class LineSums {
  /** @param {Sums} sums */
  constructor(sums) {
    const { profile: { stacks, sites, lines }, ends, weights, edited: { isOwn } } = sums;
    /** @type {(of: Float64Array, purpose: string) => StackSums} */
    const sumStacks = (of, purpose) => ({
      self: sumBy(of, ends.stack, stacks.length, `${purpose} self`),
      total: addUp(sumBy(of, ends.stack, stacks.length, `${purpose} totals`), stacks.parent),
    });
    const uncharged = isOwn && weights.map((weight, entry) => (isOwn[sites.fn[ends.site[entry]]] ? 0 : weight));
    this.sums = sums;
    this.all = sumStacks(weights, 'stack');
    /** Where libraries are charged to own code, their lines are only in the stacks that have none. */
    this.library = uncharged ? sumStacks(uncharged, 'library stack') : this.all;
    /** In the line's own code. */
    this.self = new Float64Array(lines.length);
    /** With the code that was inlined into it. */
    this.withInlined = new Float64Array(lines.length);
    /** With all that it calls. A line counts once in a stack, however often recursion passes it. */
    this.total = new Float64Array(lines.length);
    this.addSelf();
    this.addTotals(this.all.total, this.library.total);
  }

  addSelf() {
    const { profile: { sites, lines }, ends, weights, edited: { isOwn } } = this.sums;
    const countedFor = new Int32Array(lines.length).fill(-1);
    sumBy(weights, ends.site, sites.length).forEach((weight, innermost) => {
      if (sites.line[innermost] >= 0) this.self[sites.line[innermost]] += weight;
      for (let site = innermost; weight && site >= 0; site = sites.outer[site]) {
        const line = sites.line[site];
        const isLeftOut = isOwn?.[sites.fn[innermost]] && !isOwn[sites.fn[site]];
        if (line < 0 || isLeftOut || countedFor[line] === innermost) continue;
        countedFor[line] = innermost;
        this.withInlined[line] += weight;
      }
    });
  }

  /**
   * @param {Float64Array} ownTotals
   * @param {Float64Array} libraryTotals
   */
  addTotals(ownTotals, libraryTotals) {
    const { profile: { stacks, locations, sites, lines }, edited: { isOwn, isMerged } } = this.sums;
    const { length, value: location, end } = stacks;
    const { outer, fn } = sites;
    const { site: innermost } = locations;
    const { total } = this;
    const lineOf = sites.line.map((line, site) => (isMerged[fn[site]] ? -1 : line));
    const countedTo = new Int32Array(lines.length);
    for (let stack = 1; stack < length; stack++) {
      if (!ownTotals[stack]) continue;
      for (let site = innermost[location[stack]]; site >= 0; site = outer[site]) {
        const line = lineOf[site];
        if (line < 0 || stack < countedTo[line]) continue;
        countedTo[line] = end[stack];
        total[line] += isOwn && isOwn[fn[site]] ? ownTotals[stack] : libraryTotals[stack];
      }
    }
  }

  /**
   * @param {number} fn
   * @param {Instruction[]} instructions
   */
  ofInstructions(fn, instructions) {
    const { profile: { stacks, locations }, edited: { isOwn } } = this.sums;
    const ofStacks = isOwn?.[fn] ? this.all : this.library;
    const rowAt = new Int32Array(locations.length).fill(-1);
    instructions.forEach((instruction, row) => instruction.locations?.forEach((location) => (rowAt[location] = row)));
    const self = new Float64Array(instructions.length);
    const total = new Float64Array(instructions.length);
    const countedTo = new Int32Array(instructions.length);
    for (let stack = 1; stack < stacks.length; stack++) {
      const row = rowAt[stacks.value[stack]];
      if (row < 0) continue;
      self[row] += ofStacks.self[stack];
      if (stack < countedTo[row]) continue;
      countedTo[row] = stacks.end[stack];
      total[row] += ofStacks.total[stack];
    }
    return { self, total };
  }
}
