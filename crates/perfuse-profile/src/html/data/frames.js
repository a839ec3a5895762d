// The frames of a flame graph, which are worked out only as far as they are shown.

/** @import { GraphSums, NodeWeights } from './sums.js' */
/** @import { Step } from './state.js' */

/**
 * What the frames of one graph have in common.
 * @typedef {object} Graph
 * @property {GraphSums} sums
 * @property {boolean} isInverted
 * @property {NodeWeights} weights By origin.
 * @property {(Frame | undefined)[]} growing By function: the children of the frame that is being grown.
 */

/** Nodes of one function, merged; or a block, which stands for some of its parent's children. */
export class Frame {
  /**
   * @param {Graph} graph
   * @param {Step} step Its function, or the ranks of a block's frames.
   */
  constructor(graph, step) {
    this.graph = graph;
    this.step = step;
    this.total = 0;
    /** @type {number[]} */
    this.nodes = [];
    /** @type {number[]} In an inverted graph, the node from which each of `nodes` was reached, and has its weight. */
    this.origins = graph.isInverted ? [] : this.nodes;
    /** @type {Frame[] | null} */
    this.grown = null;
  }

  /**
   * The first frame of a graph: that of the whole profile, or with `focus` above 0 that of all calls of one function.
   * @param {GraphSums} sums
   * @param {number} focus
   * @param {boolean} isInverted
   */
  static root(sums, focus, isInverted) {
    const { outermost, calls: { length, value: fn }, functions } = sums.profile;
    const fromRunning = isInverted && !focus;
    const weights = fromRunning ? sums.self : sums.total;
    const root = new Frame({ sums, isInverted, weights, growing: new Array(functions.length).fill(undefined) }, focus);
    if (fromRunning) {
      root.total = sums.total.all[0];
      root.grow((add) => {
        for (let node = 1; node < length; node++) if (weights.all[node]) add(node, node);
      });
    } else {
      for (let node = 0; node < (focus ? length : 1); node++) {
        if (fn[node] === focus && outermost[node] === node) root.add(node, node);
      }
    }
    return root;
  }

  /** Its function; -1 for a block. */
  get fn() {
    return typeof this.step === 'number' ? this.step : -1;
  }

  /** @type {(node: number, origin: number) => void} */
  add(node, origin) {
    this.nodes.push(node);
    if (this.graph.isInverted) this.origins.push(origin);
    this.total += this.graph.weights.all[origin];
  }

  /** @param {(add: (node: number, origin: number) => void) => void} list */
  grow(list) {
    const { graph } = this;
    const { growing } = graph;
    const { value: fn } = graph.sums.profile.calls;
    /** @type {Frame[]} */
    const children = [];
    list((node, origin) => {
      let child = growing[fn[node]];
      if (!child) children.push((child = growing[fn[node]] = new Frame(graph, fn[node])));
      child.add(node, origin);
    });
    children.forEach((child) => (growing[child.fn] = undefined));
    return (this.grown = children.sort((a, b) => b.total - a.total || a.fn - b.fn));
  }

  /** The widest first. */
  get children() {
    const { nodes, origins, graph: { isInverted, weights, sums } } = this;
    const { parent, child, sibling } = sums.tree;
    return this.grown ?? this.grow((add) => {
      for (let index = 0; index < nodes.length; index++) {
        const node = nodes[index];
        if (!isInverted) {
          for (let next = child[node]; next; next = sibling[next]) if (weights.all[next]) add(next, next);
        } else if (parent[node] > 0 && weights.all[origins[index]]) {
          add(parent[node], origins[index]);
        }
      }
    });
  }

  /** @returns {number} How much of the total is waiting. */
  get waiting() {
    const { waiting } = this.graph.weights;
    if (!waiting) return 0;
    if (!this.origins.length) return this.children.reduce((sum, child) => sum + child.waiting, 0);
    return this.origins.reduce((sum, origin) => sum + waiting[origin], 0);
  }

  get self() {
    const { isInverted, sums } = this.graph;
    return isInverted ? 0 : this.nodes.reduce((sum, node) => sum + sums.self.all[node], 0);
  }

  /**
   * The block of the children from rank `from` up to `to`.
   * @param {number} from
   * @param {number} to
   */
  block(from, to) {
    const block = new Frame(this.graph, { from, to });
    block.grown = this.children.slice(from, to);
    block.total = block.grown.reduce((sum, child) => sum + child.total, 0);
    return block;
  }

  /**
   * This frame and those below it, as far along a path as the graph goes.
   * @param {Step[]} path
   * @param {(fn: number) => boolean} mayLack Whether the path goes on if the graph lacks a step.
   */
  follow(path, mayLack) {
    /** @type {Frame[]} */
    const trail = [this];
    for (const step of path) {
      const last = trail[trail.length - 1];
      const next = typeof step === 'number' ? last.children.find((child) => child.fn === step) : last.block(step.from, step.to);
      if (next?.total) trail.push(next);
      else if (typeof step !== 'number' || !mayLack(step)) break;
    }
    return trail;
  }
}
