/* The first screen of a diff: what grew, what shrank, and how alike the profiles are. */
import { folded } from "../controls.js";
import { html } from "../dom.js";
import { counted, countText, largest, shareText } from "../format.js";
import { functionLink } from "../names.js";
import { card, fact, table } from "../widgets.js";
import { gainBar, gainOf, shareOf } from "./changes.js";

/** @typedef {"grew" | "shrank" | "noise"} Verdict */

/** @param {DiffSummary} diff @param {Verdict} verdict */
function largestChanges(diff, verdict) {
  const most = largest([diff.grew, diff.shrank, diff.noise]
    .flatMap((group) => group.largest.map(([, { gain }]) => Math.abs(gain))));
  const { count } = diff[verdict];
  const rows = diff[verdict].largest.map(([index, change]) => [gainBar(change, most),
    gainOf(change), shareOf(change.before), shareOf(change.after), functionLink(change, index)]);
  return [
    count > 0 ? table(["", "Change", "Before", "After", "Function"], rows)
      : html("p.quiet", `No function's share ${verdict} beyond the noise.`),
    count > rows.length &&
      html("p", html("a", { href: `#functions?show=${verdict}` }, `All ${countText(count)}`)),
  ];
}

/** @param {DiffSummary} diff @returns {View} */
export function summaryView(diff) {
  const { whole, noise } = diff;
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
      card("Grew", largestChanges(diff, "grew")),
      card("Shrank", largestChanges(diff, "shrank")),
      html("p.quiet", "A change that is spread over many functions can still stand out in the ",
        html("a", { href: "#flame" }, "flame graph"), "."),
      noise.count > 0 && folded("noise", "details.card",
        `Within the noise: ${counted(noise.count, "function")}`,
        html("p.quiet", "Chance could explain these. Longer captures can show smaller changes."),
        ...largestChanges(diff, "noise"))),
  };
}
