/* The columns of a diff's table of functions. */
import { largest } from "../format.js";
import { FunctionTable } from "../table.js";
import { gainBar, gainOf, shareOf, verdictOf } from "./changes.js";

/** @param {Diff} diff @returns {View} */
export function functionsView({ changes, whole }) {
  const most = largest(changes.map(({ gain }) => Math.abs(gain)));
  const indexes = [...changes.keys()];
  /** @type {(id: string, title: string) => Filter} */
  const only = (id, title) =>
    ({ id, title, includes: (index) => verdictOf(changes[index]) === id });
  /** @type {(id: "before" | "after", title: string) => Column} */
  const side = (id, title) => ({ id, title, width: 160,
    key: (index) => changes[index][id][0], cell: (index) => [shareOf(changes[index][id])] });

  return new FunctionTable({
    functions: changes,
    listed: [...indexes.filter((index) => changes[index].isSignificant),
      ...indexes.filter((index) => !changes[index].isSignificant)],
    columns: [
      { id: "change", title: "Change", width: 150, key: (index) => changes[index].gain,
        cell: (index) => [gainBar(changes[index], most), gainOf(changes[index])] },
      side("before", "Before"), side("after", "After")],
    filter: { name: "show", label: "Show", options: [
      { id: "", title: "All functions", includes: () => true },
      only("grew", "Grew"), only("shrank", "Shrank"), only("noise", "Within the noise")] },
    remark: `Figures are shares of all ${whole}`,
  });
}
