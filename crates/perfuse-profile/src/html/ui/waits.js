// Describes a wait on the timeline, and follows it to the thread that ended it.

import { Waits } from '../data/waits.js';
import { duration, interval } from './format.js';
import { say } from './tooltip.js';

/** @import { Range } from '../data/profile.js' */
/** @import { Wait } from '../data/waits.js' */
/** @import { Tip } from './tooltip.js' */
/** @import { View } from './view.js' */

export class WaitFinder {
  /** @param {View} view */
  constructor(view) {
    this.view = view;
    /** @type {Waits | undefined} */
    this.waits = undefined;
  }

  /**
   * @param {number} thread
   * @param {Range} range
   */
  longest(thread, range) {
    const { profile } = this.view;
    return profile.hasWaits ? (this.waits ??= new Waits(profile)).longest(thread, range) : undefined;
  }

  /** @param {Wait} wait */
  wakerOf({ entry }) {
    const { names, entries } = this.view.profile;
    return entries.waker[entry] < 0 ? undefined : names.wakers[entries.waker[entry]];
  }

  /**
   * @param {Wait} wait
   * @returns {Tip}
   */
  describe(wait) {
    const { profile, sums } = this.view;
    const kind = profile.names.waits[profile.entries.event[wait.entry]];
    const waker = this.wakerOf(wait);
    const figures = [`Waited for ${duration(wait.to - wait.from)}, ${interval(wait)}`];
    if (waker) figures.push(`Woken by ${waker.function} in ${waker.name} ${waker.tid}`, 'Click to see what that thread did');
    return { title: profile.name(profile.calls.value[sums.ends.charged[wait.entry]]), about: `wait: ${kind}`, figures };
  }

  /**
   * Shows the stacks of the waker over the time of the wait.
   * @param {Wait} wait
   */
  follow(wait) {
    const { view } = this;
    const { threads, measures } = view.profile;
    const waker = this.wakerOf(wait);
    const thread = threads.findIndex(({ tid }) => tid === waker?.tid);
    if (!waker || thread < 0) return false;
    const wall = measures.findIndex(({ name }) => name === 'wall time');
    const measure = wall < 0 ? view.state.measure : wall;
    view.change({ measure, threads: [thread], range: view.snap(wait), graph: 'chart', wide: false, picked: 0 });
    say(`${waker.name} ${waker.tid} during the wait, which it ended in ${waker.function}.`);
    return true;
  }
}
