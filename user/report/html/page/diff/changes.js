/* How a change looks, in every view alike. */
import { html } from "../dom.js";
import { counted, shareText } from "../format.js";
import { readPart } from "../parts.js";
import { bar } from "../widgets.js";

/** @param {{gain: number, isSignificant: boolean}} change */
export const verdictOf = ({ gain, isSignificant }) =>
  (!isSignificant ? "noise" : gain > 0 ? "grew" : "shrank");

/**
 * A small change gets another digit, so that it does not read as none.
 * @param {number} gain
 */
export function gainText(gain) {
  const size = Math.abs(100 * gain);
  if (size < 1e-9) return "0.0%";
  return `${gain > 0 ? "+" : "−"}${size < 0.005 ? "<0.01" : size.toFixed(size < 0.095 ? 2 : 1)}%`;
}

/**
 * Noise is set apart by brackets as well as by colour.
 * @param {{gain: number, isSignificant: boolean}} change
 */
export function gainOf(change) {
  return html(`span.gain.${verdictOf(change)}`,
    change.isSignificant ? gainText(change.gain) : `(${gainText(change.gain)})`);
}

/** @param {Change} change @param {number} most */
export const gainBar = (change, most) =>
  bar(Math.abs(change.gain), most, `${verdictOf(change)}-3`);

/**
 * The range is rounded outwards, as in the terminal.
 * @param {Side} side
 */
export function shareOf([share, low, high, samples]) {
  const bounds = [Math.floor(1000 * low), Math.ceil(1000 * high)];
  return html("span.figure", { title: samples ? counted(samples, "sample") : undefined },
    shareText(share), low < high &&
      html("small.range", ` ${bounds.map((bound) => (bound / 10).toFixed(1)).join("–")}%`));
}

/**
 * The changes, followed by the functions that only the flame graph has.
 * @param {Diff} diff @returns {Promise<Named[]>}
 */
export const allFunctions = async ({ changes }) => [...changes, ...await readPart("callers")];
