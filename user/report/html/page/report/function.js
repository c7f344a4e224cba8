/* One function: its figures, who calls it, what it calls, and its code. */
import { goTo, lastAddress, remember, setting } from "../address.js";
import { button, folded, moveByArrows } from "../controls.js";
import { html, onKeys, refill } from "../dom.js";
import { counted, countText, hex, largest, shareText } from "../format.js";
import { fittedName, functionLink } from "../names.js";
import { MissingPart, readList, readPart } from "../parts.js";
import { bar, card, emptyView, fact } from "../widgets.js";
import { codeView } from "./code.js";
import { figure, figureMeaning, wholeName } from "./figures.js";

const CALLS_SHOWN = 100;
/* A name of this many characters fits the heading in any window. */
const ALWAYS_FITS = 28;

/** @param {Call[][]} callees @param {number} callee */
function callersOf(callees, callee) {
  /** @type {Call[]} */
  const callers = [];
  callees.forEach((made, caller) => {
    for (const [other, calls, isIndirect] of made) {
      if (other === callee) callers.push([caller, calls, isIndirect]);
    }
  });
  return callers.sort((a, b) => b[1][1] - a[1][1]);
}

/**
 * The words after a number of calls. They keep one that is only a share from reading as a time.
 * @param {Figure} count
 */
const callsSuffix = ([, number, quality]) =>
  quality === "share" && number > 0 && "of all sampled calls";

/** @param {Profile} profile @param {string} title @param {Call[]} calls */
function callsCard(profile, title, calls) {
  const name = title.toLowerCase();
  const most = largest(calls.map(([, [, count]]) => count));
  const scroller = html("div.scroller");

  function fill() {
    const shown = setting(name) === "all" ? calls : calls.slice(0, CALLS_SHOWN);
    const rows = shown.map(([other, count, isIndirect]) => html("div.entry",
      functionLink(profile.functions[other], other),
      html("div", bar(count[1], most), figure(count), callsSuffix(count),
        isIndirect && html("span", "indirect"))));
    refill(scroller, moveByArrows(html("div", rows,
      shown.length < calls.length && button(`Show all ${countText(calls.length)}`, showAll),
      calls.length === 0 && html("p.quiet", "None was seen."))));
  }

  function showAll() {
    remember({ [name]: "all" });
    fill();
    scroller.querySelectorAll("a")[CALLS_SHOWN].focus();
  }

  fill();
  return card(title, scroller);
}

/** @param {Profile} profile @param {Func} func */
function facts(profile, func) {
  /** @type {(name: string, share: number, samples: number) => Node} */
  const time = (name, share, samples) =>
    fact(name, shareText(share), `of ${wholeName(profile)}, ${counted(samples, "sample")}`);
  return html("dl.facts",
    profile.hasTime && time("User time", func.time, func.samples),
    profile.cpu !== null && time("Kernel time", func.kernel, func.kernelSamples),
    fact("Entries", figure(func.entries), callsSuffix(func.entries) || figureMeaning(func.entries)),
    func.rate && fact("Per second", figure([func.rate, func.entries[1], func.entries[2], 0])),
    fact("From outside", figure(func.external)),
    func.size > 0 && fact("Bytes", countText(func.size),
      `at ${hex(func.address)} in ${profile.modules[func.module].name}`));
}

/** @param {Func} func @param {string} part */
async function whyNoCode(func, part) {
  /** @type {CodeFaults} */
  const faults = await readPart("code-faults");
  if (faults[part]) return `Its code cannot be shown: ${faults[part]}.`;
  if (!func.ran) return "It was not seen to run, so the page leaves its code out.";
  return "The page leaves its code out, to stay small. " +
    "Write one with --function NAME for this function, or with --limit 0 for all.";
}

/** @param {Profile} profile @param {number} index @returns {Promise<CodeView>} */
async function readCode(profile, index) {
  const func = profile.functions[index], part = `code-${index}`;
  try {
    return codeView(profile, func, await readPart(part));
  } catch (error) {
    if (!(error instanceof MissingPart)) throw error;
    const reason = await whyNoCode(func, part).catch(() => "Its code is missing from the file.");
    return { element: html("section.card.code", html("p.empty", reason)) };
  }
}

/** @param {Profile} profile @param {number} index @returns {Promise<View>} */
export async function functionView(profile, index) {
  const func = profile.functions[index];
  if (!func) return emptyView("This page has no such function.");
  const [callees, code] = await Promise.all([readList("callees"), readCode(profile, index)]);
  const element = html("div.view.function",
    html("h1", fittedName("span", func.name)),
    (func.symbol || func.name.length > ALWAYS_FITS) && folded("name", "details.names",
      "Whole name and symbol", html("p", func.name), html("p", func.symbol)),
    facts(profile, func),
    func.note && html("p.quiet", `Note: ${func.note}.`),
    html("div.body",
      html("div.lists", code.hotSpots,
        callsCard(profile, "Callers", callersOf(callees, index)),
        callsCard(profile, "Callees", callees[index])),
      code.element));
  onKeys(element, { Escape: () => goTo(lastAddress("functions")), ...code.keys });
  return { element, enter: code.enter };
}
