/* The list of a function's hottest lines or blocks. Choosing one shows its code. */
import { indexSetting, remember } from "../address.js";
import { chooser, moveByArrows } from "../controls.js";
import { html, markSelected, refill } from "../dom.js";
import { bar } from "../widgets.js";

const SPOTS_SHOWN = 50;

/** @typedef {import("./code_times.js").Spot} Spot */

export class HotSpots {
  /** @param {import("./code_times.js").CodeTimes} times @param {(spot: Spot) => void} show */
  constructor(times, show) {
    const hasInlinedCode = times.code.inlined.length > 0;
    this.times = times;
    this.show = show;
    this.rankings = [
      { id: "lines", title: "lines", spots: times.hottestLines("innermost") },
      { id: "own-lines", title: "lines of its own, with inlined code",
        spots: hasInlinedCode ? times.hottestLines("outermost") : [] },
      { id: "blocks", title: "blocks", spots: times.hottestBlocks() },
    ].filter(({ spots }) => spots.length > 0);
    this.menu = chooser("hottest", "What to rank", this.rankings, () => {
      this.fill();
      this.choose(0);
    });
    this.scroller = html("div.scroller");
    this.element = html("section.card", { "aria-label": "Hottest" },
      html("div.toolbar",
        html("h2", this.menu.hidden ? `Hottest ${this.rankings[0].title}` : "Hottest"), this.menu),
      this.scroller);
    this.chosen = indexSetting("rank", this.spots.length);
    this.fill();
  }

  get spots() {
    return this.rankings[this.menu.selectedIndex].spots.slice(0, SPOTS_SHOWN);
  }

  fill() {
    const rows = this.spots.map(({ text, place, time }, rank, [hottest]) => {
      const row = html("button.entry", html("span.name", { title: text }, text),
        html("div", bar(time, hottest.time), html("span.time", this.times.text(time)),
          html("span.place", { title: place }, place)));
      row.classList.toggle("selected", rank === this.chosen);
      row.addEventListener("click", () => this.choose(rank));
      return row;
    });
    refill(this.scroller, moveByArrows(html("div", rows)));
  }

  /** @param {number} rank */
  choose(rank) {
    const row = this.scroller.querySelectorAll("button")[rank];
    this.chosen = rank;
    remember({ rank });
    markSelected(this.scroller, row);
    row.scrollIntoView({ block: "nearest" });
    this.show(this.spots[rank]);
  }

  /* Starts with the hottest, and comes back to it after the last. */
  chooseNext() {
    this.choose((this.chosen + 1) % this.spots.length);
  }

  clear() {
    this.chosen = -1;
    remember({ rank: "" });
    markSelected(this.scroller, undefined);
  }
}
