/* The page of one profile. */
import { html } from "../dom.js";
import { readList } from "../parts.js";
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

/** @param {Summary} summary @param {Func[]} functions */
function nameLibraries({ modules }, functions) {
  for (const func of functions) {
    const { name, isLibrary } = modules[func.module];
    func.library = isLibrary ? name : undefined;
  }
  return functions;
}

/** @param {Summary} summary @returns {Page} */
export function reportPage(summary) {
  const profile = async () =>
    ({ ...summary, functions: nameLibraries(summary, await readList("functions")) });
  nameLibraries(summary, summary.hottest.map(([, func]) => func));
  return {
    title: summary.title,
    tabs: [
      { id: "summary", title: "Summary", view: () => summaryView(summary) },
      { id: "functions", title: "Functions", view: () => profile().then(functionsView) },
      { id: "map", title: "Code map", view: () => profile().then(mapView) },
      { id: "flame", title: "Flame graph", view: () => profile().then(flameView) },
    ],
    functionView: async (index) => functionView(await profile(), index),
    legend: () => MARKS.map(([quality, sample, meaning]) =>
      html("span", html(`span.figure.${quality}`, sample), ` ${meaning}`)),
  };
}
