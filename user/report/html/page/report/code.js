/* A function's graph beside its disassembly. Choosing a block in one shows it in the other. */
import { indexSetting, remember } from "../address.js";
import { button, chooser } from "../controls.js";
import { clamp, html, markSelected, onKeys } from "../dom.js";
import { heatScale } from "../widgets.js";
import { CodeTimes } from "./code_times.js";
import { drawGraph } from "./graph.js";
import { HotSpots } from "./hot_spots.js";
import { Listing } from "./listing.js";
import { Viewport } from "./viewport.js";

/* Laying out the last of these takes seconds for an interpreter's main loop. */
const BLOCK_LIMITS = [30, 100, 200];
const ZOOM_STEP = 1.25;

class CodePanes {
  /** @param {Profile} profile @param {Func} func @param {Code} code */
  constructor(profile, func, code) {
    this.profile = profile;
    this.times = new CodeTimes(code);
    this.colourings = this.times.total > 0 ? ["time", "count"] : ["count"];
    this.colourMenu = chooser("colour", "Colour blocks",
      this.colourings.map((id) => ({ id, title: `By ${id}` })), () => this.draw());
    this.limitMenu = chooser("draw", "Blocks to draw",
      BLOCK_LIMITS.map((limit) => ({ id: `${limit}`, title: `Hottest ${limit}` })),
      () => this.draw());
    this.limitMenu.hidden = code.blocks.length <= BLOCK_LIMITS[0];
    this.spots = this.times.total > 0 ? new HotSpots(this.times, (spot) => this.showSpot(spot))
      : undefined;
    this.listing = new Listing(profile, func, this.times, (block, isInSight) =>
      this.choose(block, isInSight ? "listing" : undefined));
    this.viewport = new Viewport("Control-flow graph");
    this.panes = html("div.panes", this.viewport.element, this.listing.element);
    this.status = html("span.quiet.remark", { role: "status" });
    /** @type {Map<number, SVGElement>} */
    this.boxes = new Map();
    this.selected = indexSetting("block", code.blocks.length);

    const zoomIn = () => this.viewport.zoom(ZOOM_STEP);
    const zoomOut = () => this.viewport.zoom(1 / ZOOM_STEP);
    const notes = this.spots ? ["Times here are shares of this function's time.", ...code.notes]
      : code.notes;
    this.element = html("section.card.code",
      html("div.toolbar",
        html("h2", "Control flow"), this.status, heatScale("cold", "hot"),
        this.colourMenu, this.limitMenu,
        html("span.buttons", button("−", zoomOut, { "aria-label": "Zoom out" }),
          button("+", zoomIn, { "aria-label": "Zoom in" }),
          button("Fit", () => this.viewport.fit()))),
      this.panes,
      notes.length > 0 && html("p.quiet", notes.join(" ")));
    this.keys = { "+": zoomIn, "=": zoomIn, "-": zoomOut,
      h: () => this.spots && this.spots.chooseNext() };
    this.bindArrows(this.viewport.element, () => [...this.boxes.keys()]);
    this.bindArrows(this.listing.element, () => [...code.blocks.keys()]);
  }

  /** @param {HTMLElement} pane @param {() => number[]} listBlocks It gives them by address. */
  bindArrows(pane, listBlocks) {
    const move = (/** @type {number} */ step) => {
      const blocks = listBlocks();
      const before = blocks.filter((block) => block < this.selected).length;
      const next = step < 0 ? before - 1 : before + Number(blocks[before] === this.selected);
      pane.focus({ preventScroll: true });
      this.choose(blocks[clamp(next, 0, blocks.length - 1)]);
    };
    onKeys(pane, { ArrowDown: () => move(1), ArrowUp: () => move(-1) });
  }

  enter() {
    const spot = this.spots && this.spots.spots[this.spots.chosen];
    if (spot) this.selected = spot.block;
    this.draw();
    if (spot) this.listing.mark(spot.instructions);
    this.listing.reveal(this.selected, spot && spot.hottest);
    this.viewport.element.focus({ preventScroll: true });
  }

  draw() {
    const heat = this.times.blockHeat(this.colourings[this.colourMenu.selectedIndex] === "time");
    const graph = drawGraph(this.profile, this.times, heat,
      BLOCK_LIMITS[this.limitMenu.selectedIndex]);
    this.boxes = graph.boxes;
    this.boxes.forEach((box, block) =>
      box.addEventListener("click", () => this.choose(block, "graph")));
    this.status.textContent = graph.extent;
    this.viewport.show(graph.element);
    this.listing.colour(heat.shades);
    this.select(this.selected < 0 ? [...heat.values.keys()].sort(heat.hotterFirst)[0]
      : this.selected);
  }

  /** @param {number} block @param {boolean} movesGraph */
  select(block, movesGraph = true) {
    const box = this.boxes.get(block);
    this.selected = block;
    markSelected(this.viewport.element, box);
    this.listing.select(block);
    if (box && movesGraph) this.viewport.reveal(box);
  }

  /**
   * The pane in which the reader clicked stays where it is.
   * @param {number} block @param {"graph" | "listing"} [clicked]
   */
  choose(block, clicked) {
    remember({ block });
    if (this.spots) this.spots.clear();
    this.listing.mark([]);
    this.select(block, clicked !== "graph");
    if (clicked === "listing") return;
    this.listing.reveal(block);
    this.panes.scrollIntoView({ block: "nearest" });
  }

  /** @param {import("./code_times.js").Spot} spot */
  showSpot({ block, hottest, instructions }) {
    remember({ block });
    this.listing.mark(instructions);
    this.select(block);
    this.listing.reveal(block, hottest);
    this.panes.scrollIntoView({ block: "nearest" });
  }
}

/** @param {Profile} profile @param {Func} func @param {Code} code @returns {CodeView} */
export function codeView(profile, func, code) {
  const panes = new CodePanes(profile, func, code);
  return {
    element: panes.element,
    enter: () => panes.enter(),
    hotSpots: panes.spots && panes.spots.element,
    keys: panes.keys,
  };
}
