/* A module's code as a grid of its pages, which shows how scattered the hot code is. */
import { remember, setting } from "../address.js";
import { chooser } from "../controls.js";
import { clamp, html, onKeys, refill, svg } from "../dom.js";
import { bytesText, counted, countText, hex, largest, shareText, sum } from "../format.js";
import { functionLink } from "../names.js";
import { readPart } from "../parts.js";
import { card, emptyView, fact, heat, heatScale, table } from "../widgets.js";
import { figure, timeCells, timeHeadings, wholeName } from "./figures.js";

const PAGE_BYTES = 4096;
const PAGES_PER_HUGE_PAGE = 512;
const CELL = 10;
const SQUARE = { width: CELL - 1, height: CELL - 1, rx: 1.5 };
/* Generated code can lie terabytes apart, so longer stretches of unseen rows are cut out. */
const MOST_EMPTY_ROWS = 16;
const FUNCTIONS_SHOWN = 40;

/** @param {CodeMap} map */
const totalHeat = (map) => sum(map.pages.map(([, value]) => value));

/** @param {CodeMap} map @param {string} measure */
function facts(map, measure) {
  const total = totalHeat(map);
  const hottest = [...map.pages].sort((a, b) => b[1] - a[1]);
  /** @type {(name: string, pages: number, detail?: string) => Node} */
  const size = (name, pages, detail = "") =>
    fact(name, counted(pages, "page"), bytesText(pages * PAGE_BYTES) + detail);
  const covering = (/** @type {number} */ share) => {
    let length = 0;
    for (let covered = 0; covered < share * total; length++) covered += hottest[length][1];
    const huge = new Set(
      hottest.slice(0, length).map(([page]) => Math.floor(page / PAGES_PER_HUGE_PAGE)));
    return size(`${100 * share}% of ${measure}`, length, `, in ${counted(huge.size, "huge page")}`);
  };
  return html("dl.facts", total > 0 && [0.5, 0.9, 0.99].map(covering),
    size("Seen to run", map.pages.length),
    map.isWhole && size("All code", map.last - map.first + 1));
}

/**
 * The first page of each row to draw.
 * @param {CodeMap} map @param {number} columns
 */
function chooseRows({ first, last, pages }, columns) {
  const rows = [first - (first % columns)];
  for (const page of [...pages.map(([number]) => number), last]) {
    const start = page - (page % columns);
    if (start - rows[rows.length - 1] > (MOST_EMPTY_ROWS + 1) * columns) rows.push(start);
    while (rows[rows.length - 1] < start) rows.push(rows[rows.length - 1] + columns);
  }
  return rows;
}

/**
 * Returns the drawing, and a cell for each page that ran.
 * @param {CodeMap} map
 */
function drawPages(map) {
  const columns = 32 * clamp(Math.ceil(Math.sqrt(map.last - map.first) / 30), 1, 5);
  const rows = chooseRows(map, columns);
  const hottest = largest(map.pages.map(([, value]) => value));
  const fontSize = columns / 8;
  const tops = new Map();
  let y = 0, labelled = -Infinity;

  const background = rows.flatMap((start, index) => {
    if (index > 0) y += start - rows[index - 1] > columns ? 3 * CELL : CELL;
    tops.set(start, y);
    const from = Math.max(start, map.first), to = Math.min(start + columns, map.last + 1);
    const hasLabel = y - labelled >= 3 * fontSize;
    if (hasLabel) labelled = y;
    return [
      svg("rect", { x: (from - start) * CELL, y, width: (to - from) * CELL, height: CELL,
        fill: "url(#unseen)" }),
      hasLabel && svg("text", { x: -fontSize, y: y + (CELL + fontSize) / 2 - 1 },
        hex(start * PAGE_BYTES))];
  });
  const cells = map.pages.map(([page, value]) => svg(`rect.page.${heat(value, hottest)}`,
    { ...SQUARE, x: (page % columns) * CELL, y: tops.get(page - (page % columns)) }));
  const margin = (hex(map.last * PAGE_BYTES).length * 0.62 + 1) * fontSize;
  const viewBox = `${-margin} -4 ${margin + columns * CELL + 4} ${y + CELL + 8}`;
  const element = svg("svg", { viewBox, "font-size": fontSize },
    svg("pattern", { id: "unseen", width: CELL, height: CELL, patternUnits: "userSpaceOnUse" },
      svg("rect", SQUARE)),
    background, cells);
  return { element, cells, columns };
}

/** @param {Profile} profile @param {CodeMap} map @param {number} index @param {string} measure */
function describePage(profile, map, index, measure) {
  const [page, value] = map.pages[index];
  const start = page * PAGE_BYTES;
  const { functions } = profile;
  const inside = [...functions.keys()].filter((number) => {
    const { module, address, size, ran } = functions[number];
    return ran && module === map.module && address < start + PAGE_BYTES && address + size > start;
  }).sort((a, b) => functions[b].time - functions[a].time ||
    functions[b].entries[1] - functions[a].entries[1]);
  return card(`Page at ${hex(start)}`,
    html("p", value ? `${shareText(value / totalHeat(map))} of the module's ${measure}.`
      : `It ran, but has none of the ${measure}.`),
    inside.length > 0 && table([...timeHeadings(profile), "Entries", "Function"],
      inside.slice(0, FUNCTIONS_SHOWN).map((number) => [...timeCells(profile, functions[number]),
        figure(functions[number].entries), functionLink(functions[number], number)])),
    inside.length > FUNCTIONS_SHOWN &&
      html("p.quiet", `and ${countText(inside.length - FUNCTIONS_SHOWN)} more`),
    inside.length > 0 && html("p.quiet", "Figures are of whole functions, which can span pages.",
      profile.hasTime && ` Their times are shares of ${wholeName(profile)}.`));
}

/** @param {Profile} profile @param {CodeMap} map @param {string} measure */
function showMap(profile, map, measure) {
  const { element, cells, columns } = drawPages(map);
  const grid = html("div.card.pages",
    { tabindex: 0, role: "group", "aria-label": "Pages" }, element);
  const details = html("div.details", { "aria-live": "polite" });
  const cursor = element.appendChild(svg("rect.cursor", SQUARE));
  const values = map.pages.map(([, value]) => value);
  let selected = 0;

  /** @param {number} index */
  function select(index) {
    selected = clamp(index, 0, cells.length - 1);
    for (const name of ["x", "y"]) {
      cursor.setAttribute(name, `${cells[selected].getAttribute(name)}`);
    }
    refill(details, describePage(profile, map, selected, measure));
  }

  /** @param {number} index */
  function choose(index) {
    select(index);
    remember({ page: hex(map.pages[selected][0] * PAGE_BYTES) });
  }

  /**
   * Moves to the nearest page that ran and is at least this far away.
   * @param {number} pages
   */
  function move(pages) {
    const goal = map.pages[selected][0] + pages;
    let index = selected;
    while (map.pages[index] && (goal - map.pages[index][0]) * pages > 0) {
      index += Math.sign(pages);
    }
    choose(index);
    cursor.scrollIntoView({ block: "nearest" });
  }

  cells.forEach((cell, index) => cell.addEventListener("click", () => choose(index)));
  onKeys(grid, {
    ArrowLeft: () => move(-1), ArrowRight: () => move(1),
    ArrowUp: () => move(-columns), ArrowDown: () => move(columns),
    Enter: () => details.querySelectorAll("a").forEach((link, index) => index || link.click()),
  });
  const wanted = map.pages.findIndex(([page]) => hex(page * PAGE_BYTES) === setting("page"));
  select(wanted < 0 ? values.indexOf(largest(values)) : wanted);
  return [facts(map, measure), html("div.columns", grid, details)];
}

/** @param {Profile} profile @returns {Promise<View>} */
export async function mapView(profile) {
  /** @type {Maps} */
  const { measure, maps } = await readPart("maps");
  if (maps.length === 0) return emptyView("No code was seen to run.");

  maps.sort((a, b) => totalHeat(b) - totalHeat(a));
  const menu = chooser("module", "Module",
    maps.map(({ module }) => ({ id: `${module}`, title: profile.modules[module].name })), () => {
      remember({ page: "" });
      refill(content, showMap(profile, maps[menu.selectedIndex], measure));
    });
  const content = html("div.stack", showMap(profile, maps[menu.selectedIndex], measure));
  const element = html("div.view.map",
    html("div.toolbar", menu,
      html("span.quiet.remark", `A square is 4 KiB of code, coloured by ${measure}.`),
      html("span.scale", html("i.unseen"), "not seen"),
      html("span.scale", html("i.page.heat-0"), "ran"), heatScale("cold", "hot")),
    content);
  return {
    element,
    enter: () => /** @type {HTMLElement} */ (element.querySelector(".pages"))
      .focus({ preventScroll: true }),
  };
}
