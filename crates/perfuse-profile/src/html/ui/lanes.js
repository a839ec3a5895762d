// Which rows the timeline has. They are the same under every measure and selection, so that nothing moves.

import { sumBy } from '../data/arrays.js';
import { counted } from './format.js';

/** @import { Profile } from '../data/profile.js' */
/**
 * @typedef {object} Lane
 * @property {'thread' | 'process' | 'member'} role A process is a heading for its members, and has no picture.
 * @property {string} name
 * @property {string} id
 * @property {string} about
 * @property {number[]} threads
 */

/** The lighter threads share the last lane. */
const MOST_LANES = 48;

/**
 * The busiest process first, and in each the busiest thread.
 * @param {Profile} profile
 * @param {Float64Array} weights Of the threads.
 * @returns {Lane[]}
 */
export function arrangeLanes({ threads, entries }, weights) {
  const samples = sumBy(entries.samples, entries.thread, threads.length);
  const order = [...threads.keys()].sort((a, b) => weights[b] - weights[a] || samples[b] - samples[a]);
  const others = order.length > MOST_LANES ? order.slice(MOST_LANES - 1) : [];
  const isOther = new Set(others);

  /** @type {Map<number | null, {members: number[], weight: number}>} */
  const processes = new Map();
  for (const thread of order) {
    const process = processes.get(threads[thread].pid) ?? { members: [], weight: 0 };
    process.members.push(thread);
    process.weight += weights[thread];
    processes.set(threads[thread].pid, process);
  }

  /** @type {Lane[]} */
  const lanes = [];
  for (const [pid, { members }] of [...processes].sort(([, a], [, b]) => b.weight - a.weight)) {
    const shown = members.filter((thread) => !isOther.has(thread));
    const hasHeading = processes.size > 1 && members.length > 1 && shown.length > 0;
    if (hasHeading) {
      const { name } = threads[members.find((thread) => threads[thread].tid === pid) ?? members[0]];
      const about = `process ${pid ?? 'unknown'}, ${counted(members.length, 'thread')}`;
      lanes.push({ role: 'process', name, id: `pid ${pid ?? '?'}`, about, threads: members });
    }
    for (const thread of shown) {
      const { name, tid } = threads[thread];
      const about = `thread ${tid ?? 'unknown'} of process ${pid ?? 'unknown'}`;
      lanes.push({ role: hasHeading ? 'member' : 'thread', name, id: `${tid ?? ''}`, about, threads: [thread] });
    }
  }
  const name = counted(others.length, 'other thread');
  if (others.length) lanes.push({ role: 'thread', name, id: '', about: '', threads: others });
  return lanes;
}
