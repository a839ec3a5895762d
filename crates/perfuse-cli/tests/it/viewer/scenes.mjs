// What a reader does with the pages that mod.rs makes, and must then see. The argument names the scene.

import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { withPage } from './browser.mjs';

/** @typedef {import('./browser.mjs').Page} Page */

/** @type {(actual: Promise<unknown>, expected: unknown) => Promise<void>} */
const same = async (actual, expected) => assert.deepEqual(await actual, expected);
/** @type {(actual: Promise<string>, pattern: RegExp) => Promise<void>} */
const matches = async (actual, pattern) => assert.match(await actual, pattern);

/** The example has 100 samples, one a millisecond; `parse` calls itself through `nest`. */
const WHOLE = [
  '0 all 100', '1 main 75', '1 start 20', '1 [truncated] 5', '2 parse 70', '2 write 5', '2 read 20', '2 nest 5',
  '3 read 40', '3 nest 20', '3 write 5', '4 parse 20', '5 read 20',
];

/** @param {Page} page */
async function flameGraph(page) {
  await same(page.frames(), WHOLE);
  await page.click('.frame', 'nest');
  await same(page.frames(), ['0 all 100', '1 [truncated] 100', '2 nest 100', '3 write 100']);
  await matches(page.text('#detail'), /5 ms, 5\.0% of all/);
  await page.click('#reset');
  await same(page.frames(), WHOLE);
  await page.click('#invert');
  const inverted = ['1 read 80', '1 parse 10', '1 write 10', '2 parse 60', '2 start 20', '2 main 10', '2 main 5', '2 nest 5'];
  assert.deepEqual((await page.frames()).slice(1, 9).sort(), inverted.sort());
  await page.click('#invert');
}

/** @param {Page} page */
async function functionTable(page) {
  const rows = await page.rows('#functions');
  assert.deepEqual([rows[0], rows.length], ['80.0% 80.0% read', 6]);
  assert.ok(rows.includes('10.0% 70.0% parse'), 'recursion counts once');
  const names = () => page.texts('#functions td:nth-child(3)');
  await page.click('#functions th', 'Total');
  await same(names(), ['read', 'main', 'parse', 'nest', 'start', 'write']);
  await page.click('#functions th', 'Function');
  await same(names(), ['main', 'nest', 'parse', 'read', 'start', 'write']);
  await page.click('#functions th', 'Function');
  await same(names(), ['write', 'start', 'read', 'parse', 'nest', 'main']);
  await page.click('#functions th', 'Self');
  await page.click('#functions td', 'nest');
  await same(page.frames(), ['0 nest 100', '1 parse 80', '1 write 20', '2 read 80']);
  await page.press('i');
  await same(page.frames(), ['0 nest 100', '1 parse 80', '1 [truncated] 20', '2 main 80']);
  await page.press('i', 'Escape');
}

/** @param {Page} page */
async function search(page) {
  await page.press('/', ...'PARSE');
  await same(page.text('#matched'), '70.0% match');
  await same(page.texts('.frame.match'), ['parse', 'parse']);
  await same(page.rows('#functions'), ['10.0% 70.0% parse']);
  await page.press('Escape', '/', ...'/^(nest|write)$/');
  await same(page.text('#matched'), '30.0% match');
  await page.press('Escape', '/', ...'/(/');
  await same(page.rows('#functions'), ['Nothing matches.']);
  await page.press('Escape');
}

/** @param {Page} page */
async function timeline(page) {
  await same(page.texts('.lane-name'), ['app1075.0%', 'worker2125.0%']);
  // Samples 30 to 49: ten of `read` and ten of `parse`.
  await page.drag('#tracks', 49.5 / 99.05, 29.5 / 99.05);
  await same(page.frames(), ['0 all 100', '1 main 100', '2 parse 100', '3 read 50']);
  await matches(page.text('#detail'), /20 ms/);
  await page.click('.lane-name', 'worker');
  await same(page.text('#flame'), 'No samples in this selection.');
  await page.click('#tracks');
  await same(page.frames(), ['0 all 100', '1 start 80', '1 [truncated] 20', '2 read 80', '2 nest 20', '3 write 20']);
  await page.click('#clear');
  await same(page.frames(), WHOLE);
}

/** @param {Page} page */
async function keyboard(page) {
  const chosen = () => page.text('#detail b');
  await page.press('2', 'ArrowDown', 'ArrowRight');
  await same(chosen(), 'start');
  await page.press('ArrowLeft', 'ArrowDown', 'ArrowDown', 'ArrowUp', 'Enter');
  await same(page.frames(), ['0 all 100', '1 main 100', '2 parse 100', '3 read 57', '3 nest 29', '4 parse 29', '5 read 29']);
  await page.press('Backspace');
  await same(chosen(), 'main');
  await page.press('Escape', '1', 'ArrowRight', 'Shift+ArrowRight', 'ArrowRight');
  await same(page.text('#selection'), '5 ms to 15 ms');
  await same(page.rows('#functions', 1), ['100.0%', '–', '–']);
  await page.press('Escape', '3', 'ArrowDown', 'ArrowUp', 'Enter');
  await same(page.frames(), ['0 read 100']);
  await page.press('Escape', '?');
  await same(page.each('#keys', '(it) => it.open'), [true]);
  await page.press('Escape');
  await same(page.frames(), WHOLE);
}

/** @param {Page} page */
async function themes(page) {
  const isDark = () => page.value(`+getComputedStyle(document.body).backgroundColor.match(/\\d+/)[0] < 128`);
  await same(isDark(), false);
  await page.press('t');
  await same(isDark(), true);
  await page.prefer('dark');
  await page.load('page.html');
  await same(isDark(), true);
}

/** @type {Record<string, (page: Page) => Promise<void>>} */
const scenes = {
  async example(page) {
    await page.prefer('light');
    await page.load('page.html');
    await same(page.text('#summary'), '100 samples over 99 ms · 2 threads · 95.0% of stacks complete · 7 records lost');
    const [notes, flame] = await page.each('#notes, #flame', '(it) => it.getBoundingClientRect().top');
    assert.ok(notes > 0 && notes < flame && /lost/.test(await page.text('#notes')), 'the doubts are at the top');
    for (const step of [flameGraph, functionTable, search, timeline, keyboard, themes]) await step(page);
  },

  async markup(page) {
    const { thread, functions, title } = JSON.parse(readFileSync('names.json', 'utf8'));
    await page.load('page.html');
    await same(page.texts('.frame'), ['all', ...functions]);
    await same(page.text('.lane-name span'), thread);
    await same(page.text('#title'), title);
    for (const name of functions) {
      await page.click('#functions td:nth-child(3)', name);
      await same(page.text('#detail b'), name);
    }
    await page.press('Escape', '/', ...'<img');
    await same(page.text('#matched'), '100.0% match');
    await same(page.each('img, svg, iframe, script', '(it) => it.tagName'), ['SCRIPT', 'SCRIPT', 'SCRIPT']);
  },

  async extremes(page) {
    await page.load('empty.html');
    await same(page.text('#flame'), 'The recording has no samples.');
    await page.press('i', '2', 'ArrowDown', 'Enter', '/', 'a', 'Enter', 'Escape');

    await page.load('deep.html');
    await same(page.rows('#functions'), ['100.0% 100.0% again']);
    await matches(page.text('#flame > .empty'), /deeper/);

    await page.load('threads.html');
    await page.click('.lane-name', '153 other threads');
    await matches(page.text('#detail'), /153 ms/);
    await page.click('#functions button', 'Show more');
    await same(page.rows('#functions').then((rows) => rows.length), 153);
  },

  async waiting(page) {
    await page.load('page.html');
    await same(page.texts('#measure option'), ['wall time', 'cpu-clock', 'waiting time']);
    await same(page.rows('#functions'), ['75.0% 75.0% sleep', '25.0% 25.0% work', '– 100.0% main']);
    // 40 ms around the start of the one long wait.
    await page.drag('#tracks', 80 / 400.5, 120 / 400.5);
    assert.deepEqual((await page.frames()).slice(2).sort(), ['2 sleep 50', '2 work 50']);
    await page.value(`document.querySelector('#measure').focus()`);
    await page.press('ArrowDown');
    await same(page.frames(), ['0 all 100', '1 main 100', '2 work 100']);
  },

  async lines(page) {
    await page.load('page.html');
    await matches(page.rows('#lines', 4).then((rows) => rows[0]), /^\S+ \S+ hot\.c:4 for \(.*; \/\* <b>hot<\/b> \*\/$/);
    await page.load('changed.html');
    await matches(page.rows('#lines', 4).then((rows) => rows[0]), /^\S+ \S+ hot\.c:4 in main$/);
  },
};

await withPage(scenes[process.argv[2]]);
