/* The page that compares two profiles. */
import { html } from "../dom.js";
import { flameView } from "./flame.js";
import { functionView } from "./function.js";
import { functionsView } from "./functions.js";
import { summaryView } from "./summary.js";

/** @param {DiffSummary} summary @param {Change[]} changes @returns {Page} */
export function diffPage(summary, changes) {
  const diff = { ...summary, changes };
  return {
    title: summary.title,
    tabs: [
      { id: "summary", title: "Summary", view: () => summaryView(diff) },
      { id: "functions", title: "Functions", view: () => functionsView(diff) },
      { id: "flame", title: "Flame graph", view: () => flameView(diff) },
    ],
    functionView: (index) => functionView(diff, index),
    legend: () => [
      html("span", html("span.gain.grew", "+1.2%"), " its share grew by 1.2 points"),
      html("span", html("span.gain.shrank", "−1.2%"), " it shrank"),
      html("span", html("span.gain.noise", "(+1.2%)"), " chance could explain the change"),
      html("span", "Ranges hold the truth 9 times in 10"),
    ],
  };
}
