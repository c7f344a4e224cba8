/* Calling contexts as a flame graph, with the outermost calls at the top. */
import { button, chooser, html, markSelected, onKeys, refill, searchBox } from "./dom.js";
import { readParts } from "./parts.js";
import {
  MEANINGS, bareName, bytesText, counted, countText, figure, functionLink, heat, heatScale,
  label, largest, scaledText, searchText, shareText,
} from "./widgets.js";

const ROW_HEIGHT = 20;
const CHARACTER_WIDTH = 7.4;
/* Of the width. Narrower frames appear on zooming in. */
const NARROWEST_SHARE = 0.0015;
const PSEUDO_FRAMES = ["everything", "[callers unknown]"];

/** @param {Metric} metric @param {number} value */
function amount({ unit, quality }, value) {
  const shown = quality === "exact" && value > Number.MAX_SAFE_INTEGER ? "estimated" : quality;
  const mark = shown === "exact" ? "" : shown === "at_least" ? ">=" : "~";
  const text = unit === "ns" ? scaledText(value, 1000, ["ns", "µs", "ms", "s"])
    : unit === "entries" ? countText(value)
      : shown === "exact" ? counted(value, "byte") : bytesText(value);
  return figure([mark + text, value, shown, 0]);
}

/** @param {Func} func @param {number} pixels */
function fitName(func, pixels) {
  const room = pixels / CHARACTER_WIDTH - 1;
  return room < 3 ? "" : label(func).length <= room ? label(func) : bareName(func, room);
}

class FlameGraph {
  /** @param {Profile} profile @param {Flame} flame */
  constructor(profile, flame) {
    this.profile = profile;
    this.flame = flame;
    this.metric = flame.metrics[0];
    /** @type {number[]} */
    this.totals = [];
    /**
     * The widest first.
     * @type {number[][]}
     */
    this.children = [];
    /**
     * By function, for what it has of its own in all stacks together.
     * @type {string[]}
     */
    this.heats = [];
    /**
     * The frames that are drawn.
     * @type {Map<number, HTMLElement>}
     */
    this.boxes = new Map();
    /**
     * By function, whether the search finds it.
     * @type {boolean[] | undefined}
     */
    this.found = undefined;
    this.zoomed = 0;
    this.selected = 0;

    const search = searchBox("Highlight functions", (matches) => {
      this.found = matches && profile.functions.map((func) => matches(searchText(func)));
      this.draw();
    });
    this.status = html("span.quiet.remark", { role: "status" });
    this.details = html("div.frame-details", { "aria-live": "polite" });
    this.frames = html("div.frames");
    this.scroller = html("div.card.scroller",
      { tabindex: 0, role: "group", "aria-label": "Flame graph" }, this.frames);
    this.element = html("div.view.flame",
      html("div.toolbar",
        chooser("Measure", flame.metrics.map(({ name }) => name),
          (choice) => this.measure(flame.metrics[choice])),
        search, button("Reset zoom", () => this.zoom(0)), this.status,
        heatScale("Own share in all stacks: small", "large")),
      this.details, this.scroller);
    onKeys(search, { Enter: () => this.enter(), Escape: () => this.enter() });
    this.bindKeys();
    this.measure(this.metric);
  }

  bindKeys() {
    const parent = () => this.flame.parents[this.selected];
    const sibling = (/** @type {number} */ step) => {
      const siblings = this.selected ? this.children[parent()] : [];
      return siblings[siblings.indexOf(this.selected) + step];
    };
    onKeys(this.scroller, {
      ArrowUp: () => this.moveTo(parent()),
      ArrowDown: () => this.moveTo(this.children[this.selected][0]),
      ArrowLeft: () => this.moveTo(sibling(-1)),
      ArrowRight: () => this.moveTo(sibling(1)),
      Enter: () => this.zoom(this.selected),
      Escape: () => this.zoom(0),
    });
    this.frames.addEventListener("mouseleave", () => this.describe(this.selected));
  }

  enter() {
    this.scroller.focus();
  }

  /** @param {Metric} metric */
  measure(metric) {
    const { parents, functions } = this.flame;
    const totals = [...metric.own];
    /* Above zero, since frames that only call others would make most of the graph grey. */
    const own = this.profile.functions.map(() => Number.MIN_VALUE);
    this.metric = metric;
    this.totals = totals;
    this.children = parents.map(() => []);
    for (let frame = parents.length - 1; frame > 0; frame--) {
      totals[parents[frame]] += totals[frame];
      if (totals[frame] > 0) this.children[parents[frame]].push(frame);
      if (functions[frame] >= 0) own[functions[frame]] += metric.own[frame];
    }
    const hottest = largest(own);
    this.heats = own.map((value) => heat(value, hottest));
    for (const siblings of this.children) siblings.sort((a, b) => totals[b] - totals[a]);
    this.zoom(totals[this.zoomed] > 0 ? this.zoomed : 0);
  }

  /** @param {number} frame */
  zoom(frame) {
    this.zoomed = this.selected = frame;
    this.draw();
  }

  /** @param {number} frame */
  moveTo(frame) {
    const box = this.boxes.get(frame);
    if (!box) return;
    this.select(frame);
    box.scrollIntoView({ block: "nearest" });
  }

  /** @param {number} frame */
  select(frame) {
    this.selected = frame;
    markSelected(this.frames, this.boxes.get(frame));
    this.describe(frame);
  }

  /** @param {number} frame */
  describe(frame) {
    const func = this.flame.functions[frame];
    const part = (/** @type {string} */ name, /** @type {number} */ value) => html("span",
      html("span.quiet", name), amount(this.metric, value), shareText(value / this.totals[0]));
    refill(this.details, part("With callees", this.totals[frame]),
      part("Own", this.metric.own[frame]),
      func < 0 ? html("span.name", PSEUDO_FRAMES[~func]) : functionLink(this.profile, func));
  }

  /**
   * A recursive function counts once in each stack.
   * @param {boolean[]} found
   */
  foundShare(found) {
    const { parents, functions } = this.flame;
    const isBelow = [false];
    let total = 0;
    for (let frame = 1; frame < parents.length; frame++) {
      isBelow[frame] = isBelow[parents[frame]] || found[functions[frame]];
      if (isBelow[frame]) total += this.metric.own[frame];
    }
    return total / this.totals[0];
  }

  /** @param {number} frame @param {number} depth @param {number} left @param {number} width */
  addBox(frame, depth, left, width) {
    const func = this.flame.functions[frame];
    const box = func < 0 ? html("div.frame.heat-0", PSEUDO_FRAMES[~func])
      : html(`div.frame.${this.heats[func]}`,
        fitName(this.profile.functions[func], width * innerWidth));
    if (this.found) box.classList.add(this.found[func] ? "found" : "faded");
    Object.assign(box.style,
      { top: `${depth * ROW_HEIGHT}px`, left: `${100 * left}%`, width: `${100 * width}%` });
    box.addEventListener("click", () => this.zoom(frame));
    box.addEventListener("mousemove", () => this.describe(frame));
    this.boxes.set(frame, box);
  }

  draw() {
    const callers = [];
    for (let frame = this.zoomed; frame > 0;) callers.unshift(frame = this.flame.parents[frame]);
    this.boxes.clear();
    callers.forEach((frame, depth) => this.addBox(frame, depth, 0, 1));

    const whole = this.totals[this.zoomed];
    const queue = [{ frame: this.zoomed, depth: callers.length, left: 0 }];
    for (const { frame, depth, left } of queue) {
      this.addBox(frame, depth, left, this.totals[frame] / whole);
      let next = left;
      for (const child of this.children[frame]) {
        if (this.totals[child] / whole < NARROWEST_SHARE) break;
        queue.push({ frame: child, depth: depth + 1, left: next });
        next += this.totals[child] / whole;
      }
    }
    this.frames.style.height = `${(queue[queue.length - 1].depth + 1) * ROW_HEIGHT}px`;
    refill(this.frames, [...this.boxes.values()]);
    const coverage = this.metric.unit === "bytes" && this.flame.heapCoverage;
    const limit = coverage ? `; ${coverage}` : "";
    this.status.textContent = this.found
      ? `${shareText(this.foundShare(this.found))} is in or below what matches.`
      : `${MEANINGS[this.metric.quality]}${limit}. Click a frame to zoom.`;
    this.select(this.selected);
  }
}

/** @param {Profile} profile @returns {Promise<View>} */
export async function flameView(profile) {
  /** @type {Flame[]} */
  const [flame] = await readParts("flame");
  return flame.metrics.length > 0 ? new FlameGraph(profile, flame) : {
    element: html("p.empty", "The profile has no stacks. Capture with --contexts or --heap."),
  };
}
