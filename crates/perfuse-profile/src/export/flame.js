"use strict";
(() => {
  const svg = document.documentElement, SVG = "http://www.w3.org/2000/svg";
  const status = /** @type {Element} */ (document.getElementById("status"));
  const MARGIN = 12, CHARACTER = 7.25, HINT = "Click a frame to zoom, / to search, Esc to reset";
  // In the file's order: every frame comes before its callees, and from left to right.
  const groups = /** @type {NodeListOf<SVGGElement>} */ (document.querySelectorAll("#frames > g"));
  const frames = [...groups].map(g => {
    const [start, weight] = (g.dataset.at ?? "").split(" ").map(Number), [tip, rect, text] = g.children;
    const title = tip.textContent, name = title.slice(0, title.lastIndexOf(" ("));
    return { g, rect, text, title, name, start, weight, y: Number(rect.getAttribute("y")) };
  });
  const byGroup = new Map(frames.map(frame => [frame.g, frame]));
  /** @type {(element: Element, name: string, value: number) => void} */
  const set = (element, name, value) => element.setAttribute(name, String(value));
  if (!frames.length) return;
  let focus = frames[0], resting = HINT;

  const holder = svg.appendChild(document.createElementNS(SVG, "foreignObject"));
  const box = /** @type {HTMLInputElement} */ (document.createElementNS("http://www.w3.org/1999/xhtml", "input"));
  holder.append(box);
  Object.entries({ y: 8, width: 260, height: 30 }).forEach(([name, value]) => set(holder, name, value));
  Object.assign(box, { id: "search", type: "search", placeholder: "Search", ariaLabel: "Search" });
  box.style.cssText = "width:100%;box-sizing:border-box;font:inherit;padding:4px";

  function layOut() {
    const width = Math.max(600, Math.floor(window.innerWidth) - 18), scale = (width - 2 * MARGIN) / focus.weight;
    set(svg, "width", width);
    set(holder, "x", width - MARGIN - 260);
    for (const frame of frames) {
      const from = Math.max(frame.start - focus.start, 0);
      const to = Math.min(frame.start + frame.weight - focus.start, focus.weight);
      frame.g.style.display = to > from ? "" : "none";
      if (to <= from) continue;
      const x = MARGIN + from * scale, room = Math.floor(((to - from) * scale - 6) / CHARACTER);
      frame.g.classList.toggle("above", frame.y < focus.y);
      set(frame.rect, "x", x);
      set(frame.rect, "width", (to - from) * scale);
      if (room >= 3 && !frame.text) {
        frame.text = frame.g.appendChild(document.createElementNS(SVG, "text"));
        set(frame.text, "y", frame.y + 12);
      }
      if (!frame.text) continue;
      set(frame.text, "x", x + 3);
      frame.text.textContent = room < 3 ? "" : frame.name.length > room ? frame.name.slice(0, room - 1) + "…" : frame.name;
    }
  }

  function search() {
    const wanted = box.value.toLowerCase();
    let found = 0, covered = 0;
    for (const frame of frames) {
      const match = wanted !== "" && frame.name.toLowerCase().includes(wanted);
      frame.g.classList.toggle("found", match);
      // A match inside another is counted once.
      if (match && frame.start >= covered) {
        found += frame.weight;
        covered = frame.start + frame.weight;
      }
    }
    status.textContent = resting = wanted ? `Matched: ${(100 * found / frames[0].weight).toFixed(2)}%` : HINT;
  }

  /** @param {Event} event */
  function frameOf({ target }) {
    const group = target instanceof Element && target.closest("g");
    return group ? byGroup.get(group) : undefined;
  }

  svg.addEventListener("click", event => {
    focus = frameOf(event) ?? focus;
    layOut();
  });
  svg.addEventListener("mouseover", event => status.textContent = frameOf(event)?.title ?? resting);
  box.addEventListener("input", search);
  window.addEventListener("resize", layOut);
  window.addEventListener("keydown", event => {
    if (event.key === "Escape") {
      focus = frames[0];
      box.value = "";
      layOut();
      search();
    } else if (event.key === "/" && event.target !== box) {
      event.preventDefault();
      box.focus();
    }
  });
  layOut();
  search();
})();
