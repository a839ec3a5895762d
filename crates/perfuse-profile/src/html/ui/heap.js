// The lane of the heap's size.

import { byId, freshPen } from './dom.js';
import { duration, size } from './format.js';
import { hideTip, showTip } from './tooltip.js';

/** @import { View } from './view.js' */

const HEAP_HEIGHT = 36;

export class HeapLane {
  /** @param {View} view */
  constructor(view) {
    this.view = view;
    this.sizes = view.profile.names.timeline?.heap ?? [];
    this.peak = Math.max(0, ...this.sizes.map(({ bytes }) => bytes));
    this.height = this.sizes.length ? HEAP_HEIGHT : 0;
    byId('heap').hidden = byId('heap-name').hidden = !this.height;
    byId('heap-name').style.height = `${this.height}px`;
    byId('heap-name').textContent = `Heap, up to about ${size(this.peak)}`;
    byId('heap').onpointermove = (event) => this.point(event);
    byId('heap').onpointerleave = hideTip;
  }

  /** @param {number} pixels */
  paint(pixels) {
    if (!this.height) return;
    const { profile: { span }, palette } = this.view;
    const pen = freshPen(byId('heap'), pixels, this.height);
    pen.fillStyle = palette.accent;
    this.sizes.forEach(({ time, bytes }, index) => {
      const [left, right] = [time, this.sizes[index + 1]?.time ?? span].map((edge) => Math.floor((edge * pixels) / span));
      pen.fillRect(left, this.height - 1, Math.max(1, right - left), -((this.height - 3) * bytes) / this.peak);
    });
  }

  /** @param {PointerEvent} event */
  point(event) {
    const time = (event.offsetX / byId('heap').clientWidth) * this.view.profile.span;
    const bytes = this.sizes.findLast((point) => point.time <= time)?.bytes ?? 0;
    showTip({ title: 'Heap', about: `at ${duration(time)}`, figures: [`about ${size(bytes)}`] }, event);
  }
}
