/* The function table. Only the rows in sight are elements, so its length costs nothing. */
import { button, chooser, clamp, html, onKeys, refill, searchBox } from "./dom.js";
import {
  bar, countText, figure, functionLink, kernelTime, largest, ownTime, searchText, shareText,
  wholeName,
} from "./widgets.js";

const ROW_HEIGHT = 30;

/**
 * @typedef {object} Column
 * @property {string} title
 * @property {(func: Func) => number | string} key Numbers sort downwards, and text upwards.
 * @property {(func: Func, index: number) => import("./dom.js").Child[]} cell
 */

/**
 * What was not counted comes after zero.
 * @param {Figure} value
 */
const figureKey = ([, count, quality]) => (quality === "not_counted" ? -1 : count);

/** @param {Profile} profile @returns {Column[]} */
function timeColumns(profile) {
  const total = (/** @type {Func} */ func) => func.time + func.kernel;
  const most = largest(profile.functions.map(total));
  /** @type {Column} */
  const own = { title: "Own time", key: total,
    cell: (func) => (profile.hasTime
      ? [bar(total(func), most),
        profile.cpu ? total(func) > 0 && shareText(total(func)) : ownTime(func)]
      : [figure(["-", 0, "not_counted", 0])]) };
  return profile.cpu ? [own,
    { title: "User", key: (func) => func.time, cell: (func) => [ownTime(func)] },
    { title: "Kernel", key: (func) => func.kernel, cell: (func) => [kernelTime(func)] }] : [own];
}

/** @param {Profile} profile @returns {Column[]} */
function makeColumns(profile) {
  return [
    ...timeColumns(profile),
    { title: "Entries", key: (func) => figureKey(func.entries),
      cell: (func) => [figure(func.entries)] },
    { title: "From outside", key: (func) => figureKey(func.external),
      cell: (func) => [figure(func.external)] },
    { title: "Bytes", key: (func) => func.size,
      cell: (func) => [func.size > 0 && countText(func.size)] },
    { title: "Function", key: (func) => func.name,
      cell: (_, index) => [functionLink(profile, index)] },
  ];
}

class FunctionTable {
  /** @param {Profile} profile */
  constructor(profile) {
    this.profile = profile;
    this.columns = makeColumns(profile);
    this.texts = profile.functions.map(searchText);
    this.order = [...profile.listed];
    this.rows = this.order;
    this.cursor = 0;
    this.scrolled = 0;
    this.module = -1;
    /** @type {((text: string) => boolean) | undefined} */
    this.matches = undefined;

    this.search = searchBox("Search functions ( / )", (matches) => {
      this.matches = matches;
      this.filter();
    });
    this.status = html("span.quiet", { role: "status" });
    this.headings = this.columns.map(({ title }, index) =>
      html("div", { role: "columnheader" }, button(title, () => this.sort(index))));
    this.body = html("div.rows");
    this.scroller = html("div.scroller", { role: "rowgroup", tabindex: 0 }, this.body);
    this.element = html(`div.view.functions${profile.cpu ? ".with-kernel" : ""}`,
      html("div.toolbar", this.search, this.moduleChooser(), this.status,
        profile.hasTime && html("span.quiet.whole", `Times are shares of ${wholeName(profile)}`)),
      html("div.card.grid", { role: "grid", "aria-label": "Functions" },
        html("div.row.head", { role: "row" }, this.headings), this.scroller));
    this.bindControls();
    this.filter();
  }

  moduleChooser() {
    const { functions, listed, modules } = this.profile;
    const numbers = [...new Set(listed.map((index) => functions[index].module))];
    const names = numbers.map((number) => modules[number].name);
    return numbers.length > 1 && chooser("Module", ["All modules", ...names], (choice) => {
      this.module = choice ? numbers[choice - 1] : -1;
      this.filter();
    });
  }

  bindControls() {
    const screenful = () => Math.floor(this.scroller.clientHeight / ROW_HEIGHT);
    const open = () => {
      if (this.rows.length) location.hash = `#function/${this.rows[this.cursor]}`;
    };
    onKeys(this.element, {
      ArrowDown: () => this.move(1),
      ArrowUp: () => this.move(-1),
      PageDown: () => this.move(screenful()),
      PageUp: () => this.move(-screenful()),
      Escape: () => this.scroller.focus(),
    });
    onKeys(this.search, { Enter: open });
    onKeys(this.scroller,
      { Enter: open, Home: () => this.move(-Infinity), End: () => this.move(Infinity) });
    this.body.addEventListener("click", (event) => {
      const row = /** @type {Element} */ (event.target).closest(".row");
      if (row) this.cursor = Number(row.ariaRowIndex) - 1;
      if (row && !event.ctrlKey && !event.metaKey) open();
    });
    this.scroller.addEventListener("scroll", () => this.draw());
    new ResizeObserver(() => this.draw()).observe(this.scroller);
  }

  enter() {
    this.scroller.scrollTop = this.scrolled;
    this.draw();
    this.scroller.focus();
  }

  /**
   * A second click turns the order round.
   * @param {number} column
   */
  sort(column) {
    const keys = this.profile.functions.map(this.columns[column].key);
    const usual = typeof keys[0] === "string" ? "ascending" : "descending";
    const turned = usual === "ascending" ? "descending" : "ascending";
    const direction = this.headings[column].ariaSort === usual ? turned : usual;
    const sign = direction === "ascending" ? 1 : -1;
    this.order.sort((a, b) => sign * (Number(keys[a] > keys[b]) - Number(keys[a] < keys[b])));
    for (const heading of this.headings) heading.ariaSort = null;
    this.headings[column].ariaSort = direction;
    this.filter();
  }

  filter() {
    const { functions, listed } = this.profile;
    const { matches, module } = this;
    this.rows = this.order.filter((index) =>
      (module < 0 || functions[index].module === module) &&
      (!matches || matches(this.texts[index])));
    this.status.textContent = `${countText(this.rows.length)} of ${countText(listed.length)}`;
    this.body.style.height = `${this.rows.length * ROW_HEIGHT}px`;
    this.move(-Infinity);
  }

  /** @param {number} steps */
  move(steps) {
    const { scroller } = this;
    this.cursor = clamp(this.cursor + steps, 0, this.rows.length - 1);
    const top = this.cursor * ROW_HEIGHT;
    scroller.scrollTop = Math.min(top,
      Math.max(scroller.scrollTop, top + ROW_HEIGHT - scroller.clientHeight));
    this.draw();
  }

  /** @param {number} position */
  row(position) {
    const index = this.rows[position];
    const cells = this.columns.map(({ cell }) =>
      html("div", { role: "gridcell" }, cell(this.profile.functions[index], index)));
    const row = html("div.row", { role: "row", "aria-rowindex": position + 1,
      "aria-selected": String(position === this.cursor) }, cells);
    row.style.top = `${position * ROW_HEIGHT}px`;
    for (const link of row.querySelectorAll("a")) link.tabIndex = -1;
    return row;
  }

  draw() {
    if (!this.element.isConnected) return;
    this.scrolled = this.scroller.scrollTop;
    const first = Math.floor(this.scrolled / ROW_HEIGHT);
    const length = Math.min(this.scroller.clientHeight / ROW_HEIGHT + 2, this.rows.length - first);
    refill(this.body, Array.from({ length }, (_, offset) => this.row(first + offset)),
      this.rows.length === 0 && html("p.empty", "No function matches."));
  }
}

/** @param {Profile} profile @returns {View} */
export const tableView = (profile) => new FunctionTable(profile);
