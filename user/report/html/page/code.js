/* A function's graph beside its disassembly. Choosing a block in one shows it in the other. */
import { button, chooser, clamp, html, markSelected, onKeys } from "./dom.js";
import { drawGraph } from "./graph.js";
import { listBlocks } from "./listing.js";
import { Viewport } from "./viewport.js";
import { heatScale, largest } from "./widgets.js";

/* Layout takes seconds for the last of these in an interpreter, and grows faster than linearly. */
const BLOCK_LIMITS = [30, 100, 200];
const ZOOM_STEP = 1.25;

/** @param {Profile} profile @param {Func} func @param {Code} code @returns {View} */
export function codeCard(profile, func, { notes, blocks }) {
  const counts = blocks.map((block) => block.count[1]);
  const hottest = largest(counts);
  const entries = listBlocks(profile, func, blocks, select);
  const listing = html("div.listing", { "aria-label": "Disassembly" }, entries);
  const viewport = new Viewport("Control-flow graph");
  /** @type {Map<number, SVGElement>} */
  let boxes = new Map();
  let selected = counts.indexOf(hottest);

  /** @param {number} block @param {"graph" | "listing"} [clicked] It stays where it is. */
  function select(block, clicked) {
    const box = boxes.get(block);
    selected = block;
    markSelected(viewport.element, box);
    markSelected(listing, entries[block]);
    if (box && clicked !== "graph") viewport.reveal(box);
    if (clicked === "listing") return;
    entries[block].open = true;
    listing.scrollTop = entries[block].offsetTop - listing.clientHeight / 4;
  }

  /** @param {number} steps */
  function move(steps) {
    const drawn = [...boxes.keys()];
    select(drawn[clamp(drawn.indexOf(selected) + steps, 0, drawn.length - 1)]);
  }

  /** @param {number} limit */
  function draw(limit) {
    const graph = drawGraph(profile, blocks, limit);
    boxes = graph.boxes;
    boxes.forEach((box, block) => box.addEventListener("click", () => select(block, "graph")));
    viewport.show(graph.element);
    status.textContent = graph.extent;
    select(selected);
  }

  const status = html("span.quiet.remark", { role: "status" });
  const zoomIn = () => viewport.zoom(ZOOM_STEP), zoomOut = () => viewport.zoom(1 / ZOOM_STEP);
  const element = html("section.card.code",
    html("div.toolbar",
      html("h2", "Control flow"), status, hottest > 0 && heatScale("cold", "hot"),
      blocks.length > BLOCK_LIMITS[0] && chooser("Blocks to draw",
        BLOCK_LIMITS.map((limit) => `Hottest ${limit}`), (choice) => draw(BLOCK_LIMITS[choice])),
      button("−", zoomOut, { "aria-label": "Zoom out" }),
      button("+", zoomIn, { "aria-label": "Zoom in" }),
      button("Fit", () => viewport.fit())),
    html("div.panes", viewport.element, listing),
    notes.length > 0 && html("p.quiet", notes.join(" ")));
  onKeys(viewport.element, {
    ArrowDown: () => move(1), ArrowUp: () => move(-1), "+": zoomIn, "=": zoomIn, "-": zoomOut,
  });
  return {
    element,
    enter() {
      draw(BLOCK_LIMITS[0]);
      viewport.element.focus({ preventScroll: true });
    },
  };
}
