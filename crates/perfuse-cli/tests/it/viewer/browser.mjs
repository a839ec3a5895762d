// Drives a page in headless Chromium over the DevTools protocol, on a pipe.

import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { pathToFileURL } from 'node:url';

const FLAGS = [
  '--headless', '--remote-debugging-pipe', '--no-sandbox', '--no-zygote', '--disable-gpu', '--disable-dev-shm-usage',
  '--no-first-run', '--disable-background-networking', '--disable-component-update', '--disable-extensions',
  '--disable-crash-reporter', '--host-resolver-rules=MAP * ~NOTFOUND', '--user-data-dir=browser',
];
const SHIFT = 8;

class Page {
  constructor(browser) {
    Object.assign(this, { browser, waiting: new Map(), calls: 0, faults: [], requests: [] });
    let text = '';
    browser.stdio[4].setEncoding('utf8').on('data', (more) => {
      const messages = (text + more).split('\0');
      text = messages.pop();
      messages.forEach((message) => this.receive(JSON.parse(message)));
    });
  }

  receive({ id, result, error, method, params }) {
    if (id) this.waiting.get(id)[error ? 'reject' : 'resolve'](error ?? result);
    else if (method === 'Page.loadEventFired') this.loaded?.();
    else if (method === 'Network.requestWillBeSent') this.requests.push(params.request.url);
    else if (['Runtime.exceptionThrown', 'Log.entryAdded', 'Page.javascriptDialogOpening'].includes(method)) {
      this.faults.push(JSON.stringify(params));
      if (method.startsWith('Page')) this.send('Page.handleJavaScriptDialog', { accept: false });
    }
  }

  send(method, params = {}) {
    this.browser.stdio[3].write(`${JSON.stringify({ id: ++this.calls, sessionId: this.session, method, params })}\0`);
    return new Promise((resolve, reject) => this.waiting.set(this.calls, { resolve, reject }));
  }

  /** Loads a file, and gives the milliseconds until it has been drawn. */
  async load(file) {
    const loaded = new Promise((resolve) => (this.loaded = resolve));
    await this.send('Page.navigate', { url: pathToFileURL(resolve(file)).href });
    await loaded;
    return this.drawn();
  }

  /** Waits for the next picture, and gives the page's clock. */
  drawn() {
    return this.value('new Promise((done) => requestAnimationFrame(() => setTimeout(() => done(performance.now()))))');
  }

  async value(expression) {
    const answer = await this.send('Runtime.evaluate', { expression, returnByValue: true, awaitPromise: true });
    assert.equal(answer.exceptionDetails?.exception?.description, undefined, expression);
    return answer.result.value;
  }

  /** The result of a function, given as text, for each element that a selector finds. */
  each(selector, action) {
    return this.value(`[...document.querySelectorAll(${JSON.stringify(selector)})].map(${action})`);
  }

  texts(selector) {
    return this.each(selector, '(it) => it.textContent');
  }

  async text(selector) {
    return (await this.texts(selector))[0];
  }

  /** The first cells of each row of a table, joined by spaces. */
  rows(table, cells = 3) {
    return this.each(`${table} tbody tr`, `(row) => [...row.cells].slice(0, ${cells}).map((it) => it.textContent).join(' ')`);
  }

  /** The flame graph row by row: each frame's depth, name and width in percent. */
  frames() {
    return this.each('.frame', '(it) => `${it.ariaLevel - 1} ${it.textContent} ${Math.round(parseFloat(it.style.width))}`');
  }

  /** The rectangle of the first element that a selector finds and whose text starts so. */
  async box(selector, start = '') {
    const box = await this.value(`{
      const all = [...document.querySelectorAll(${JSON.stringify(selector)})];
      const found = all.find((it) => it.textContent.startsWith(${JSON.stringify(start)}));
      found?.scrollIntoView({ block: 'center' });
      found?.getBoundingClientRect().toJSON();
    }`);
    assert.ok(box, `there is no ${selector} with the text ${start}`);
    return box;
  }

  /** Presses the mouse button at one fraction of an element's width, and lets go at another. */
  async drag(selector, from, to, start) {
    const { left, top, width } = await this.box(selector, start);
    for (const [type, part] of [['mousePressed', from], ['mouseMoved', to], ['mouseReleased', to]]) {
      await this.send('Input.dispatchMouseEvent', { type, x: left + part * width, y: top + 8, button: 'left', clickCount: 1 });
    }
  }

  click(selector, start) {
    return this.drag(selector, 0.5, 0.5, start);
  }

  /** Presses keys, such as `a`, `Enter` or `Shift+ArrowLeft`. */
  async press(...keys) {
    for (const name of keys) {
      const key = name.replace('Shift+', ''), text = key === 'Enter' ? '\r' : key.length === 1 ? key : undefined;
      const windowsVirtualKeyCode = { Tab: 9, Enter: 13, Escape: 27, ArrowDown: 40 }[key];
      for (const type of ['keyDown', 'keyUp']) {
        await this.send('Input.dispatchKeyEvent', { type, key, text, windowsVirtualKeyCode, modifiers: key === name ? 0 : SHIFT });
      }
    }
  }

  prefer(scheme) {
    return this.send('Emulation.setEmulatedMedia', { features: [{ name: 'prefers-color-scheme', value: scheme }] });
  }

  resize(width, height) {
    return this.send('Emulation.setDeviceMetricsOverride', { width, height, deviceScaleFactor: 1, mobile: false });
  }

  async screenshot(file) {
    await this.drawn();
    writeFileSync(file, (await this.send('Page.captureScreenshot')).data, 'base64');
  }
}

/** Gives an empty page to `use`. Fails if the page throws, opens an alert, or asks for anything but its own file. */
export async function withPage(use) {
  const env = { ...process.env, XDG_CONFIG_HOME: resolve('browser'), XDG_CACHE_HOME: resolve('browser') };
  const browser = spawn('chromium', FLAGS, { env, stdio: ['ignore', 'ignore', 'ignore', 'pipe', 'pipe'] });
  const page = new Page(browser), ended = once(browser, 'exit');
  browser.stdio[3].on('error', () => {});
  const work = async () => {
    const { targetId } = await page.send('Target.createTarget', { url: 'about:blank' });
    page.session = (await page.send('Target.attachToTarget', { targetId, flatten: true })).sessionId;
    await Promise.all(['Page', 'Runtime', 'Log', 'Network'].map((domain) => page.send(`${domain}.enable`)));
    await page.send('Emulation.setFocusEmulationEnabled', { enabled: true });
    await page.resize(1280, 900);
    await use(page);
  };
  try {
    await Promise.race([work(), ended.then((status) => assert.fail(`Chromium ended early: ${status}`))]);
  } finally {
    page.session = undefined;
    page.send('Browser.close').catch(() => {});
    await ended;
    assert.deepEqual(page.faults, []);
  }
  assert.deepEqual(page.requests.filter((url) => !/^(file:.*\.html|data:,)$/.test(url)), []);
}
