/* One function of a diff: its whole name, and the evidence for its change. */
import { goTo, lastAddress } from "../address.js";
import { html, onKeys } from "../dom.js";
import { counted } from "../format.js";
import { emptyView, fact } from "../widgets.js";
import { allFunctions, gainOf, shareOf, verdictOf } from "./changes.js";

const VERDICTS = {
  grew: "It grew beyond the noise.",
  shrank: "It shrank beyond the noise.",
  noise: "Chance could explain this.",
};

/** @param {Change} change @param {string} whole */
function facts(change, whole) {
  /** @type {(name: string, side: Side) => Node} */
  const share = (name, side) => fact(name, shareOf(side),
    `of all ${whole}${side[3] ? `, ${counted(side[3], "sample")}` : ""}`);
  return html("dl.facts", fact("Change", gainOf(change), VERDICTS[verdictOf(change)]),
    share("Before", change.before), share("After", change.after));
}

/** @param {Diff} diff @param {number} index @returns {Promise<View>} */
export async function functionView(diff, index) {
  const change = diff.changes[index];
  const func = change || (await allFunctions(diff))[index];
  if (!func) return emptyView("This page has no such function.");
  const element = html("div.view.summary",
    html("h1.whole-name", html("bdi", func.name)),
    func.library && html("p.quiet", `In ${func.library}`),
    change ? facts(change, diff.whole)
      : html("p", "It is in the call stacks, but has no share of its own to compare."),
    html("p", html("a", { href: `#flame?${new URLSearchParams({ search: func.name })}` },
      "Find it in the flame graph")));
  onKeys(element, { Escape: () => goTo(lastAddress("functions")) });
  return { element };
}
