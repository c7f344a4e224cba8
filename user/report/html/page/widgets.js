/* The cards, tables and bars from which the views of both pages are built. */
import { command, moveByArrows } from "./controls.js";
import { clamp, html } from "./dom.js";
import { MissingPart } from "./parts.js";

const HEAT_LEVELS = 6;

/**
 * A level from 1 to `levels`. Each one down stands for half as much.
 * @param {number} value @param {number} most @param {number} levels
 */
export const levelOf = (value, most, levels) =>
  clamp(levels - Math.floor(Math.log2(most / value)), 1, levels);

/**
 * The class that colours a value. Only zero gets "heat-0".
 * @param {number} value @param {number} hottest
 */
export const heat = (value, hottest) =>
  `heat-${value > 0 ? levelOf(value, hottest, HEAT_LEVELS) : 0}`;

/** @param {string} coldest @param {string} hottest */
export function heatScale(coldest, hottest) {
  const levels = Array.from({ length: HEAT_LEVELS }, (_, level) => html(`i.heat-${level + 1}`));
  return html("span.scale", { title: "Each shade is half as hot as the next" },
    coldest, html("span", levels), hottest);
}

/** @param {number} value @param {number} most @param {string} shade */
export function bar(value, most, shade = heat(value, most)) {
  const filled = html(`i.${shade}`);
  filled.style.width = `${value > 0 ? clamp((100 * value) / most, 2, 100) : 0}%`;
  return html("span.bar", filled);
}

/** @param {string} title @param {(Child | Child[])[]} content */
export function card(title, ...content) {
  return html("section.card", { "aria-label": title }, html("h2", title), ...content);
}

/**
 * One entry of a list of facts: a large value with a small remark.
 * @param {string} name @param {Child} value @param {string} remark
 */
export function fact(name, value, remark = "") {
  return html("div", html("dt", name), html("dd", html("strong", value), remark));
}

/**
 * The last column is a name, and takes the room that the others leave.
 * @param {string[]} headings @param {Child[][]} rows
 */
export function table(headings, rows) {
  return moveByArrows(html("table",
    html("thead", html("tr", headings.map((text) => html("th", text)))),
    html("tbody", rows.map((cells) => html("tr", cells.map((cell) => html("td", cell)))))));
}

/**
 * A whole view that only says why there is nothing to see, and perhaps what to run.
 * @param {string} text @param {string[]} commands @returns {View}
 */
export function emptyView(text, ...commands) {
  return { element: html("div.view", html("div.empty", html("p", text), commands.map(command))) };
}

/** @param {unknown} error */
export function failure(error) {
  return html("p.empty", error instanceof MissingPart
    ? "This part of the page is missing from the file."
    : `This page cannot be read (${error}). The file may be damaged, or the browser too old.`);
}
