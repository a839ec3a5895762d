// Times a page in Chromium, and prints for each step the seconds of its slowest round. The argument names the page.

import { withPage } from '../../../../crates/perfuse-cli/tests/it/viewer/browser.mjs';

/** @typedef {import('../../../../crates/perfuse-cli/tests/it/viewer/browser.mjs').Page} Page */

const ROUNDS = 3;
const NOTE_INPUT = `for (const type of ['pointerup', 'keydown']) addEventListener(type, (event) => (window.inputAt = event.timeStamp), true)`;

/**
 * Each ends with the click or the key that is timed. The steps of one name share a row.
 * @type {[name: string, act: (page: Page) => Promise<unknown>][]}
 */
const STEPS = [
  ['select a time range', (page) => page.drag('#tracks', 0.2, 0.8)],
  ['select a thread', (page) => page.click('.lane-name')],
  ['select a time range', (page) => page.click('#clear')],
  ['zoom to a frame', (page) => page.drag('#graph', 0.1, 0.1)],
  ['invert the flame graph', (page) => page.press('i')],
  ['invert the flame graph', (page) => page.press('i')],
  ['pick a function', (page) => page.click('#functions .row:nth-child(3)')],
  ['search', (page) => page.press('/', 'p')],
  ['search', (page) => page.press('Escape')],
  ['chart a thread over time', (page) => page.press('o')],
  ['chart a thread over time', (page) => page.press('o')],
  ['merge or hide a function', (page) => page.press('m')],
  ['merge or hide a function', (page) => page.press('h')],
  ['fold recursion', (page) => page.press('r')],
  ['fold recursion', (page) => page.press('r')],
  ['charge own code', (page) => page.press('u')],
  ['charge own code', (page) => page.press('u')],
  ['show source and instructions', (page) => page.press('s')],
];

await withPage(async (page) => {
  /** @type {Map<string, number>} */
  const slowest = new Map();
  /** @type {(name: string, milliseconds: number) => unknown} */
  const note = (name, milliseconds) => slowest.set(name, Math.max(slowest.get(name) ?? 0, milliseconds / 1000));
  for (let round = 0; round < ROUNDS; round++) {
    note('open', await page.load(process.argv[2]));
    await page.value(NOTE_INPUT);
    for (const [name, act] of STEPS) {
      await act(page);
      note(name, (await page.drawn()) - (await page.value('inputAt')));
    }
  }
  console.log(JSON.stringify([...slowest]));
});
