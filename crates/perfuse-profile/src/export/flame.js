// Zooms and searches the SVG flame graph.

import { Search } from '../script/search.js';

const SVG = 'http://www.w3.org/2000/svg';
const XHTML = 'http://www.w3.org/1999/xhtml';
const MARGIN = 12;
const CHARACTER = 7.25;
const CONTROLS_WIDTH = 340;
const HINT = 'Click a frame to zoom, / to search, Esc to reset';

/** @type {(element: Element, name: string, value: number) => void} */
const set = (element, name, value) => element.setAttribute(name, String(value));

/** @param {SVGGElement} group */
function readFrame(group) {
  const [start, weight] = (group.dataset.at ?? '').split(' ').map(Number);
  const [tip, rect, text] = group.children;
  const title = tip.textContent;
  const name = title.slice(0, title.lastIndexOf(' ('));
  const library = group.dataset.in ?? '';
  return { group, rect, text, title, name, library, start, weight, y: Number(rect.getAttribute('y')) };
}

/** @param {Element} svg */
function addControls(svg) {
  const holder = svg.appendChild(document.createElementNS(SVG, 'foreignObject'));
  Object.entries({ y: 8, width: CONTROLS_WIDTH, height: 30 }).forEach(([name, value]) => set(holder, name, value));
  const reset = /** @type {HTMLButtonElement} */ (document.createElementNS(XHTML, 'button'));
  Object.assign(reset, { id: 'reset', textContent: 'Reset', title: 'Undo the zoom and the search (Esc)' });
  reset.style.cssText = 'width:70px;margin-right:6px;font:inherit;padding:4px';
  const box = /** @type {HTMLInputElement} */ (document.createElementNS(XHTML, 'input'));
  Object.assign(box, { id: 'search', type: 'search', placeholder: 'Search: a|b or /x/i', ariaLabel: 'Search' });
  box.style.cssText = 'width:260px;box-sizing:border-box;font:inherit;padding:4px';
  holder.append(reset, box);
  return { holder, reset, box };
}

/** @param {SVGGElement[]} groups In the file's order: every frame comes before its callees, and from left to right. */
function animate(groups) {
  const svg = /** @type {SVGSVGElement} */ (groups[0].ownerSVGElement);
  const status = /** @type {Element} */ (document.getElementById('status'));
  const frames = groups.map(readFrame);
  const byGroup = new Map(frames.map((frame) => [frame.group, frame]));
  const { holder, reset, box } = addControls(svg);
  const search = new Search(frames.flatMap((frame) => [frame.name, frame.library]), showFound);
  let focus = frames[0];
  let resting = HINT;

  function layOut() {
    const width = Math.max(600, Math.floor(window.innerWidth) - 18);
    const scale = (width - 2 * MARGIN) / focus.weight;
    set(svg, 'width', width);
    set(holder, 'x', width - MARGIN - CONTROLS_WIDTH);
    for (const frame of frames) {
      const from = Math.max(frame.start - focus.start, 0);
      const to = Math.min(frame.start + frame.weight - focus.start, focus.weight);
      frame.group.style.display = to > from ? '' : 'none';
      if (to <= from) continue;
      const x = MARGIN + from * scale;
      const room = Math.floor(((to - from) * scale - 6) / CHARACTER);
      frame.group.classList.toggle('above', frame.y < focus.y);
      set(frame.rect, 'x', x);
      set(frame.rect, 'width', (to - from) * scale);
      if (room >= 3 && !frame.text) {
        frame.text = frame.group.appendChild(document.createElementNS(SVG, 'text'));
        set(frame.text, 'y', frame.y + 12);
      }
      if (!frame.text) continue;
      set(frame.text, 'x', x + 3);
      frame.text.textContent = room < 3 ? '' : frame.name.length > room ? `${frame.name.slice(0, room - 1)}…` : frame.name;
    }
    reset.disabled = focus === frames[0] && !box.value;
  }

  /** @param {import('../script/search.js').Found} found */
  function showFound({ marks, status: lack, reason }) {
    let weight = 0;
    let covered = 0;
    frames.forEach((frame, index) => {
      const isMatch = Boolean(index > 0 && (marks?.[2 * index] || (frame.library && marks?.[2 * index + 1])));
      frame.group.classList.toggle('found', isMatch);
      // A match inside another is counted once.
      if (isMatch && frame.start >= covered) {
        weight += frame.weight;
        covered = frame.start + frame.weight;
      }
    });
    resting = marks ? `Matched: ${((100 * weight) / frames[0].weight).toFixed(2)}%` : reason ?? lack ?? HINT;
    status.textContent = resting;
    reset.disabled = focus === frames[0] && !box.value;
  }

  /** @param {Event} event */
  function frameOf({ target }) {
    const group = target instanceof Element && target.closest('g');
    return group ? byGroup.get(group) : undefined;
  }

  function showAll() {
    focus = frames[0];
    box.value = '';
    box.blur();
    layOut();
    search.find('');
  }

  svg.addEventListener('click', (event) => {
    const frame = frameOf(event);
    if (!frame) return;
    focus = frame;
    layOut();
  });
  svg.addEventListener('mouseover', (event) => (status.textContent = frameOf(event)?.title ?? resting));
  reset.addEventListener('click', showAll);
  box.addEventListener('input', () => search.find(box.value));
  window.addEventListener('resize', layOut);
  window.addEventListener('keydown', (event) => {
    if (event.key === 'Escape') {
      showAll();
    } else if (event.key === '/' && event.target !== box) {
      event.preventDefault();
      box.focus();
    }
  });
  showAll();
}

const drawn = [.../** @type {NodeListOf<SVGGElement>} */ (document.querySelectorAll('#frames > g'))];
if (drawn.length) animate(drawn);
