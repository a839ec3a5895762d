"use strict";
(() => {
  const svg = document.documentElement, status = document.getElementById("status");
  const MARGIN = 12, CHARACTER = 7.25, HINT = "Click a frame to zoom, / to search, Esc to reset";
  // In the file's order: every frame comes before its callees, and from left to right.
  const frames = [...document.getElementById("frames").children].map(g => {
    const [start, weight] = g.dataset.at.split(" ").map(Number), title = g.firstChild.textContent;
    const [, rect, text] = g.children, name = title.slice(0, title.lastIndexOf(" ("));
    return g.frame = { g, rect, text, title, name, start, weight, y: Number(rect.getAttribute("y")) };
  });
  if (!frames.length) return;
  let focus = frames[0], resting = HINT;

  const holder = svg.appendChild(document.createElementNS(svg.namespaceURI, "foreignObject"));
  const box = holder.appendChild(document.createElementNS("http://www.w3.org/1999/xhtml", "input"));
  Object.entries({ y: 8, width: 260, height: 30 }).forEach(([name, value]) => holder.setAttribute(name, value));
  Object.assign(box, { id: "search", type: "search", placeholder: "Search", ariaLabel: "Search" });
  box.style.cssText = "width:100%;box-sizing:border-box;font:inherit;padding:4px";

  function layOut() {
    const width = Math.max(600, Math.floor(window.innerWidth) - 18), scale = (width - 2 * MARGIN) / focus.weight;
    svg.setAttribute("width", width);
    holder.setAttribute("x", width - MARGIN - 260);
    for (const frame of frames) {
      const from = Math.max(frame.start - focus.start, 0);
      const to = Math.min(frame.start + frame.weight - focus.start, focus.weight);
      frame.g.style.display = to > from ? "" : "none";
      if (to <= from) continue;
      const x = MARGIN + from * scale, room = Math.floor(((to - from) * scale - 6) / CHARACTER);
      frame.g.classList.toggle("above", frame.y < focus.y);
      frame.rect.setAttribute("x", x);
      frame.rect.setAttribute("width", (to - from) * scale);
      if (room >= 3 && !frame.text) {
        frame.text = frame.g.appendChild(document.createElementNS(svg.namespaceURI, "text"));
        frame.text.setAttribute("y", frame.y + 12);
      }
      if (!frame.text) continue;
      frame.text.setAttribute("x", x + 3);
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

  const frameOf = event => event.target.closest("g")?.frame;
  svg.addEventListener("click", event => {
    focus = frameOf(event) ?? focus;
    layOut();
  });
  svg.addEventListener("mouseover", event => status.textContent = frameOf(event)?.title ?? resting);
  box.addEventListener("input", search);
  window.addEventListener("resize", layOut);
  window.addEventListener("keydown", event => {
    if (event.key === "Escape") {
      [focus, box.value] = [frames[0], ""];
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
