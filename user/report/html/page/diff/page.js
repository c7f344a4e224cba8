/* The page that compares two profiles. */
import { html } from "../dom.js";
import { readList } from "../parts.js";
import { flameView } from "./flame.js";
import { functionView } from "./function.js";
import { functionsView } from "./functions.js";
import { summaryView } from "./summary.js";

/** @param {DiffSummary} summary @returns {Page} */
export function diffPage(summary) {
  const diff = async () => ({ ...summary, changes: await readList("functions") });
  return {
    title: summary.title,
    tabs: [
      { id: "summary", title: "Summary", view: () => summaryView(summary) },
      { id: "functions", title: "Functions", view: () => diff().then(functionsView) },
      { id: "flame", title: "Flame graph", view: () => diff().then(flameView) },
    ],
    functionView: async (index) => functionView(await diff(), index),
    legend: () => [
      html("span", html("span.gain.grew", "+1.2%"), " its share grew by 1.2 points"),
      html("span", html("span.gain.shrank", "−1.2%"), " it shrank"),
      html("span", html("span.gain.noise", "(+1.2%)"), " chance could explain the change"),
      html("span", "Ranges hold the truth 9 times in 10"),
    ],
  };
}
