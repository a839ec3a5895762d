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

/** @typedef {any} Json What the protocol or the page gives; each caller knows its shape. */

export class Page {
  /** @param {import('node:child_process').ChildProcess} browser */
  constructor(browser) {
    this.input = /** @type {import('node:stream').Writable} */ (browser.stdio[3]);
    const output = /** @type {import('node:stream').Readable} */ (browser.stdio[4]);
    /** @type {Map<number, Record<'resolve' | 'reject', (answer: Json) => void>>} */
    this.waiting = new Map();
    this.calls = 0;
    /** @type {string | undefined} */
    this.session = undefined;
    /** @type {string[]} */
    this.faults = [];
    /** @type {string[]} */
    this.requests = [];
    let text = '';
    output.setEncoding('utf8').on('data', (more) => {
      const messages = (text + more).split('\0');
      text = messages.pop() ?? '';
      messages.forEach((message) => this.receive(JSON.parse(message)));
    });
  }

  /** @param {{id?: number, result: Json, error: Json, method: string, params: Json}} message */
  receive({ id, result, error, method, params }) {
    if (id) this.waiting.get(id)?.[error ? 'reject' : 'resolve'](error ?? result);
    else if (method === 'Page.loadEventFired' || params?.type === 'BackForwardCacheRestore') this.loaded?.(params);
    else if (method === 'Network.requestWillBeSent') this.requests.push(params.request.url);
    else if (['Runtime.exceptionThrown', 'Log.entryAdded', 'Page.javascriptDialogOpening'].includes(method)) {
      this.faults.push(JSON.stringify(params));
      if (method.startsWith('Page')) this.send('Page.handleJavaScriptDialog', { accept: false });
    }
  }

  /**
   * @param {string} method
   * @returns {Promise<Json>}
   */
  send(method, params = {}) {
    this.input.write(`${JSON.stringify({ id: ++this.calls, sessionId: this.session, method, params })}\0`);
    return new Promise((resolve, reject) => this.waiting.set(this.calls, { resolve, reject }));
  }

  /**
   * Loads a file afresh, and gives the milliseconds until it has been drawn.
   * @param {string} file
   */
  async load(file, fragment = '') {
    await this.navigate('Page.navigate', { url: 'about:blank' });
    return this.navigate('Page.navigate', { url: pathToFileURL(resolve(file)).href + fragment });
  }

  /** @param {string} method One that leads to another document. */
  async navigate(method, params = {}) {
    const arrived = new Promise((resolve) => (this.loaded = resolve));
    await this.send(method, params);
    await arrived;
    return this.drawn();
  }

  /** Goes back or forward to another state of the same page. */
  travel(steps = -1) {
    return this.value(`new Promise((done) => { addEventListener('popstate', () => done(), { once: true }); history.go(${steps}); })`);
  }

  /**
   * Waits until an expression is true.
   * @param {string} expression
   */
  async until(expression) {
    while (!(await this.value(expression))) await this.drawn();
  }

  /** Waits for the next picture, and gives the page's clock. */
  drawn() {
    return this.value('new Promise((done) => requestAnimationFrame(() => setTimeout(() => done(performance.now()))))');
  }

  /** @param {string} expression */
  async value(expression) {
    const answer = await this.send('Runtime.evaluate', { expression, returnByValue: true, awaitPromise: true });
    assert.equal(answer.exceptionDetails?.exception?.description, undefined, expression);
    return answer.result.value;
  }

  /** Goes on in the page's frame, which has an origin and a process of its own. */
  async enterFrame() {
    this.session = undefined;
    const { targetInfos } = await this.send('Target.getTargets');
    const { targetId } = targetInfos.find((/** @type {Json} */ { type }) => type === 'iframe');
    this.session = (await this.send('Target.attachToTarget', { targetId, flatten: true })).sessionId;
  }

  /**
   * The result of a function, given as text, for each element that a selector finds.
   * @param {string} selector
   * @param {string} action
   * @returns {Promise<Json[]>}
   */
  each(selector, action) {
    return this.value(`[...document.querySelectorAll(${JSON.stringify(selector)})].map(${action})`);
  }

  /** @param {string} selector */
  texts(selector) {
    return this.each(selector, '(it) => it.textContent');
  }

  /** @param {string} selector */
  async text(selector) {
    return (await this.texts(selector))[0];
  }

  /**
   * The first cells of each row in sight, joined by spaces.
   * @param {string} table
   */
  rows(table, cells = 3) {
    return this.each(`${table} .row`, `(row) => [...row.children].slice(0, ${cells}).map((it) => it.textContent || '-').join(' ')`);
  }

  /** The flame graph row by row: each frame's depth, name and width in percent. */
  frames() {
    return this.each('.frame[role]', '(it) => `${it.ariaLevel - 1} ${it.textContent} ${Math.round(parseFloat(it.style.width))}`');
  }

  /**
   * The rectangle of the first element that a selector finds and whose text starts so.
   * @param {string} selector
   */
  async box(selector, start = '') {
    const box = await this.value(`{
      const all = [...document.querySelectorAll(${JSON.stringify(selector)})];
      const found = all.find((it) => it.textContent.startsWith(${JSON.stringify(start)}));
      found?.getBoundingClientRect().toJSON();
    }`);
    assert.ok(box, `there is no ${selector} with the text ${start}`);
    return box;
  }

  /**
   * Presses the mouse button at one fraction of an element's width, and lets go at another.
   * @param {string} selector
   * @param {number} from
   * @param {number} to
   * @param {string} [start]
   */
  async drag(selector, from, to, start, button = 'left') {
    const { left, top, width } = await this.box(selector, start);
    for (const [type, part] of Object.entries({ mousePressed: from, mouseMoved: to, mouseReleased: to })) {
      await this.send('Input.dispatchMouseEvent', { type, x: left + part * width, y: top + 8, button, clickCount: 1 });
    }
  }

  /**
   * @param {string} selector
   * @param {string} [start]
   */
  click(selector, start) {
    return this.drag(selector, 0.5, 0.5, start);
  }

  /**
   * Moves the pointer to the middle of an element, and gives the tooltip's lines.
   * @param {string} selector
   * @param {string} [start]
   */
  async point(selector, start) {
    const { left, top, width } = await this.box(selector, start);
    await this.send('Input.dispatchMouseEvent', { type: 'mouseMoved', x: left + width / 2, y: top + 8 });
    return this.texts('#tooltip:not([hidden]) > *');
  }

  /**
   * Whether an element is shown, and wholly inside the window.
   * @param {string} selector
   */
  async isInSight(selector) {
    const { left, top, right, bottom, height } = await this.box(selector);
    return height > 0 && left >= 0 && top >= 0 && this.value(`${right} <= innerWidth && ${bottom} <= innerHeight`);
  }

  /**
   * The colours that the canvas has along the top of a frame.
   * @param {string} name
   */
  async colours(name) {
    const { left, top, width } = await this.box('.frame', name);
    return this.value(`{
      const canvas = document.querySelector('#frames canvas'), { x, y } = canvas.getBoundingClientRect();
      const copy = new OffscreenCanvas(canvas.width, canvas.height).getContext('2d');
      copy.drawImage(canvas, 0, 0);
      const { data } = copy.getImageData(${left} - x + 2, ${top} - y + 3, ${width} - 5, 1);
      [...new Set(new Uint32Array(data.buffer))].map((_, index, all) => [0, 8, 16].map((shift) => (all[index] >> shift) & 255).join(', '));
    }`);
  }

  /**
   * Presses keys, such as `a`, `Enter` or `Shift+ArrowLeft`.
   * @param {string[]} keys
   */
  async press(...keys) {
    for (const name of keys) {
      const key = name.replace('Shift+', ''), text = key === 'Enter' ? '\r' : key.length === 1 ? key : undefined;
      const windowsVirtualKeyCode = { Tab: 9, Enter: 13, Escape: 27, ArrowDown: 40 }[key];
      for (const type of ['keyDown', 'keyUp']) {
        await this.send('Input.dispatchKeyEvent', { type, key, text, windowsVirtualKeyCode, modifiers: key === name ? 0 : SHIFT });
      }
    }
  }

  /** @param {'light' | 'dark'} scheme */
  prefer(scheme) {
    return this.send('Emulation.setEmulatedMedia', { features: [{ name: 'prefers-color-scheme', value: scheme }] });
  }

  /**
   * @param {number} width
   * @param {number} height
   */
  resize(width, height) {
    return this.send('Emulation.setDeviceMetricsOverride', { width, height, deviceScaleFactor: 1, mobile: false });
  }

  /** @param {string} file */
  async screenshot(file) {
    await this.drawn();
    writeFileSync(file, (await this.send('Page.captureScreenshot')).data, 'base64');
  }
}

/**
 * Gives an empty page to `use`. Fails if the page throws, opens an alert, or asks for anything but its own file.
 * @param {(page: Page) => Promise<void>} use
 */
export async function withPage(use) {
  const env = { ...process.env, XDG_CONFIG_HOME: resolve('browser'), XDG_CACHE_HOME: resolve('browser') };
  const browser = spawn('chromium', FLAGS, { env, stdio: ['ignore', 'ignore', 'ignore', 'pipe', 'pipe'] });
  const page = new Page(browser), ended = once(browser, 'exit');
  page.input.on('error', () => {});
  const work = async () => {
    const { targetId } = await page.send('Target.createTarget', { url: 'about:blank' });
    page.session = (await page.send('Target.attachToTarget', { targetId, flatten: true })).sessionId;
    await Promise.all(['Page', 'Runtime', 'Log', 'Network'].map((domain) => page.send(`${domain}.enable`)));
    await page.send('Emulation.setFocusEmulationEnabled', { enabled: true });
    await page.resize(1280, 720);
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
  assert.deepEqual(page.requests.filter((url) => !/^(file:.*\.(html|svg)(\.source\.js|#.*)?|blob:.*|data:,)$/.test(url)), []);
}
