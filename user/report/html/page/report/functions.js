/* The columns of a profile's table of functions. */
import { countText, largest, shareText } from "../format.js";
import { FunctionTable } from "../table.js";
import { bar } from "../widgets.js";
import { figure, sampledTime, wholeName } from "./figures.js";

/**
 * What was not counted sorts after zero.
 * @param {Figure} value
 */
const figureKey = ([, count, quality]) => (quality === "not_counted" ? -1 : count);

/** @param {Profile} profile @returns {Column[]} */
function timeColumns({ functions, hasTime, cpu }) {
  const totals = functions.map((func) => func.time + func.kernel);
  const most = largest(totals);
  /** @type {Column[]} */
  const columns = [
    { id: "time", title: "Own time", width: 130, key: (index) => totals[index],
      cell: (index) => (hasTime
        ? [bar(totals[index], most), totals[index] > 0 && shareText(totals[index])]
        : [figure(["-", 0, "not_counted", 0])]) },
    { id: "user", title: "User", width: 70, key: (index) => functions[index].time,
      cell: (index) => [sampledTime(functions[index].time, functions[index].samples)] },
    { id: "kernel", title: "Kernel", width: 70, key: (index) => functions[index].kernel,
      cell: (index) => [sampledTime(functions[index].kernel, functions[index].kernelSamples)] },
  ];
  return cpu ? columns : columns.slice(0, 1);
}

/** @param {Profile} profile @returns {Column[]} */
function countColumns({ functions }) {
  return [
    { id: "entries", title: "Entries", width: 160,
      key: (index) => figureKey(functions[index].entries),
      cell: (index) => [figure(functions[index].entries)] },
    { id: "external", title: "From outside", width: 150,
      key: (index) => figureKey(functions[index].external),
      cell: (index) => [figure(functions[index].external)] },
    { id: "bytes", title: "Bytes", width: 70, key: (index) => functions[index].size,
      cell: (index) => [functions[index].size > 0 && countText(functions[index].size)] },
  ];
}

/** @param {Profile} profile @returns {Filter[]} */
function moduleFilters({ functions, listed, modules }) {
  const numbers = [...new Set(listed.map((index) => functions[index].module))];
  /** @type {Filter[]} */
  const filters = numbers.map((number) => ({ id: `${number}`, title: modules[number].name,
    includes: (index) => functions[index].module === number }));
  return [{ id: "", title: "All modules", includes: () => true },
    ...(filters.length > 1 ? filters : [])];
}

/** @param {Profile} profile @returns {View} */
export function functionsView(profile) {
  return new FunctionTable({
    functions: profile.functions,
    listed: profile.listed,
    columns: [...timeColumns(profile), ...countColumns(profile)],
    filter: { name: "module", label: "Module", options: moduleFilters(profile) },
    remark: profile.hasTime ? `Times are shares of ${wholeName(profile)}` : "",
  });
}
