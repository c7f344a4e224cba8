/* The flame graph of one profile. */
import { FlameGraph } from "../flame.js";
import { bytesText, counted, countText, largest, scaledText, shareText } from "../format.js";
import { readPart } from "../parts.js";
import { emptyView, heat, heatScale } from "../widgets.js";
import { MEANINGS, figure } from "./figures.js";

/** @param {Metric} metric @param {number} value */
function amount({ unit, quality }, value) {
  const shown = quality === "exact" && value > Number.MAX_SAFE_INTEGER ? "estimated" : quality;
  const mark = shown === "exact" ? "" : shown === "at_least" ? ">=" : "~";
  const text = unit === "ns" ? scaledText(value, 1000, ["ns", "µs", "ms", "s"])
    : unit === "entries" ? countText(value)
      : shown === "exact" ? counted(value, "byte") : bytesText(value);
  return figure([mark + text, value, shown, 0]);
}

/**
 * A frame is coloured by what its function has of its own, in all stacks together.
 * @param {Profile} profile @param {Flame} flame @param {Metric} metric @returns {Measure}
 */
function measureOf(profile, { frames }, metric) {
  /* These start above zero, or the frames that only call others would make most of it grey. */
  const byFunction = profile.functions.map(() => Number.MIN_VALUE);
  frames.functions.forEach((func, frame) => {
    if (func >= 0) byFunction[func] += metric.own[frame];
  });
  const hottest = largest(byFunction);
  const coverage = metric.coverage ? `; ${metric.coverage}` : "";
  return {
    id: metric.name.toLowerCase().replace(/ /g, "-"),
    title: metric.name,
    own: metric.own,
    remark: `${metric.name}: ${MEANINGS[metric.quality].toLowerCase()}${coverage}. ` +
      "Click a frame to zoom.",
    shade: (frame) => heat(byFunction[frames.functions[frame]], hottest),
    describe: (frame, totals) => [
      ["With callees", amount(metric, totals[frame]), shareText(totals[frame] / totals[0])],
      ["Own", amount(metric, metric.own[frame]), shareText(metric.own[frame] / totals[0])]],
  };
}

/** @param {Profile} profile @returns {Promise<View>} */
export async function flameView(profile) {
  /** @type {Flame} */
  const flame = await readPart("flame");
  if (flame.metrics.length === 0) {
    return emptyView("A flame graph needs call stacks, and this profile has none. Capture with " +
      "--contexts for time by stack, or with --heap for allocations.",
    "sudo bpfprof attach PID --contexts");
  }
  return new FlameGraph(profile.functions, flame.frames,
    flame.metrics.map((metric) => measureOf(profile, flame, metric)),
    heatScale("Own share in all stacks: small", "large"));
}
