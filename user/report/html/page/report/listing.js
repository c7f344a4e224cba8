/* A function's disassembly, block by block, with each instruction under its file and line. */
import { button } from "../controls.js";
import { html, markSelected } from "../dom.js";
import { offsetText } from "../format.js";
import { fittedName, functionLink } from "../names.js";
import { timeOf } from "./code_times.js";
import { figure } from "./figures.js";
import { runsSuffix } from "./graph.js";

/** @type {Source} */
const NO_SOURCE = [-1, -1, -1];

/**
 * Jumps within the function name their target as the listing does.
 * @param {Func} func @param {string} text
 */
function withOffsets({ address, size }, text) {
  return text.replace(/(?<=^(?:j\w+|b|bc?\.\w+|[ct]bn?z) (?:.*, )?)0x\w+$/, (target) => {
    const offset = Number(target) - address;
    return offset >= 0 && offset < size ? offsetText(offset) : target;
  });
}

export class Listing {
  /**
   * @param {Profile} profile @param {Func} func @param {import("./code_times.js").CodeTimes} times
   * @param {(block: number, isInSight: boolean) => void} choose
   */
  constructor(profile, func, times, choose) {
    this.profile = profile;
    this.func = func;
    this.times = times;
    this.choose = choose;
    this.blocks = times.code.blocks;
    /** @type {Map<Instruction, HTMLElement>} */
    this.rows = new Map();
    /** @type {Set<Instruction>} */
    this.marked = new Set();
    this.entries = this.blocks.map((_, block) => this.entry(block));
    this.element = html("div.listing",
      { tabindex: 0, role: "group", "aria-label": "Disassembly" }, this.entries);

    /* Blocks that were not seen to run start folded, and cost nothing until they are opened. */
    const ran = this.blocks.map(({ count }, block) => count[1] > 0 || times.ofBlocks[block] > 0);
    const anyRan = ran.includes(true);
    ran.forEach((didRun, block) => (didRun || !anyRan) && this.open(block));
  }

  /** @param {number} block */
  nameOf(block) {
    return offsetText(this.blocks[block].instructions[0][0]);
  }

  /** @param {number} block */
  entry(block) {
    const { count } = this.blocks[block];
    const element = /** @type {HTMLDetailsElement} */ (html("details",
      html("summary", { tabindex: -1 },
        html("span.time", this.times.text(this.times.ofBlocks[block])), html("i"),
        html("b", this.nameOf(block)), html("span", figure(count), runsSuffix(count)))));
    element.addEventListener("click", () => {
      this.fill(block);
      this.choose(block, true);
    }, { capture: true });
    return element;
  }

  /**
   * The rows that go before an instruction whose source differs from that of the one before it.
   * @param {Source} source @param {Source} before
   */
  sourceRows([line, , inlined], [lineBefore, , inlinedBefore]) {
    const { code, ofLines } = this.times;
    if (line < 0) return lineBefore < 0 ? [] : [html("div.file", "no source line")];
    const [file, number, text] = code.lines[line];
    const isNewFile = lineBefore < 0 || code.lines[lineBefore][0] !== file ||
      inlined !== inlinedBefore;
    return [
      isNewFile && html("div.file", html("span", file),
        inlined >= 0 && [html("span", "inlined"), fittedName("span", code.inlined[inlined])]),
      (isNewFile || line !== lineBefore) && html("div.source",
        html("span", text && `${number}`), html("span", text || `line ${number}`),
        html("span", { title: "The time of this line, in all blocks together" },
          this.times.text(ofLines[line]))),
    ];
  }

  /** @param {Instruction} instruction */
  instructionRows(instruction) {
    const [offset, text, , kernel, , calls] = instruction;
    const [, operation = text, target] = text.match(/^(.*?) <(.*)>$/) || [];
    const row = html("div.instruction",
      html("span.time", this.times.text(timeOf(instruction))),
      html("span.quiet", offsetText(offset)), html("span", withOffsets(this.func, operation)));
    row.classList.toggle("marked", this.marked.has(instruction));
    this.rows.set(instruction, row);
    return [
      row,
      kernel > 0 && html("div.call", `→ ${this.times.text(kernel)} in the kernel`),
      target && calls.length === 0 && html("div.call", "→", fittedName("span", target)),
      ...calls.map(([callee, count]) =>
        html("div.call", "→", functionLink(this.profile.functions[callee], callee),
          figure(count))),
    ];
  }

  /** @param {number} block */
  fill(block) {
    const { instructions, edges } = this.blocks[block];
    const entry = this.entries[block];
    if (entry.childElementCount > 1) return;
    const exits = edges.map(([to, count]) => html("span",
      to < 0 ? "→ out" : button(`→ ${this.nameOf(to)}`, () => {
        this.element.focus({ preventScroll: true });
        this.choose(to, false);
      }),
      " ", figure(count)));
    entry.append(html("div",
      instructions.flatMap((instruction, index) => [
        ...this.sourceRows(instruction[4], index ? instructions[index - 1][4] : NO_SOURCE),
        ...this.instructionRows(instruction)]),
      html("div.exits", exits)));
    this.setTabStops(entry);
  }

  /**
   * Tab stops only at the links of the selected block, not at those of hundreds of others.
   * @param {Element} entry
   */
  setTabStops(entry) {
    for (const link of entry.querySelectorAll("a, button")) {
      link.setAttribute("tabindex", entry.classList.contains("selected") ? "0" : "-1");
    }
  }

  /** @param {number} block */
  open(block) {
    this.fill(block);
    this.entries[block].open = true;
  }

  /** @param {string[]} shades */
  colour(shades) {
    this.entries.forEach((entry, block) => {
      entry.children[0].children[1].className = shades[block];
    });
  }

  /** @param {number} block */
  select(block) {
    const old = this.element.querySelector(".selected");
    markSelected(this.element, this.entries[block]);
    if (old) this.setTabStops(old);
    this.setTabStops(this.entries[block]);
  }

  /**
   * Highlights the instructions of one line, wherever in the function they are.
   * @param {Instruction[]} instructions
   */
  mark(instructions) {
    this.marked = new Set(instructions);
    this.rows.forEach((row, instruction) =>
      row.classList.toggle("marked", this.marked.has(instruction)));
  }

  /**
   * Scrolls to the start of a block, or as far into it as shows the given instruction.
   * @param {number} block @param {Instruction} [instruction]
   */
  reveal(block, instruction) {
    this.open(block);
    const row = instruction && this.rows.get(instruction);
    const height = this.element.clientHeight;
    this.element.scrollTop = Math.max(this.entries[block].offsetTop - height / 6,
      row ? row.offsetTop - 0.7 * height : 0);
  }
}
