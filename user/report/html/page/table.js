/* A table of functions to sort and search. Only the rows in sight are elements. */
import { goTo, indexSetting, remember, setting } from "./address.js";
import { button, chooser, searchBox } from "./controls.js";
import { clamp, html, onKeys, refill } from "./dom.js";
import { countText } from "./format.js";
import { functionLink } from "./names.js";
import { matcher } from "./search.js";

export class FunctionTable {
  /** @param {TableContent} content */
  constructor({ functions, listed, columns, filter, remark }) {
    this.functions = functions;
    /** @type {Column[]} */
    this.columns = [...columns, { id: "name", title: "Function", width: 0,
      key: (index) => functions[index].name,
      cell: (index) => [functionLink(functions[index], index)] }];
    this.listed = listed;
    this.filters = filter.options;
    /* All listed functions in the chosen order, and those of them that the filters let through. */
    this.order = listed;
    this.rows = listed;
    this.rowHeight = 1;

    this.search = searchBox("Search functions", () => this.refresh());
    this.menu = chooser(filter.name, filter.label, filter.options, () => this.refresh());
    this.status = html("span.quiet.remark", { role: "status" });
    this.headings = this.columns.map((column) =>
      html("div", { role: "columnheader" }, button(column.title, () => this.sortBy(column))));
    this.body = html("div.rows", { role: "rowgroup" });
    this.scroller = html("div.scroller",
      { tabindex: 0, "aria-activedescendant": "cursor" }, this.body);
    this.element = html("div.view.functions",
      html("div.toolbar", this.search, this.menu, this.status, html("span.quiet", remark)),
      html("div.card.grid", { role: "grid", "aria-label": "Functions" },
        html("div.row.head", { role: "row" }, this.headings), this.scroller));
    this.setWidths(columns.map(({ width }) => width));
    this.bindControls();
    this.sort();
    this.filter();
    this.cursor = Math.max(0, this.rows.indexOf(indexSetting("row", functions.length)));
  }

  /**
   * In a wide window the names get what the figures leave. In a narrow one the figures have a line
   * to themselves, and share it more evenly since their bars are gone and their ranges go below.
   * @param {number[]} widths
   */
  setWidths(widths) {
    const { style } = this.element;
    style.setProperty("--columns", `${widths.join("px ")}px minmax(0, 1fr)`);
    style.setProperty("--narrow-columns",
      widths.map((width) => `minmax(0, ${width + 70}fr)`).join(" "));
  }

  bindControls() {
    const screenful = () => Math.floor(this.scroller.clientHeight / this.rowHeight);
    const open = () => this.rows.length > 0 && goTo(`#function/${this.rows[this.cursor]}`);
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
      if (!row || event.ctrlKey || event.metaKey || event.shiftKey) return;
      this.cursor = Number(row.ariaRowIndex) - 1;
      remember({ row: this.rows[this.cursor] });
      /* A click that ends a selection of text is meant for copying. */
      if (String(getSelection()) === "") open();
    });
    this.scroller.addEventListener("scroll", () => this.draw());
  }

  enter() {
    this.resize();
    this.scroller.focus();
  }

  /* Rows are higher in a narrow window. */
  resize() {
    this.rowHeight = parseFloat(getComputedStyle(this.body).getPropertyValue("--row-height"));
    this.body.style.height = `${this.rows.length * this.rowHeight}px`;
    this.scroller.scrollTop = this.cursor * this.rowHeight - this.scroller.clientHeight / 2;
    this.draw();
  }

  /**
   * Names sort upwards at first and numbers downwards. A second click reverses the order.
   * @param {Column} column
   */
  sortBy({ id }) {
    const isAscending = setting("sort") === id ? setting("order") !== "up" : id === "name";
    remember({ sort: id, order: isAscending ? "up" : "" });
    this.sort();
    this.refresh();
  }

  sort() {
    const chosen = this.columns.findIndex(({ id }) => id === setting("sort"));
    if (chosen < 0) return;
    const keys = this.functions.map((_, index) => this.columns[chosen].key(index));
    const sign = setting("order") === "up" ? 1 : -1;
    this.order = [...this.listed].sort((a, b) =>
      sign * (Number(keys[a] > keys[b]) - Number(keys[a] < keys[b])));
    for (const heading of this.headings) heading.ariaSort = null;
    this.headings[chosen].ariaSort = sign > 0 ? "ascending" : "descending";
  }

  filter() {
    const matches = matcher(this.functions, this.search.value);
    const { includes } = this.filters[this.menu.selectedIndex];
    this.rows = this.order.filter((index) => includes(index) && (!matches || matches(index)));
    this.status.textContent = `${countText(this.rows.length)} of ${countText(this.order.length)}`;
  }

  /* Starts again from the top, after a change of the order or of a filter. */
  refresh() {
    this.filter();
    this.cursor = 0;
    remember({ row: "" });
    this.resize();
  }

  /** @param {number} steps */
  move(steps) {
    const { scroller, rowHeight } = this;
    if (this.rows.length === 0) return;
    this.cursor = clamp(this.cursor + steps, 0, this.rows.length - 1);
    const top = this.cursor * rowHeight;
    scroller.scrollTop = clamp(scroller.scrollTop, top + rowHeight - scroller.clientHeight, top);
    remember({ row: this.rows[this.cursor] });
    this.draw();
  }

  /** @param {number} position */
  row(position) {
    const isCursor = position === this.cursor;
    const cells = this.columns.map(({ cell }) =>
      html("div", { role: "gridcell" }, cell(this.rows[position])));
    const row = html("div.row", { role: "row", id: isCursor ? "cursor" : undefined,
      "aria-rowindex": position + 1, "aria-selected": String(isCursor) }, cells);
    row.style.top = `${position * this.rowHeight}px`;
    for (const link of row.querySelectorAll("a")) link.tabIndex = -1;
    return row;
  }

  draw() {
    const { scrollTop, clientHeight } = this.scroller;
    const first = Math.floor(scrollTop / this.rowHeight);
    const length = Math.min(clientHeight / this.rowHeight + 2, this.rows.length - first);
    refill(this.body, Array.from({ length }, (_, offset) => this.row(first + offset)),
      this.rows.length === 0 && html("p.empty", "No function matches."));
  }
}
