/* A function's disassembly, block by block. */
import { button, html } from "./dom.js";
import {
  figure, functionLink, heat, largest, offsetText, shareText, wholeName,
} from "./widgets.js";

/**
 * Jumps within the function name their target as the listing does.
 * @param {Func} func @param {string} text
 */
function withOffsets({ address, size }, text) {
  return text.replace(/(?<=^j\w+ )0x\w+$/, (target) => {
    const offset = Number(target) - address;
    return offset >= 0 && offset < size ? offsetText(offset) : target;
  });
}

/** @param {Source} source */
function sourceRow([file, line, text]) {
  return html("div.source", { title: `${file}:${line}\n${text}` },
    html("span", text && `${line}`), html("span", text || `${file}:${line}`));
}

/** @param {Profile} profile @param {Func} func @param {Instruction} instruction */
function instructionRows(profile, func, [offset, text, time, kernel, source, calls]) {
  /* The link to what it called says the same as a "<name>" after it. */
  const shown = withOffsets(func, calls.length === 1 ? text.replace(/ <.*/, "") : text);
  return [
    source !== null && sourceRow(source),
    html("div.instruction",
      html("span.time", { title: `Of ${wholeName(profile)}` }, time > 0 && shareText(time)),
      html("span.quiet", offsetText(offset)), html("span", { title: text }, shown)),
    kernel > 0 && html("div.call", `→ ${shareText(kernel)} of all CPU time in the kernel`),
    ...calls.map(([callee, count]) =>
      html("div.call", "→", figure(count), functionLink(profile, callee))),
  ];
}

/**
 * Blocks without a count start folded, and cost nothing until they are opened.
 * @param {Profile} profile @param {Func} func @param {Block[]} blocks
 * @param {(block: number, clicked?: "listing") => void} select
 */
export function listBlocks(profile, func, blocks, select) {
  const hottest = largest(blocks.map((block) => block.count[1]));
  const name = (/** @type {number} */ block) => offsetText(blocks[block].instructions[0][0]);
  const exit = (/** @type {Edge} */ [to, count]) => html("span",
    to < 0 ? "→ out" : button(`→ ${name(to)}`, () => select(to), { tabindex: -1 }),
    " ", figure(count));

  return blocks.map(({ count, instructions, edges }, block) => {
    const source = instructions[0][4];
    const element = /** @type {HTMLDetailsElement} */ (html("details",
      html("summary", { tabindex: -1 },
        html(`i.${heat(count[1], hottest)}`), html("b", name(block)), figure(count),
        source !== null && source[2] && html("span", source[0]))));
    const fill = () => {
      if (element.childElementCount > 1) return;
      element.append(html("div",
        instructions.flatMap((instruction) => instructionRows(profile, func, instruction)),
        html("div.exits", edges.map(exit))));
    };
    element.open = count[1] > 0 || hottest === 0 || instructions.some(([, , , kernel]) => kernel);
    if (element.open) fill();
    /* Blocks out of sight are not laid out, so the browser needs a guess at their height. */
    element.style.setProperty("--rows", `${element.open ? instructions.length + 2 : 1}`);
    element.addEventListener("toggle", fill);
    element.addEventListener("click", () => select(block, "listing"), { capture: true });
    return element;
  });
}
