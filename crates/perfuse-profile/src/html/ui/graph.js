// The upper pane: the flame graph, the inverted one or the chart over time.

import { Frame } from '../data/frames.js';
import { GraphSums } from '../data/sums.js';
import { Boxes } from './boxes.js';
import { ChartLayout } from './chart.js';
import { byId, memo, onChange } from './dom.js';
import { FlameLayout } from './flame.js';
import { drawAxis } from './format.js';

/** @import { GraphTree } from '../data/shape.js' */
/** @import { Sums } from '../data/sums.js' */
/** @import { View } from './view.js' */

export class GraphPane {
  /** @param {View} view */
  constructor(view) {
    this.view = view;
    this.boxes = new Boxes(view);
    this.sumsOf = memo((/** @type {Sums} */ sums, /** @type {GraphTree} */ tree) => new GraphSums(sums, tree));
    this.rootOf = memo(Frame.root);
    this.layOut = onChange(() => this.lay());
    this.draw = onChange(() => this.boxes.draw());
    /** What the last layout was a graph of. */
    this.subject = '';
    byId('reset').onclick = () => view.change({ focus: 0, zoom: [] });
    new ResizeObserver(() => this.show()).observe(byId('graph'));
  }

  show() {
    const { state, sums, tree, marks, palette } = this.view;
    const isChart = state.graph === 'chart';
    byId('chart-axis').hidden = !isChart;
    byId('reset').disabled = isChart || (!state.focus && !state.zoom.length);
    const { clientWidth, clientHeight } = byId('graph');
    if (!clientWidth) return;
    this.layOut(sums, tree, state.graph, state.focus, state.zoom, clientWidth);
    this.draw(this.boxes.layout, marks, state.picked, palette, clientHeight);
  }

  lay() {
    const { view } = this;
    const { state: { graph, focus }, sums, tree } = view;
    const pixels = byId('graph').clientWidth;
    const root = () => this.rootOf(this.sumsOf(sums, tree), focus, graph === 'inverted');
    const layout = graph === 'chart' ? new ChartLayout(view, pixels) : new FlameLayout(view, root(), pixels);
    if (layout instanceof ChartLayout) drawAxis(byId('chart-axis'), layout.range, pixels);
    byId('scope').textContent = byId('scope').title = layout.scope;
    const subject = `${graph} ${focus}`;
    this.boxes.show(layout, subject === this.subject);
    this.subject = subject;
  }
}
