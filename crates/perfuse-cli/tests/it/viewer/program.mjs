// The page of a real program, against what `report` and `annotate` say of the same recording.

import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { matches, same } from './checks.mjs';

/** @typedef {import('./browser.mjs').Page} Page */
/** @typedef {{symbol: string, period: number, total_period: number}} Row */

const readJson = (/** @type {string} */ file) => JSON.parse(readFileSync(file, 'utf8'));

/**
 * @param {Page} page
 * @param {string} file
 */
async function agreesWith(page, file) {
  /** @type {{rows: Row[], events: {period: number}[]}} */
  const { rows, events } = readJson(file);
  const share = (/** @type {number} */ period) => `${((100 * period) / events[0].period).toFixed(1)}%`;
  const expected = rows.slice(0, 2).map((row) => `${share(row.period)} ${share(row.total_period)} ${row.symbol}`);
  await same(page.rows('#functions').then((shown) => shown.slice(0, 2)), expected);
  await same(page.text('#picked'), rows[0].symbol);
}

/** @param {Page} page */
async function kinds(page) {
  for (const [name, kind] of [['mix', 'own'], ['_', 'library']]) {
    const [swatch] = await page.each('#legend li', `(it) => it.textContent === '${kind}' && getComputedStyle(it, '::before').backgroundColor`)
      .then((all) => all.filter(Boolean));
    const below = await page.texts('.frame').then((names) => names.findLast((it) => it.startsWith(name)));
    await same(page.colours(below).then((colours) => colours.map((/** @type {string} */ it) => `rgb(${it})`)), [swatch]);
  }
}

/** @param {Page} page */
async function annotations(page) {
  /** @type {{instructions: {address: number, text: string, samples: number}[]}} */
  const { instructions } = readJson('mix.json').functions[0];
  await page.press('s', 'w');
  await matches(page.rows('#source-lines', 4), /^(100|9\d)\.\d% \S+ 9 +return step\(x\) \+ 1;$/m);
  const rows = await page.rows('#instructions');
  assert.equal(rows.length, instructions.length);
  instructions.forEach(({ address, text, samples }, index) => {
    assert.ok(rows[index].includes(` ${address.toString(16)}`) && rows[index].includes(text), `${rows[index]} for ${text}`);
    assert.equal(rows[index].startsWith('-'), samples === 0, rows[index]);
  });
  assert.ok(rows.some((row) => /▸.*; step$/.test(row)), 'the loop starts at a jump target, in inlined code');
  await page.press('w');
}

/** @param {Page} page */
export async function program(page) {
  await page.load('page.html');
  await agreesWith(page, 'report.json');
  await kinds(page);
  await annotations(page);
  await page.click('#inlined');
  await same(page.text('#picked'), 'step');
  await page.click('#inlined');

  await page.click('#own');
  await agreesWith(page, 'own.json');
  await page.click('[role=tab]', 'Hot lines');
  await matches(page.rows('#lines', 4), /^\d\S+ \S+ mixed\.c:12 memset\(bytes/m);
  await page.click('#own');
  await page.click('[role=tab]', 'Functions');

  await page.press('/', ...'libc.so', 'Enter', 'Enter', 'M', 'Escape');
  await matches(page.text('#edits'), /^Merged: libc\.so/);
  assert.doesNotMatch((await page.rows('#functions', 4)).join(), /libc/);
  await matches(page.rows('#functions'), /^\d\S+ \S+ fill$/m);

  await page.load('graph.svg');
  await page.press('/', ...'libc.so');
  await matches(page.texts('.found title'), /^__libc_start_main/m);
  assert.doesNotMatch((await page.texts('.found title')).join('\n'), /^(mix|main) /m);
}
