// What a reader does with the pages that mod.rs makes, and must then see. The argument names the scene.

import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { withPage } from './browser.mjs';
import { matches, same } from './checks.mjs';
import { example } from './example.mjs';
import { program } from './program.mjs';

/** @typedef {import('./browser.mjs').Page} Page */

/** This takes ages on a long run of the letter. */
const ENDLESS = '/(a+)+$/';

/**
 * @param {Page} page
 * @param {string} query
 */
async function type(page, query) {
  await page.press('Escape', '/');
  await page.send('Input.insertText', { text: query });
}

/**
 * @param {Page} page
 * @param {string} readout
 */
async function searches(page, readout) {
  const answer = async (/** @type {string} */ query) => {
    await type(page, query);
    await page.until(`!document.querySelector('${readout}').textContent.startsWith('searching')`);
    return page.text(readout);
  };
  const shares = { ' PARSE ': 60, 'read | write': 90, 'write|': 30, '/^WRITE$/i': 30, '/^WRITE$/': 0, '/.*.*.*e$/g': 90 };
  for (const [query, share] of Object.entries(shares)) await matches(answer(query), new RegExp(`(^| )${share}\\.0+%`));
  await matches(answer('/(/'), /invalid/i);
  await type(page, ENDLESS);
  await matches(answer('write'), /30\.0/);
  return answer;
}

/** @type {Record<string, (page: Page) => Promise<void>>} */
const scenes = {
  example,
  program,

  async search(page) {
    await page.load('page.html');
    const answer = await searches(page, '#matched');
    await same(page.rows('#functions'), ['30.0% 30.0% write']);
    assert.notDeepEqual(await page.colours('write'), await page.colours('read'));
    await same(answer(ENDLESS), 'too slow');
    await matches(page.text('#message'), /stopped after/);

    await page.load('graph.svg');
    await searches(page, '#status');
    await page.click('#frames g', 'parse');
    const shown = () => page.each('#frames g', '(it) => it.style.display').then((all) => all.filter((it) => it !== 'none').length);
    await same(shown(), 5);
    await page.click('#reset');
    await same(shown(), 7);
    await same(page.texts('.found'), []);
  },

  async markup(page) {
    const { thread, functions, title } = JSON.parse(readFileSync('names.json', 'utf8'));
    await page.send('Browser.grantPermissions', { permissions: ['clipboardReadWrite', 'clipboardSanitizedWrite'] });
    await page.load('page.html');
    await same(page.texts('.frame[role]'), ['all', ...functions]);
    await same(page.point('.lane-name').then(([name]) => name), thread);
    await same(page.text('#title'), title);
    for (const name of functions) {
      await same(page.point('.frame', name).then(([tip]) => tip), name);
      await page.click('#functions .kind', name);
      await page.click('#copy');
      await page.until(`navigator.clipboard.readText().then((text) => text === ${JSON.stringify(name)})`);
      await page.click('#more');
      await page.press('m');
    }
    await same(page.texts('#edits button'), functions.map((/** @type {string} */ name) => `Merged: ${name} ×`));
    await page.load('page.html', `#search=${encodeURIComponent('<img')}`);
    await same(page.text('#matched'), '100.0% match');
    await same(page.each('img, svg, iframe, script', '(it) => it.tagName'), ['SCRIPT', 'SCRIPT', 'SCRIPT']);
  },

  async extremes(page) {
    await page.load('empty.html');
    await same(page.text('#graph'), 'The recording has no samples.');
    await page.press('i', '2', 'ArrowDown', 'Enter', 'o', 's', 'm', 'r', '4', 'ArrowDown', 'Enter', '/', 'a', 'Enter', 'Escape');

    await page.load('deep.html');
    await same(page.rows('#functions'), ['100.0% 100.0% again']);
    await page.value(`document.querySelector('#graph').scrollTop = 1e6`);
    await page.drawn();
    await matches(page.frames(), /\n8000 again 100$/);
    await page.press('r');
    await same(page.frames(), ['0 all 100', '1 again 100']);

    await page.load('threads.html');
    await page.value(`document.querySelector('.lane-name:last-child').scrollIntoView()`);
    await page.click('.lane-name', '153 other threads');
    await matches(page.point('.frame', 'all'), /153 ms/);
    await page.press('3', 'End', 'PageUp', 'PageUp');
    const [head, cursor] = [await page.box('#functions .head'), await page.box('#functions .cursor')];
    assert.ok(cursor.top >= head.bottom && (await page.isInSight('#functions .cursor')), "the keyboard's place is in sight");

    await page.load('narrow.html');
    await same(page.frames(), ['0 all 100', '1 main 100', '2 large 50', '2 1000 narrow 50']);
    await page.click('.frame', '1000 narrow');
    await page.click('.frame', '100 narrow');
    await page.navigate('Page.reload');
    await page.press('2', 'ArrowDown');
    await same(page.text('#picked'), 'small0');
  },

  async waiting(page) {
    await page.load('page.html');
    await same(page.texts('#measure option'), ['cpu-clock', 'waiting time', 'wall time']);
    await same(page.frames(), ['0 all 100', '1 main 100', '2 work 100']);
    await same(page.texts('.lane-name'), ['apppid 10100.0%', 'app10100.0%', 'a-long-named-io110.0%', 'child200.0%']);
    await page.click('.lane-name.process');
    await page.value(`document.querySelector('#measure').focus()`);
    await page.press('ArrowDown', 'ArrowDown');
    await same(page.text('#selection'), '2 threads');
    await same(page.rows('#functions'), ['75.0% 75.0% sleep', '25.0% 25.0% work', '- 100.0% main']);
    const stripes = [(await page.colours('work')).length, (await page.colours('sleep')).length];
    assert.ok(stripes[0] === 1 && stripes[1] > 1, `waiting alone has stripes: ${stripes}`);
    await matches(page.point('.frame', 'main'), /100 ms running, 300 ms waiting/);

    const measure = () => page.value(`document.querySelector('#measure').value`);
    await page.travel(-1);
    await page.navigate('Page.navigate', { url: 'about:blank' });
    await page.navigate('Runtime.evaluate', { expression: 'history.back()' });
    await same(measure(), 'waiting time');
    await same(page.rows('#functions'), ['100.0% 100.0% sleep', '- 100.0% main']);

    // 40 ms around the start of the one long wait.
    await page.load('page.html', '#measure=wall+time&range=0.08-0.12');
    assert.deepEqual((await page.frames()).slice(2).sort(), ['2 sleep 50', '2 work 50']);
    await page.resize(480, 720);
    await page.drawn();
    await same(page.each('.lane-name :first-child', '(it) => it.scrollWidth > it.clientWidth'), [false, false, false, false]);
    await same(page.value('document.documentElement.scrollWidth <= innerWidth'), true);
  },

  async wakers(page) {
    await page.load('page.html', '#measure=blocked%3A+lock');
    await matches(page.rows('#functions'), /^\S+ \S+ victim$/m);
    const { tid } = await page.value(`JSON.parse(document.querySelector('#names').textContent).threads.find((it) => it.pid === it.tid)`);
    // Under this measure the thread that waited for the lock has the first lane.
    const lanes = await page.texts('.lane-name .number');
    const { left, top, width } = await page.box('#lanes');
    const point = { x: left + width / 2, y: top + 20 * lanes.findIndex((share) => parseFloat(share) > 50) + 8 };
    await page.send('Input.dispatchMouseEvent', { type: 'mouseMoved', ...point });
    await matches(page.texts('#tooltip:not([hidden]) > *'), /^victim\nwait: lock\nWaited for 1\.\d+ s.*\nWoken by hoarder in waits/);
    for (const type of ['mousePressed', 'mouseReleased']) {
      await page.send('Input.dispatchMouseEvent', { type, ...point, button: 'left', clickCount: 1 });
    }
    await same(page.text('#scope'), `waits ${tid}`);
    await matches(page.frames(), / hoarder /);
  },

  async heap(page) {
    await page.load('page.html');
    await same(page.texts('#measure option'), ['held at the end', 'allocated', 'held at the peak']);
    await matches(page.rows('#functions'), /^\S+ \S+ leak\n/);
    await matches(page.point('#heap'), /^Heap\nat .*\nabout [\d.]+ [KM]?i?B$/);
    await matches(page.texts('#heap-name'), /^Heap, up to about 4\d\d MiB$/);
  },

  async lines(page) {
    await page.load('page.html', '#list=lines&detail=source');
    await matches(page.rows('#lines', 4), /^\S+ \S+ hot\.c:4 for \(.*; \/\* <b>hot<\/b> \*\/$/m);
    await matches(page.rows('#source-lines', 4), /^\S+ \S+ 4 +for \(.*; \/\* <b>hot<\/b> \*\/$/m);
    await page.load('changed.html', '#list=lines&detail=source');
    await matches(page.rows('#lines', 4), /^\S+ \S+ hot\.c:4 in main$/m);
    await matches(page.rows('#source-lines', 4), /^\S+ \S+ 4 -$/m);
    await same(page.isInSight('#source-note'), true);
  },
};

await withPage(scenes[process.argv[2]]);
