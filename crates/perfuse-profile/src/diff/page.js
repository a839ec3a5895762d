'use strict';
// The flame graph is a document of its own, with its script. As a data URL, a large one would be refused.
{
  const frame = /** @type {HTMLIFrameElement} */ (document.querySelector('iframe'));
  const svg = Uint8Array.from(atob(frame.dataset.svg ?? ''), (byte) => byte.charCodeAt(0));
  frame.src = URL.createObjectURL(new Blob([svg], { type: 'image/svg+xml' }));
}
