/* The first screen: what was captured, what is hot, and how far to trust it. */
import { command, folded } from "../controls.js";
import { html } from "../dom.js";
import { countText, largest, shareText, sum } from "../format.js";
import { functionLink } from "../names.js";
import { bar, card, table } from "../widgets.js";
import { figure, timeCells, timeHeadings, wholeName } from "./figures.js";

const MODULES_SHOWN = 8;

/**
 * Functions rank by time, or by entries in a profile without samples.
 * @param {Summary} profile @param {Func} func
 */
const weight = (profile, func) => (profile.hasTime ? func.time + func.kernel : func.entries[1]);

/** @param {Summary} profile */
function hottestCard(profile) {
  const most = largest(profile.hottest.map(([, func]) => weight(profile, func)));
  const rows = profile.hottest.map(([index, func]) => [bar(weight(profile, func), most),
    ...timeCells(profile, func), figure(func.entries), functionLink(func, index)]);
  return card(profile.hasTime ? "Hottest functions" : "Most entered functions",
    rows.length ? table(["", ...timeHeadings(profile), "Entries", "Function"], rows)
      : html("p.empty", "No function was seen to run."),
    profile.hasTime && html("p.quiet", `Times are shares of ${wholeName(profile)}.`,
      profile.cpu !== null && " The kernel's goes to the function that entered it."),
    html("p", html("a", { href: "#functions" }, `Search all ${countText(profile.listed.length)}`)));
}

/** @param {Summary} profile */
function modulesCard(profile) {
  const seen = profile.modules.filter((each) => each.time || each.kernel || each.functionsSeen)
    .sort((a, b) => b.time + b.kernel - a.time - a.kernel || b.functionsSeen - a.functionsSeen);
  const rows = seen.slice(0, MODULES_SHOWN).map(({ name, path, id, time, kernel, ...module }) => [
    time > 0 && shareText(time), ...(profile.cpu ? [kernel > 0 && shareText(kernel)] : []),
    countText(module.functionsSeen), html("span.name", { title: `${path}\n${id}` }, name)]);
  return rows.length > 0 && card("Modules",
    table([...timeHeadings(profile), "Functions seen", "File"], rows),
    seen.length > rows.length && html("p.quiet", `and ${seen.length - rows.length} more`));
}

/** @param {Summary} profile */
function qualityCard({ verdict, advice, losses, uncounted, reassurance, legend, stops }) {
  const traces = sum(stops.map(([, count]) => count));
  const endings = [...stops].sort((a, b) => b[1] - a[1])
    .map(([reason, count]) => html("p.quiet", `${shareText(count / traces)}: ${reason}`));
  return card("How far to trust this",
    html(`p.notice.${verdict === "exact" || verdict === "enough" ? "good" : "warning"}`, advice),
    losses.map(([what, count]) => html("p.notice.warning", `Lost: ${countText(count)} ${what}.`)),
    uncounted > 0 && html("p.notice", `Functions not counted in full: ${countText(uncounted)}.`),
    reassurance !== null && html("p.notice.good", reassurance),
    html("p.quiet", legend.replace(">=", "≥")),
    traces > 0 && folded("traces", "details", "Why look-ahead traces ended", ...endings));
}

/** @param {NonNullable<Summary["cpu"]>} cpu */
function cpuSplit({ optimizable, other, kernel }) {
  /** @type {[string, number, string][]} */
  const parts = [["Code that a layout can touch", optimizable, "heat-5"],
    ["Other user code", other, "heat-2"], ["Kernel", kernel, "kernel"]];
  const pieces = parts.map(([, share, shade]) => {
    const piece = html(`i.${shade}`);
    piece.style.width = `${100 * share}%`;
    return piece;
  });
  return card("All CPU time", html("div.split", pieces),
    html("div.scale.parts", parts.map(([name, share, shade]) =>
      html("span", html(`i.${shade}`), `${name}: ${shareText(share)}`))));
}

/** @param {NonNullable<Summary["route"]>} route */
function nextStep(route) {
  return card("Next step", html("p", `The best route is ${route.text}.`),
    route.command !== null && command(route.command));
}

/** @param {Summary} profile @returns {View} */
export function summaryView(profile) {
  const facts = profile.facts.map(([name, text]) =>
    html("div", html("dt", name), html("dd", text)));
  return {
    element: html("div.view.summary",
      html("h1", profile.title),
      html("dl.facts", facts),
      profile.route !== null && nextStep(profile.route),
      profile.cpu !== null && cpuSplit(profile.cpu),
      html("div.columns",
        hottestCard(profile), html("div.stack", qualityCard(profile), modulesCard(profile))),
      folded("terminal", "details.card",
        "The terminal report: indirect calls, lopsided branches, what never ran",
        html("pre", { tabindex: 0 }, profile.text))),
  };
}
