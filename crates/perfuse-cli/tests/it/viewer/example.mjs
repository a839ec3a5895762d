// Every part of the page, on an example of 100 samples, one a millisecond, in which `parse` calls itself through `nest`.

import assert from 'node:assert/strict';
import { matches, same } from './checks.mjs';

/** @typedef {import('./browser.mjs').Page} Page */

const WHOLE = [
  '0 all 100', '1 main 75', '1 start 20', '1 [truncated] 5', '2 parse 70', '2 write 5', '2 read 20', '2 nest 5',
  '3 read 40', '3 nest 20', '3 write 5', '4 parse 20', '5 read 20',
];

/** @param {Page} page */
async function layout(page) {
  await same(page.text('#summary'), '100 samples over 99 ms · 2 threads · 95.0% of stacks complete · 7 records lost');
  await matches(page.text('#notes'), /lost/);
  for (const part of ['#notes', '#timeline', '#graph', '#functions', '#callers', '#callees', '#legend']) await same(page.isInSight(part), true);
  await same(page.value('document.documentElement.scrollHeight'), 720);
  await matches(page.point('.frame', 'parse'), /^parse\n.*kernel code\n70 ms, 70\.0% of all\n93\.3% of the frame above\n10 ms in itself$/);
  await same(page.isInSight('#tooltip'), true);
  await matches(page.point('#callers .row', '75.0%'), /60 ms, 75\.0% of read/);
  await same(page.isInSight('#tooltip'), true);
}

/** @param {Page} page */
async function flameGraph(page) {
  await same(page.frames(), WHOLE);
  await page.click('.frame', 'nest');
  await same(page.frames(), ['0 all 100', '1 [truncated] 100', '2 nest 100', '3 write 100']);
  await page.click('#reset');
  await same(page.frames(), WHOLE);
  await page.click('[role=tab]', 'Inverted');
  const inverted = ['1 read 80', '1 parse 10', '1 write 10', '2 parse 60', '2 start 20', '2 main 10', '2 main 5', '2 nest 5'];
  assert.deepEqual((await page.frames()).slice(1, 9).sort(), inverted.sort());
  await page.click('[role=tab]', 'Flame');
}

/** @param {Page} page */
async function functionTable(page) {
  const rows = await page.rows('#functions');
  assert.deepEqual([rows[0], rows.length], ['80.0% 80.0% read', 6]);
  assert.ok(rows.includes('10.0% 70.0% parse'), 'recursion counts once');
  const names = () => page.texts('#functions .row .kind');
  await page.click('#functions .head button', 'Total');
  await same(names(), ['read', 'main', 'parse', 'nest', 'start', 'write']);
  await page.click('#functions .head button', 'Function');
  await same(names(), ['main', 'nest', 'parse', 'read', 'start', 'write']);
  await page.click('#functions .head button', 'Function');
  await same(names(), ['write', 'start', 'read', 'parse', 'nest', 'main']);
  await page.click('#functions .head button', 'Self');
}

/** @param {Page} page */
async function calls(page) {
  const place = await page.box('#functions .kind', 'parse');
  await page.click('#functions .kind', 'parse');
  await same(page.box('#functions .kind', 'parse'), place);
  await same(page.rows('#callers'), ['100.0% main', '28.6% nest']);
  await same(page.rows('#callees'), ['85.7% read', '28.6% nest']);
  await page.click('#callees .kind', 'nest');
  await page.press('f');
  await same(page.frames(), ['0 nest 100', '1 parse 80', '1 write 20', '2 read 80']);
  await page.press('i');
  await same(page.frames(), ['0 nest 100', '1 parse 80', '1 [truncated] 20', '2 main 80']);
  await page.press('i', 'Escape');
}

/** @param {Page} page */
async function edits(page) {
  await page.drag('.frame', 0.5, 0.5, 'parse', 'right');
  await page.click('#menu button', 'Merge the function');
  await same(page.frames().then((frames) => frames.filter((frame) => /main|parse|read/.test(frame))), ['1 main 75', '2 read 40', '2 read 20', '3 read 20']);
  await matches(page.rows('#functions'), /^10\.0% 75\.0% main$/m);
  await page.click('#edits button', 'Merged: parse');
  await page.click('#functions .kind', 'read');
  await page.press('h');
  await same(page.rows('#functions'), ['50.0% 50.0% parse', '50.0% 50.0% write', '- 75.0% main', '- 25.0% nest']);
  await same(page.text('#edits .hint'), 'Shares are of the 20.0% that is left');
  await same(page.texts('.lane-name .number'), ['75.0%', '25.0%']);
  await page.click('#edits button', 'Hidden: read');
  await page.press('r');
  await same(page.frames(), [...WHOLE.slice(0, 8), '3 read 60', '3 write 5']);
  await matches(page.rows('#functions'), /^- 25\.0% nest$/m);
  await page.press('r');
}

/** @param {Page} page */
async function timeline(page) {
  await same(page.texts('.lane-name'), ['app1075.0%', 'worker2125.0%']);
  // Samples 30 to 49: ten of `read` and ten of `parse`.
  await page.drag('#tracks', 49.5 / 99, 29.5 / 99);
  await same(page.frames(), ['0 all 100', '1 main 100', '2 parse 100', '3 read 50']);
  await same(page.texts('.lane-name'), ['app10100.0%', 'worker210.0%']);
  await page.click('.lane-name', 'worker');
  await same(page.text('#graph'), 'No samples in this selection.');
  await page.click('#tracks');
  await same(page.frames(), ['0 all 100', '1 start 80', '1 [truncated] 20', '2 read 80', '2 nest 20', '3 write 20']);
  await page.click('#clear');
  await same(page.frames(), WHOLE);
}

/** @param {Page} page */
async function chart(page) {
  await page.press('o');
  await matches(page.text('#scope'), /^app 10, the busiest/);
  const inOrder = ['0 main 76', '1 parse 51', '1 write 5', '1 parse 20', '2 read 40', '2 nest 20', '3 parse 20', '4 read 20'];
  // The edges fall on columns of two pixels.
  const isNear = (/** @type {string} */ seen, /** @type {number} */ index) => {
    const [[, name, width], [, wanted, share]] = [seen, inOrder[index]].map((frame) => /(.*) (\d+)$/.exec(frame) ?? []);
    return name === wanted && Math.abs(Number(width) - Number(share)) <= 1;
  };
  const frames = await page.frames();
  assert.ok(frames.length === inOrder.length && frames.every(isNear), frames.join());
  await page.click('.frame', 'write');
  await matches(page.text('#selection'), /^(49\.9|50)[.\d]* ms to (54\.9|55)[.\d]* ms$/);
  await page.click('#clear');
  await page.click('.lane-name', 'worker');
  await matches(page.frames(), /^0 start 20\n/);
  await page.press('o', 'Escape');
}

/** @param {Page} page */
async function keyboard(page) {
  await page.press('2', 'ArrowDown', 'ArrowRight');
  await same(page.texts('#chosen, #picked, #tooltip b'), ['start', 'start', 'start']);
  await page.press('ArrowLeft', 'ArrowDown', 'ArrowDown', 'ArrowUp', 'Enter');
  await same(page.frames(), ['0 all 100', '1 main 100', '2 parse 100', '3 read 57', '3 nest 29', '4 parse 29', '5 read 29']);
  await page.press('Backspace');
  await same(page.text('#chosen'), 'main');
  await page.press('Escape', '1', 'ArrowRight', 'Shift+ArrowRight', 'ArrowRight');
  await same(page.text('#selection'), '5 ms to 15 ms');
  await same(page.rows('#functions', 1), ['100.0%', '-', '-']);
  await page.press('Escape', '3', 'Home', 'ArrowDown');
  await same(page.text('#picked'), 'parse');
  await page.press('4', 'Enter');
  await same(page.text('#picked'), 'main');
  await page.press('?');
  await same(page.each('#keys', '(it) => it.open'), [true]);
  await page.press('Escape');
  await same(page.frames(), WHOLE);
}

/** @param {Page} page */
async function links(page) {
  const seen = async () => [await page.frames(), await page.texts('#selection, #matched, #picked, #edits'), await page.rows('#functions')];
  await page.drag('#tracks', 0.1, 0.7);
  await page.click('.lane-name', 'app');
  await page.click('#functions .kind', 'write');
  await page.press('m');
  await page.click('.frame', 'nest');
  const beforeSearch = await seen();
  await page.press('/', ...'re|x&y');
  const whole = await seen();
  assert.notDeepEqual(whole, beforeSearch);
  await page.travel(-1);
  await same(seen(), beforeSearch);
  await page.travel(1);
  await same(seen(), whole);
  await page.navigate('Page.reload');
  await same(seen(), whole);
  await page.load('page.html', await page.value('location.hash'));
  await same(seen(), whole);

  await page.load('page.html', '#threads=99&range=5-x&graph=constructor&zoom=none&merge-library=%');
  await same(page.frames(), WHOLE);
  await matches(page.text('#message'), /lacks what the link names under: range, threads, merge-library, zoom, graph/);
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

/** @param {Page} page */
export async function example(page) {
  await page.prefer('light');
  await page.load('page.html');
  for (const step of [layout, flameGraph, functionTable, calls, edits, timeline, chart, keyboard, links, themes]) await step(page);
}
