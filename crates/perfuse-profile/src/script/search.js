// The search of the page and of the flame graph: `parse`, `read|write` or `/^mem(cpy|set)$/i`.

/** How long a regular expression may run. */
const SEARCH_SECONDS = 3;
const NO_WORKER = 'An expression needs a web worker, which is forbidden here. Search for words: a|b.';

/**
 * @typedef {object} Found
 * @property {Uint8Array} [marks] For each text, whether it matches. Absent if there is no result.
 * @property {string} [status] Why there is none, in a few words. Absent if nothing is searched for.
 * @property {string} [reason] The same at length, if it is a problem.
 */

/**
 * The whole program of a worker, since only a worker can be stopped in the middle of an expression.
 * @param {MessageEvent<{expression: RegExp, texts: string[]}>} message
 */
function matchInWorker({ data: { expression, texts } }) {
  postMessage(Uint8Array.from(texts, (text) => Number(expression.test(text))));
}

export class Search {
  /**
   * @param {string[]} texts
   * @param {(found: Found) => void} answer Called at once for each query, and again when an expression has run.
   */
  constructor(texts, answer) {
    this.texts = texts;
    this.answer = answer;
    /** @type {string[] | undefined} */
    this.lowerCase = undefined;
    this.stop = () => {};
  }

  /** @param {string} typed */
  find(typed) {
    this.stop();
    const query = typed.trim();
    const [, pattern, flags] = /^\/(.+)\/([dgimsuvy]*)$/.exec(query) ?? [];
    if (pattern) this.findExpression(pattern, flags);
    else this.answer(query ? { marks: this.findWords(query.toLowerCase()) } : {});
  }

  /** @param {string} query */
  findWords(query) {
    const words = query.split('|').map((word) => word.trim()).filter(Boolean);
    if (!words.length) words.push(query);
    this.lowerCase ??= this.texts.map((text) => text.toLowerCase());
    return Uint8Array.from(this.lowerCase, (text) => Number(words.some((word) => text.includes(word))));
  }

  /**
   * @param {string} pattern
   * @param {string} flags
   */
  findExpression(pattern, flags) {
    try {
      new RegExp(pattern, flags);
    } catch (error) {
      return this.answer({ status: 'invalid expression', reason: /** @type {Error} */ (error).message });
    }
    // A leading `.*` changes no result, and multiplies the time by the length of a name. With `g` or `y`, each test
    // would start where the last one ended.
    const expression = new RegExp(pattern.replace(/^(\.\*\??)+/, ''), flags.replace(/[gy]/g, ''));
    try {
      this.runInWorker(expression);
    } catch {
      this.answer({ status: 'search failed', reason: NO_WORKER });
    }
  }

  /** @param {RegExp} expression */
  runInWorker(expression) {
    const program = URL.createObjectURL(new Blob([`onmessage = ${matchInWorker}`], { type: 'text/javascript' }));
    const worker = new Worker(program);
    const end = (/** @type {Found} */ found) => {
      this.stop();
      this.answer(found);
    };
    const reason = `The expression was stopped after ${SEARCH_SECONDS} s. Avoid one repetition inside or after another.`;
    const timer = setTimeout(() => end({ status: 'too slow', reason }), SEARCH_SECONDS * 1000);
    this.stop = () => {
      clearTimeout(timer);
      worker.onmessage = worker.onerror = null;
      worker.terminate();
      URL.revokeObjectURL(program);
    };
    worker.onmessage = ({ data: marks }) => end({ marks });
    worker.onerror = (event) => {
      event.preventDefault();
      end({ status: 'search failed', reason: event.message ?? NO_WORKER });
    };
    worker.postMessage({ expression, texts: this.texts });
    this.answer({ status: 'searching…' });
  }
}
