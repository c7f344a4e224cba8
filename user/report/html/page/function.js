/* One function: its figures, who calls it, what it calls, and its code. */
import { codeCard } from "./code.js";
import { button, html, onKeys, refill } from "./dom.js";
import { readParts } from "./parts.js";
import {
  bar, card, counted, countText, figure, figureMeaning, functionLink, hex, label, largest,
  shareText, table, wholeName,
} from "./widgets.js";

const CALLS_SHOWN = 100;

/** @param {Profile} profile @param {number} callee @returns {Call[]} */
function callersOf(profile, callee) {
  /** @type {Call[]} */
  const callers = [];
  profile.functions.forEach((func, caller) => {
    for (const [other, calls, isIndirect] of func.callees) {
      if (other === callee) callers.push([caller, calls, isIndirect]);
    }
  });
  return callers.sort((a, b) => b[1][1] - a[1][1]);
}

/** @param {Profile} profile @param {string} title @param {Call[]} calls */
function callsCard(profile, title, calls) {
  const most = largest(calls.map(([, [, count]]) => count));
  const list = html("div.scroller");
  /** @type {(length: number) => void} */
  const fill = (length) => refill(list,
    table([], calls.slice(0, length).map(([other, count, isIndirect]) => {
      const link = functionLink(profile, other);
      if (isIndirect) link.append(html("small", "indirect"));
      return [bar(count[1], most), figure(count), link];
    })),
    calls.length > length && button(`Show all ${countText(calls.length)}`, () => fill(Infinity)),
    calls.length === 0 && html("p.quiet", "None was seen."));
  fill(CALLS_SHOWN);
  return card(title, list);
}

/** @param {Profile} profile @param {Func} func */
function facts(profile, func) {
  /** @type {(name: string, value: Node | string, detail: string) => Node} */
  const fact = (name, value, detail) =>
    html("div", html("dt", name), html("dd", html("strong", value), detail));
  /** @type {(name: string, share: number, samples: number) => Node} */
  const time = (name, share, samples) =>
    fact(name, shareText(share), `of ${wholeName(profile)}, ${counted(samples, "sample")}`);
  return html("dl.facts",
    profile.hasTime && time("User time", func.time, func.samples),
    profile.cpu !== null && time("Kernel time", func.kernel, func.kernelSamples),
    fact("Entries", figure(func.entries), figureMeaning(func.entries)),
    func.rate &&
      fact("Per second", figure([func.rate, func.entries[1], func.entries[2], 0]), ""),
    fact("From outside", figure(func.external), ""),
    func.size > 0 && fact("Bytes", countText(func.size),
      `at ${hex(func.address)} in ${profile.modules[func.module].name}`));
}

/** @param {Func} func @param {string} part */
async function whyNoCode(func, part) {
  /** @type {CodeFaults[]} */
  const [faults] = await readParts("code-faults");
  if (faults[part]) return `Its code cannot be shown: ${faults[part]}.`;
  if (!func.ran) return "It was not seen to run, so the page leaves its code out.";
  return "The page leaves its code out, to stay small. " +
    "Write one with --function NAME for this function, or with --limit 0 for all.";
}

/** @param {Profile} profile @param {number} index @returns {Promise<View>} */
export async function functionView(profile, index) {
  const func = profile.functions[index];
  const part = `code-${index}`;
  /** @type {Code[]} */
  const [code] = await readParts(part);
  const shown = code ? codeCard(profile, func, code)
    : { element: html("section.card.code", html("p.empty", await whyNoCode(func, part))) };
  const element = html("div.view.function",
    html("h1.name", label(func)),
    (func.label || func.symbol) && html("details.names", html("summary", "Full name and symbol"),
      html("p", func.name), html("p", func.symbol)),
    facts(profile, func),
    func.note && html("p.quiet", `Note: ${func.note}.`),
    html("div.body",
      html("div.stack.calls", callsCard(profile, "Callers", callersOf(profile, index)),
        callsCard(profile, "Callees", func.callees)),
      shown.element));
  onKeys(element, { Escape: () => { location.hash = "#functions"; } });
  return { ...shown, element };
}
