/* How a profile's counts and times look, in every view alike. */
import { html } from "../dom.js";
import { counted, shareText } from "../format.js";

/** @type {Record<Quality, string>} */
export const MEANINGS = {
  exact: "Exact",
  at_least: "Counted for part of the time",
  estimated: "Estimated",
  share: "A share, too unsure for a count",
  not_counted: "Not counted, which is not zero",
};

/** @param {Figure} figure */
export const figureText = ([text]) => text.replace(">=", "≥").replace(/^-$/, "–");

/** @param {Figure} figure */
export function figureMeaning([, count, quality, records]) {
  if (quality === "share" && count === 0) return "No sample showed it, which is not zero";
  return MEANINGS[quality] + (records ? `, from ${counted(records, "branch record")}` : "");
}

/** @param {Figure} figure */
export const rangeText = ([, , , , range]) => (range ? ` ${range.replace("-", "–")}` : "");

/**
 * The whole of a figure as plain text, for a tooltip.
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
 * Without a sample the cell stays empty, since too little time to see is not the same as none.
 * @param {number} share @param {number} samples
 */
export function sampledTime(share, samples) {
  return html("span", { title: counted(samples, "sample") }, samples ? shareText(share) : "");
}

/**
 * What the functions' shares of time are of.
 * @param {Summary} profile
 */
export const wholeName = (profile) => (profile.cpu ? "all CPU time" : "the user time");

/** @param {Summary} profile */
export const timeHeadings = (profile) =>
  (profile.cpu ? ["User", "Kernel"] : [profile.hasTime ? "Own time" : ""]);

/** @param {Summary} profile @param {Func} func */
export const timeCells = (profile, func) => [sampledTime(func.time, func.samples),
  ...(profile.cpu ? [sampledTime(func.kernel, func.kernelSamples)] : [])];
