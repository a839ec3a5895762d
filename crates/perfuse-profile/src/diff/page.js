'use strict';
// The flame graph is a document of its own, with its script. As a data URL, a large one would be refused.
{
  const frame = /** @type {HTMLIFrameElement} */ (document.querySelector('iframe'));
  const text = atob(frame.dataset.svg ?? '');
  const svg = Uint8Array.from(text, (byte) => byte.charCodeAt(0));
  // Chromium does not scroll an SVG document in a frame, so the frame takes its height.
  frame.height = /<svg [^>]*height="(\d+)"/.exec(text)?.[1] ?? '';
  frame.src = URL.createObjectURL(new Blob([svg], { type: 'image/svg+xml' }));
}
