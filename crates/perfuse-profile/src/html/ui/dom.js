// Elements. Names reach the page only as text nodes and attribute values, never as markup.

/**
 * The elements of page.html by their ids.
 * @typedef {Record<string, HTMLElement> & Record<'reset' | 'clear' | 'copy' | 'more', HTMLButtonElement> & {
 *   search: HTMLInputElement, measure: HTMLSelectElement, keys: HTMLDialogElement, lanes: HTMLCanvasElement,
 *   heap: HTMLCanvasElement }} Elements
 */

/**
 * @template {string} Id
 * @param {Id} id
 */
export const byId = (id) => /** @type {Elements[Id]} */ (document.getElementById(id));

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} [className]
 * @param {(Node | string)[]} children
 */
export function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

/**
 * Clears a canvas and gives it a size, in the same pixels as its pen then draws.
 * @param {HTMLCanvasElement} canvas
 * @param {number} width
 * @param {number} height
 */
export function freshPen(canvas, width, height) {
  canvas.width = Math.round(width * devicePixelRatio);
  canvas.height = Math.round(height * devicePixelRatio);
  canvas.style.height = `${height}px`;
  const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext('2d'));
  pen.scale(devicePixelRatio, devicePixelRatio);
  return pen;
}

/**
 * Scrolls as little as will show a row.
 * @param {HTMLElement} scroller
 * @param {number} row
 * @param {number} height
 */
export function revealRow(scroller, row, height) {
  scroller.scrollTop = Math.min(row * height, Math.max(scroller.scrollTop, (row + 1) * height - scroller.clientHeight));
}

/**
 * Runs the action of the key that was pressed, if it has one.
 * @param {KeyboardEvent} event
 * @param {Record<string, (() => unknown) | undefined>} actions
 */
export function dispatchKey(event, actions) {
  const action = actions[event.key];
  if (!action || event.defaultPrevented || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  action();
}

/**
 * Keeps a value for as long as its inputs are the same objects.
 * @template {unknown[]} Inputs
 * @template Value
 * @param {(...inputs: Inputs) => Value} make
 * @returns {(...inputs: Inputs) => Value}
 */
export function memo(make) {
  /** @type {{inputs: Inputs, value: Value} | undefined} */
  let last;
  return (...inputs) => {
    if (!last || last.inputs.some((input, index) => input !== inputs[index])) last = { inputs, value: make(...inputs) };
    return last.value;
  };
}

/**
 * Runs an action whenever it is called with other objects than the last time.
 * @type {(action: () => void) => (...inputs: unknown[]) => void}
 */
export const onChange = memo;
