// The sums by source line and by instruction, from the tree of locations.

import { addUp, sumBy } from './arrays.js';

/** @import { Instruction } from './profile.js' */
/** @import { Sums } from './sums.js' */

export class LineSums {
  /** @param {Sums} sums */
  constructor(sums) {
    const { profile: { stacks, lines }, ends, weights } = sums;
    this.sums = sums;
    this.stackSelf = sumBy(weights, ends.stack, stacks.length, 'stack self');
    this.stackTotals = addUp(sumBy(weights, ends.stack, stacks.length, 'stack totals'), stacks.parent);
    /** In the line's own code. */
    this.self = new Float64Array(lines.length);
    /** With the code that was inlined into it. */
    this.withInlined = new Float64Array(lines.length);
    /** With all that it calls. A line counts once in a stack, however often recursion passes it. */
    this.total = new Float64Array(lines.length);
    this.addSelf();
    this.addTotals();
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

  addTotals() {
    const { profile: { stacks, locations, sites, lines }, ends, weights, edited: { isOwn, isMerged } } = this.sums;
    const { outer, fn, line: lineOf } = sites;
    const { stackTotals, total } = this;
    // Where libraries are charged to own code, their lines are only in the stacks that have none.
    const uncharged = isOwn && weights.map((weight, entry) => (isOwn[fn[ends.site[entry]]] ? 0 : weight));
    const libraryTotals = uncharged ? sumBy(uncharged, ends.stack, stacks.length, 'library totals') : stackTotals;
    if (uncharged) addUp(libraryTotals, stacks.parent);
    const countedTo = new Int32Array(lines.length);
    for (let stack = 1; stack < stacks.length; stack++) {
      if (!stackTotals[stack]) continue;
      for (let site = locations.site[stacks.value[stack]]; site >= 0; site = outer[site]) {
        const line = lineOf[site];
        if (line < 0 || stack < countedTo[line] || isMerged[fn[site]]) continue;
        countedTo[line] = stacks.end[stack];
        total[line] += (isOwn?.[fn[site]] ? stackTotals : libraryTotals)[stack];
      }
    }
  }

  /** @param {Instruction[]} instructions */
  ofInstructions(instructions) {
    const { stacks, locations } = this.sums.profile;
    const rowAt = new Int32Array(locations.length).fill(-1);
    instructions.forEach((instruction, row) => instruction.locations?.forEach((location) => (rowAt[location] = row)));
    const self = new Float64Array(instructions.length);
    const total = new Float64Array(instructions.length);
    const countedTo = new Int32Array(instructions.length);
    for (let stack = 1; stack < stacks.length; stack++) {
      const row = rowAt[stacks.value[stack]];
      if (row < 0) continue;
      self[row] += this.stackSelf[stack];
      if (stack < countedTo[row]) continue;
      countedTo[row] = stacks.end[stack];
      total[row] += this.stackTotals[stack];
    }
    return { self, total };
  }
}
