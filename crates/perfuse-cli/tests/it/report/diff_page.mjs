// The page of a diff, in a laptop's window.

import assert from 'node:assert/strict';
import { withPage } from '../viewer/browser.mjs';

await withPage(async (page) => {
  await page.resize(1280, 720);
  await page.load('page.html');
  assert.deepEqual(await page.texts('.shrank td'), ['20.0 ms', '0.0 ms', '-20.0 ms*', 'gone', '-20.0 ms', 'removed']);
  assert.equal(await page.value('document.documentElement.scrollHeight'), 720);

  // The deepest frame can be scrolled to, and the picture's own script has run.
  await page.enterFrame();
  const picture = await page.value(`{
    const gone = [...document.querySelectorAll('g')].findLast((frame) => frame.textContent.startsWith('removed'));
    ({ bottom: gone.getBoundingClientRect().bottom, clientHeight: innerHeight, hasSearch: document.querySelector('input') !== null });
  }`);
  assert.ok(picture.bottom > 720 && picture.bottom <= picture.clientHeight && picture.hasSearch, JSON.stringify(picture));
});
