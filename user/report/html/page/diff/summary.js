/* The first screen of a diff: what grew, what shrank, and how alike the profiles are. */
import { folded } from "../controls.js";
import { html } from "../dom.js";
import { counted, countText, largest, shareText } from "../format.js";
import { functionLink } from "../names.js";
import { card, fact, table } from "../widgets.js";
import { gainBar, gainOf, shareOf, verdictOf } from "./changes.js";

const CHANGES_SHOWN = 10;

/** @param {Diff} diff @param {string} verdict @param {number[]} indexes @param {number} most */
function largestChanges({ changes }, verdict, indexes, most) {
  const rows = indexes.slice(0, CHANGES_SHOWN).map((index) => [
    gainBar(changes[index], most), gainOf(changes[index]), shareOf(changes[index].before),
    shareOf(changes[index].after), functionLink(changes, index)]);
  return [
    rows.length > 0 && table(["", "Change", "Before", "After", "Function"], rows),
    indexes.length > rows.length && html("p",
      html("a", { href: `#functions?show=${verdict}` }, `All ${countText(indexes.length)}`)),
  ];
}

/** @param {Diff} diff @returns {View} */
export function summaryView(diff) {
  const { changes, whole } = diff;
  const most = largest(changes.map(({ gain }) => Math.abs(gain)));
  const [grew, shrank, noise] = ["grew", "shrank", "noise"].map((verdict) =>
    [...changes.keys()].filter((index) => verdictOf(changes[index]) === verdict));
  /** @type {(title: string, verdict: string, indexes: number[]) => Node} */
  const changesCard = (title, verdict, indexes) => card(title,
    largestChanges(diff, verdict, indexes, most),
    indexes.length === 0 && html("p.quiet", `No function's share ${verdict} beyond the noise.`));
  /** @type {(name: string, text?: string) => Child} */
  const plainFact = (name, text) => text && html("div", html("dt", name), html("dd", text));

  return {
    element: html("div.view.summary",
      html("h1", diff.title),
      html("dl.facts", plainFact("Before", diff.before), plainFact("After", diff.after),
        plainFact("Kernel", diff.kernel)),
      html("dl.facts", fact("Overlap", shareText(diff.overlap),
        `by each function's share of the ${diff.overlapWhole}. ${diff.chanceNote || ""}`)),
      diff.symbolsWarning && html("p.notice.warning", diff.symbolsWarning),
      html("p.quiet", `Figures are shares of all ${whole}, so when one function shrinks, the ` +
        "others grow even if they do the same work."),
      changesCard("Grew", "grew", grew),
      changesCard("Shrank", "shrank", shrank),
      html("p.quiet", "A change that is spread over many functions can still stand out in the ",
        html("a", { href: "#flame" }, "flame graph"), "."),
      noise.length > 0 && folded("noise", "details.card",
        `Within the noise: ${counted(noise.length, "function")}`,
        html("p.quiet", "Chance could explain these. Longer captures can show smaller changes."),
        ...largestChanges(diff, "noise", noise, most))),
  };
}
