// Keeps the state in the address bar and in the browser's history.

export class Address {
  /** @param {() => void} follow Called when the reader goes to another fragment. */
  constructor(follow) {
    /** What the address should have. */
    this.fragment = '';
    /** The last gesture that changed it. */
    this.gesture = '';
    // Browsers stop taking changes that come as fast as a key repeats, so those wait until the key is let go.
    this.isKeyHeld = false;
    this.isBehind = false;
    window.onpopstate = follow;
    addEventListener('keydown', (event) => (this.isKeyHeld = event.repeat), { capture: true });
    addEventListener('keyup', () => {
      this.isKeyHeld = false;
      if (this.isBehind) this.write('replaceState');
    });
  }

  /**
   * Notes where the reader has gone.
   * @param {string} fragment
   */
  arrive(fragment) {
    Object.assign(this, { fragment, gesture: '', isBehind: false });
  }

  /**
   * @param {string} fragment
   * @param {string} gesture Changes in a row that name the same gesture are one step for Back.
   */
  go(fragment, gesture) {
    if (fragment === this.fragment) return;
    const continues = gesture !== '' && gesture === this.gesture;
    Object.assign(this, { fragment, gesture, isBehind: true });
    if (!continues) this.write('pushState');
    else if (!this.isKeyHeld) this.write('replaceState');
  }

  /** @param {'pushState' | 'replaceState'} method */
  write(method) {
    this.isBehind = false;
    try {
      history[method](null, '', `#${this.fragment}`);
    } catch {
      // A sandboxed frame has no history, and the page works without one.
    }
  }
}
