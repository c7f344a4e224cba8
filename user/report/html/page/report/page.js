/* The page of one profile. */
import { html } from "../dom.js";
import { flameView } from "./flame.js";
import { functionView } from "./function.js";
import { functionsView } from "./functions.js";
import { mapView } from "./map.js";
import { summaryView } from "./summary.js";

const MARKS = [
  ["exact", "123", "exact"],
  ["at_least", "≥123", "counted for part of the time"],
  ["estimated", "~123", "estimated, with its 90% range beside it"],
  ["share", "1.2%", "a sampled share, where a count is too unsure"],
  ["not_counted", "–", "not counted, which is not zero"],
];

/** @param {Summary} summary @param {Func[]} functions @returns {Page} */
export function reportPage(summary, functions) {
  const hasTime = functions.some((func) => func.time + func.kernel > 0);
  const profile = { ...summary, functions, hasTime };
  for (const func of functions) {
    const { name, isMain } = summary.modules[func.module];
    func.library = func.module > 0 && !isMain ? name : undefined;
  }
  return {
    title: summary.title,
    tabs: [
      { id: "summary", title: "Summary", view: () => summaryView(profile) },
      { id: "functions", title: "Functions", view: () => functionsView(profile) },
      { id: "map", title: "Code map", view: () => mapView(profile) },
      { id: "flame", title: "Flame graph", view: () => flameView(profile) },
    ],
    functionView: (index) => functionView(profile, index),
    legend: () => MARKS.map(([quality, sample, meaning]) =>
      html("span", html(`span.figure.${quality}`, sample), ` ${meaning}`)),
  };
}
