/* A function's graph beside its disassembly. Choosing a block in one shows it in the other. */
import { button, chooser, clamp, html, markSelected, onKeys, refill } from "./dom.js";
import { drawGraph } from "./graph.js";
import { Viewport } from "./viewport.js";
import {
  counted, countText, figure, functionLink, heat, heatScale, hex, largest, shareText,
} from "./widgets.js";

/* Layout takes about a second for the last of these. */
const BLOCK_LIMITS = [30, 100, 300];
const ZOOM_STEP = 1.25;

/** @param {Profile} profile @param {Instruction} instruction */
function instructionRows(profile, [offset, text, time, source, calls]) {
  /* The link to what it called says the same as a "<name>" after it. */
  const shown = calls.length === 1 ? text.replace(/ <.*/, "") : text;
  return [
    source !== "" && html("div.source", { title: source }, source),
    html("div.instruction",
      html("span.time", { title: "Of all sampled time" }, time > 0 && shareText(time)),
      html("span.quiet", `+${hex(offset)}`), html("span", shown)),
    ...calls.map(([callee, count]) =>
      html("div.call", "→", figure(count), functionLink(profile, callee))),
  ];
}

/**
 * Blocks without a count start folded, and cost nothing until they are opened.
 * @param {Profile} profile @param {Block} block @param {Block[]} blocks @param {number} hottest
 */
function listBlock(profile, block, blocks, hottest) {
  const exits = block.edges.map(([to, count]) => html("span",
    to < 0 ? "→ out " : `→ +${hex(blocks[to].instructions[0][0])} `, figure(count)));
  const element = /** @type {HTMLDetailsElement} */ (html("details",
    html("summary", { tabindex: -1 }, html(`i.${heat(block.count[1], hottest)}`),
      html("b", `+${hex(block.instructions[0][0])}`), figure(block.count))));
  const fill = () => {
    if (element.childElementCount > 1) return;
    element.append(html("div",
      block.instructions.flatMap((instruction) => instructionRows(profile, instruction)),
      html("div.exits", exits)));
  };
  element.open = block.count[1] > 0 || hottest === 0;
  if (element.open) fill();
  element.addEventListener("toggle", fill);
  return element;
}

/** @param {Profile} profile @param {Code} code @returns {View} */
export function codeCard(profile, { notes, blocks }) {
  const counts = blocks.map((block) => block.count[1]);
  const hottest = largest(counts);
  const entries = blocks.map((block) => listBlock(profile, block, blocks, hottest));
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
    refill(status, `${countText(boxes.size)} of ${counted(blocks.length, "block")}`);
    select(selected);
  }

  const status = html("span.quiet", { role: "status" });
  const zoomIn = () => viewport.zoom(ZOOM_STEP), zoomOut = () => viewport.zoom(1 / ZOOM_STEP);
  const element = html("section.card.code",
    html("div.toolbar", html("h2", "Control flow"), status,
      blocks.length > BLOCK_LIMITS[0] && chooser("Blocks to draw",
        BLOCK_LIMITS.map((limit) => `Hottest ${limit}`), (choice) => draw(BLOCK_LIMITS[choice])),
      button("−", zoomOut, { "aria-label": "Zoom out" }),
      button("+", zoomIn, { "aria-label": "Zoom in" }),
      button("Fit", () => viewport.fit()),
      html("span.quiet.remark", notes.join(" ")), hottest > 0 && heatScale("cold", "hot")),
    html("div.panes", viewport.element, listing));
  entries.forEach((entry, block) =>
    entry.addEventListener("click", () => select(block, "listing")));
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
