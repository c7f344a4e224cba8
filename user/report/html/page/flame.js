/* A flame graph, with the outermost calls at the top. Its measures give the widths and colours. */
import { indexSetting, remember } from "./address.js";
import { button, chooser, searchBox } from "./controls.js";
import { html, markSelected, onKeys, refill } from "./dom.js";
import { shareText, sum } from "./format.js";
import { characterWidth, functionLink } from "./names.js";
import { matcher } from "./search.js";
import { shortenTogether } from "./shorten.js";
import { Stacks } from "./stacks.js";

/* This agrees with style/flame.css. */
const ROW_HEIGHT = 20;
/* Narrower frames appear on zooming in. */
const NARROWEST_PIXELS = 2;
const SHORTEST_TEXT = 4;
const CALLERS_IN_SIGHT = 3;
/* ../frames.h numbers these -1 and -2. */
const PSEUDO_FRAMES = ["everything", "[callers unknown]"];

export class FlameGraph {
  /**
   * @param {Named[]} functions @param {Frames} frames @param {Measure[]} measures
   * @param {Node} legend
   */
  constructor(functions, frames, measures, legend) {
    this.functions = functions;
    this.menu = chooser("measure", "Measure", measures, () => {
      this.measure = measures[this.menu.selectedIndex];
      this.stacks = new Stacks(frames, this.measure.own);
      this.zoom(this.orRoot(this.zoomed));
    });
    this.measure = measures[this.menu.selectedIndex];
    this.stacks = new Stacks(frames, this.measure.own);
    this.zoomed = this.orRoot(indexSetting("zoom", frames.parents.length));
    const selected = indexSetting("frame", frames.parents.length);
    this.selected = this.stacks.totals[selected] > 0 ? selected : this.zoomed;
    /**
     * The elements of the frames that are drawn.
     * @type {Map<number, HTMLElement>}
     */
    this.boxes = new Map();
    /**
     * The frames in the zoomed one that the search finds.
     * @type {number[]}
     */
    this.found = [];

    this.search = searchBox("Highlight functions", () => this.draw());
    this.status = html("span.quiet.remark", { role: "status" });
    this.details = html("div.frame-details", { "aria-live": "polite" });
    this.frames = html("div.frames");
    this.scroller = html("div.card.scroller",
      { tabindex: 0, role: "group", "aria-label": "Flame graph" }, this.frames);
    this.element = html("div.view.flame",
      html("div.toolbar", this.menu, this.search, button("Reset zoom", () => this.zoom(0)),
        this.status, legend),
      this.details, this.scroller);
    this.bindControls();
  }

  bindControls() {
    const parent = () => this.stacks.parents[this.selected];
    const sibling = (/** @type {number} */ step) => {
      const siblings = this.selected ? this.shownBelow(parent()) : [];
      return siblings[siblings.indexOf(this.selected) + step];
    };
    const nextMatch = () => this.found[(this.found.indexOf(this.selected) + 1) % this.found.length];
    onKeys(this.scroller, {
      ArrowUp: () => this.moveTo(parent()),
      ArrowDown: () => this.moveTo(this.shownBelow(this.selected)[0]),
      ArrowLeft: () => this.moveTo(sibling(-1)),
      ArrowRight: () => this.moveTo(sibling(1)),
      Enter: () => this.zoom(this.selected),
    });
    onKeys(this.element, { Escape: () => this.zoom(0), n: () => this.moveTo(nextMatch()) });
    onKeys(this.search,
      { Enter: () => this.moveTo(this.found[0]), Escape: () => this.scroller.focus() });
    this.frames.addEventListener("mouseleave", () => this.describe(this.selected));
  }

  enter() {
    this.drawZoomed();
    this.scroller.focus();
    this.reveal();
  }

  resize() {
    this.draw();
  }

  /**
   * A frame that has none of the measure cannot be shown, so the root takes its place.
   * @param {number} frame
   */
  orRoot(frame) {
    return this.stacks.totals[frame] > 0 ? frame : 0;
  }

  /**
   * A frame's callees. Above the zoomed frame, only the one that leads to it is shown.
   * @param {number} frame
   */
  shownBelow(frame) {
    const callers = this.stacks.callers(this.zoomed);
    const depth = callers.indexOf(frame);
    return depth < 0 ? this.stacks.children[frame] : [callers[depth + 1] || this.zoomed];
  }

  /** @param {number} frame */
  zoom(frame) {
    this.zoomed = this.selected = frame;
    remember({ zoom: frame || "", frame: "" });
    this.drawZoomed();
  }

  /* In a deep stack, the zoomed frame's callers would fill the window and hide its callees. */
  drawZoomed() {
    this.draw();
    const depth = this.stacks.callers(this.zoomed).length;
    this.scroller.scrollTop = (depth - CALLERS_IN_SIGHT) * ROW_HEIGHT;
  }

  /**
   * A frame that is too narrow to draw can be selected too, and Enter then zooms to it.
   * @param {number | undefined} frame
   */
  moveTo(frame) {
    this.scroller.focus();
    if (frame === undefined) return;
    this.selected = frame;
    remember({ frame });
    this.showSelection();
    this.reveal();
  }

  reveal() {
    const box = this.boxes.get(this.selected);
    if (box) box.scrollIntoView({ block: "nearest" });
  }

  showSelection() {
    markSelected(this.frames, this.boxes.get(this.selected));
    this.describe(this.selected);
  }

  /** @param {number} frame */
  describe(frame) {
    const func = this.stacks.functions[frame];
    refill(this.details,
      func < 0 ? html("span.name", PSEUDO_FRAMES[~func])
        : functionLink(this.functions[func], func),
      this.measure.describe(frame, this.stacks.totals).map(([name, ...values]) =>
        html("span.amount", html("span.quiet", name), values)));
  }

  /** @param {(func: number) => boolean} matches */
  describeMatches(matches) {
    const { stacks } = this;
    const shareOf = (/** @type {number} */ top) => shareText(
      sum(stacks.outermostMatches(top, matches).map((frame) => stacks.totals[frame])) /
      stacks.totals[top]);
    return `Matches and their callees: ${
      this.zoomed ? `${shareOf(this.zoomed)} of the zoomed frame, and ` : ""}${
      shareOf(0)} of everything.`;
  }

  /** @param {number} frame */
  nameOf(frame) {
    const func = this.stacks.functions[frame];
    return func < 0 ? PSEUDO_FRAMES[~func] : this.functions[func].name;
  }

  /**
   * The text of each frame. A measure's tag follows the name, if that leaves the name enough room.
   * @param {{frame: number, width: number}[]} places @param {number} characters
   */
  texts(places, characters) {
    const requests = places.map(({ frame, width }) => {
      const room = Math.max(Math.floor(width * characters - 1), 0);
      const tag = this.measure.tag && room > 20 ? this.measure.tag(frame) : "";
      return { name: room < SHORTEST_TEXT ? "" : this.nameOf(frame), room: room - tag.length, tag };
    });
    return shortenTogether(requests).map((text, index) => text + requests[index].tag);
  }

  draw() {
    const pixels = this.frames.clientWidth;
    const matches = matcher(this.functions, this.search.value);
    const places = this.stacks.layOut(this.zoomed, NARROWEST_PIXELS / pixels);
    const texts = this.texts(places, pixels / characterWidth());

    this.boxes = new Map(places.map(({ frame, depth, left, width }, index) => {
      const func = this.stacks.functions[frame];
      const box = html(`div.frame.${this.measure.shade(frame)}`,
        { title: this.nameOf(frame) }, texts[index]);
      if (matches) box.classList.add(func >= 0 && matches(func) ? "found" : "faded");
      Object.assign(box.style,
        { top: `${depth * ROW_HEIGHT}px`, left: `${100 * left}%`, width: `${100 * width}%` });
      box.addEventListener("click", () => this.zoom(frame));
      box.addEventListener("mousemove", () => this.describe(frame));
      return [frame, box];
    }));
    this.frames.style.height = `${(places[places.length - 1].depth + 1) * ROW_HEIGHT}px`;
    refill(this.frames, [...this.boxes.values()]);
    this.found = matches ? this.stacks.outermostMatches(this.zoomed, matches) : [];
    this.status.textContent = matches ? this.describeMatches(matches) : this.measure.remark;
    this.showSelection();
  }
}
