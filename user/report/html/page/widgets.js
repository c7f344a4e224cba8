/* How numbers, names and heat look, in every view alike. */
import { clamp, html } from "./dom.js";

const HEAT_LEVELS = 6;

/** @type {Record<Quality, string>} */
export const MEANINGS = {
  exact: "Exact",
  at_least: "Counted for part of the time",
  estimated: "Estimated",
  share: "A sampled share, as a count would be too unsure",
  not_counted: "Not counted, which is not zero",
};

const wholeNumbers = new Intl.NumberFormat("en-US");
const roundNumbers = new Intl.NumberFormat("en-US", { maximumSignificantDigits: 3 });

/** @param {number} number */
export const countText = (number) => wholeNumbers.format(number);

/** @param {number} number @param {string} noun */
export const counted = (number, noun) => `${countText(number)} ${noun}${number === 1 ? "" : "s"}`;

/** @param {number} address */
export const hex = (address) => `0x${address.toString(16)}`;

/** @param {number} offset */
export const offsetText = (offset) => `+${hex(offset)}`;

/** @param {number} share */
export function shareText(share) {
  return share > 0 && share < 0.0005 ? "<0.1%" : `${(100 * share).toFixed(1)}%`;
}

/** @param {number} number @param {number} step @param {string[]} units */
export function scaledText(number, step, units) {
  let unit = 0;
  for (; number >= step && unit + 1 < units.length; unit++) number /= step;
  return `${roundNumbers.format(number)} ${units[unit]}`;
}

/** @param {number} bytes */
export const bytesText = (bytes) => scaledText(bytes, 1024, ["B", "KiB", "MiB", "GiB", "TiB"]);

/** @param {number[]} numbers */
export const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);

/** @param {number[]} numbers */
export const largest = (numbers) => numbers.reduce((most, number) => Math.max(most, number), 0);

/** @param {Figure} figure */
export const figureText = ([text]) => text.replace(">=", "≥").replace(/^-$/, "–");

/** @param {Figure} figure */
export function figureMeaning([, count, quality, records]) {
  if (quality === "share" && count === 0) return "No sample showed it, which is not zero";
  return MEANINGS[quality] + (records ? `, from ${counted(records, "branch record")}` : "");
}

/** @param {Figure} figure */
const rangeText = ([, , , , range]) => (range ? ` ${range.replace("-", "–")}` : "");

/**
 * For where there is no room for more than its text.
 * @param {Figure} value
 */
export const figureTitle = (value) =>
  `${figureText(value)}${rangeText(value)}: ${figureMeaning(value)}`;

/** @param {Figure} value */
export function figure(value) {
  return html(`span.figure.${value[2]}${value[1] ? "" : ".zero"}`,
    { title: figureMeaning(value) }, figureText(value),
    value[4] && html("small.range", rangeText(value)));
}

/**
 * A class. Each level down is half as hot, and level 0 is for zero alone.
 * @param {number} value @param {number} hottest
 */
export function heat(value, hottest) {
  const steps = Math.floor(Math.log2(hottest / value));
  return `heat-${value > 0 ? clamp(HEAT_LEVELS - steps, 1, HEAT_LEVELS) : 0}`;
}

/** @param {string} coldest @param {string} hottest */
export function heatScale(coldest, hottest) {
  const levels = Array.from({ length: HEAT_LEVELS }, (_, level) => html(`i.heat-${level + 1}`));
  return html("span.scale", { title: "Each shade is half as hot as the next" },
    coldest, html("span", levels), hottest);
}

/** @param {number} value @param {number} most */
export function bar(value, most) {
  const filled = html(`i.${heat(value, most)}`);
  filled.style.width = `${value > 0 ? Math.max(2, (100 * value) / most) : 0}%`;
  return html("span.bar", filled);
}

/** @param {Func} func */
export const label = (func) => func.label || func.name;

/**
 * For where room is scarce: "int ns::Map<K>::find(K) const" gives "Map::find". Scarcer still, a
 * name loses its class too, unless it is too short to say anything alone.
 * @param {Func} func @param {number} room
 */
export function bareName({ name, symbol }, room) {
  if (!symbol) return name;
  let depth = 0, outer = "";
  for (const character of name) {
    if ("<({[".includes(character)) depth++;
    else if (">)}]".includes(character)) depth--;
    else if (depth === 0) outer += character;
  }
  const [qualified] = outer.trim().replace(/( const| &+)+$/, "").split(/(?<!operator) /).slice(-1);
  const scopes = qualified.split("::").filter(Boolean).slice(-2);
  if (depth !== 0 || scopes.length === 0) return name;
  const own = scopes[scopes.length - 1];
  return scopes.join("::").length <= room || own.length < 8 ? scopes.join("::") : own;
}

/** @param {Func} func */
export const searchText = (func) => `${func.name} ${func.symbol || ""}`.toLowerCase();

/**
 * What has no sample took too little time to see, which is not none.
 * @param {Func} func
 */
export function ownTime(func) {
  return html("span", { title: counted(func.samples, "sample") },
    func.samples ? shareText(func.time) : "");
}

/** @param {Func} func */
export function kernelTime(func) {
  return html("span", { title: counted(func.kernelSamples, "sample") },
    func.kernelSamples ? shareText(func.kernel) : "");
}

/**
 * What every share of time is of.
 * @param {Profile} profile
 */
export const wholeName = (profile) => (profile.cpu ? "all CPU time" : "the user time");

/**
 * The headings of a table's columns of time.
 * @param {Profile} profile
 */
export const timeHeadings = (profile) =>
  (profile.cpu ? ["User", "Kernel"] : [profile.hasTime ? "Own time" : ""]);

/** @param {Profile} profile @param {Func} func */
export const timeCells = (profile, func) =>
  (profile.cpu ? [ownTime(func), kernelTime(func)] : [ownTime(func)]);

/**
 * With its module, unless that is the main one.
 * @param {Profile} profile @param {number} index
 */
export function functionLink(profile, index) {
  const func = profile.functions[index];
  const module = profile.modules[func.module];
  return html("a.name", { href: `#function/${index}`, title: func.name },
    html("bdi", label(func)), !module.isMain && func.module > 0 && html("small", module.name));
}

/** @param {string} title @param {(import("./dom.js").Child | Node[])[]} content */
export function card(title, ...content) {
  return html("section.card", { "aria-label": title }, html("h2", title), ...content);
}

/**
 * The last column is text, and takes the room that the others leave.
 * @param {string[]} headings @param {import("./dom.js").Child[][]} rows
 */
export function table(headings, rows) {
  return html("table",
    headings.length > 0 && html("thead", html("tr", headings.map((text) => html("th", text)))),
    html("tbody", rows.map((cells) => html("tr", cells.map((cell) => html("td", cell))))));
}
