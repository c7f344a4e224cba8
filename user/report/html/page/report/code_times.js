/* Where a function's time went: by block, by source line, and as a ranking of either. */
import { largest, offsetText, shareText, sum } from "../format.js";
import { heat } from "../widgets.js";

/**
 * A line or a block that took time. `block` and `hottest` say where most of that time was spent.
 * @typedef {object} Spot
 * @property {number} id The index of the line or the block.
 * @property {string} text @property {string} place @property {number} time @property {number} block
 * @property {Instruction} hottest @property {Instruction[]} instructions
 */

/** @param {Instruction} instruction */
export const timeOf = ([, , user, kernel]) => user + kernel;

export class CodeTimes {
  /** @param {Code} code */
  constructor(code) {
    this.code = code;
    this.ofBlocks = code.blocks.map(({ instructions }) => sum(instructions.map(timeOf)));
    this.total = sum(this.ofBlocks);
    this.ofLines = code.lines.map(() => 0);
    for (const instruction of code.blocks.flatMap(({ instructions }) => instructions)) {
      const [line] = instruction[4];
      if (line >= 0) this.ofLines[line] += timeOf(instruction);
    }
  }

  /**
   * A time as a share of the function's, since most blocks are a tiny share of the program's.
   * @param {number} time
   */
  text(time) {
    return time > 0 ? shareText(time / this.total) : "";
  }

  /**
   * Ranks and colours the blocks. By time, one that ran unsampled is still hotter than the rest.
   * @param {boolean} byTime @returns {BlockHeat}
   */
  blockHeat(byTime) {
    const counts = this.code.blocks.map(({ count }) => count[1]);
    const values = byTime
      ? this.ofBlocks.map((time, block) => time || (counts[block] && Number.MIN_VALUE)) : counts;
    const hottest = largest(values);
    return {
      values,
      shades: values.map((value) => heat(value, hottest)),
      hotterFirst: (a, b) => values[b] - values[a] || counts[b] - counts[a],
    };
  }

  /**
   * Groups the instructions, and returns the groups that took time, the hottest first.
   * @param {(instruction: Instruction, block: number) => number} groupOf It gives -1 for none.
   * @param {(id: number) => {text: string, place: string}} describe
   */
  rank(groupOf, describe) {
    /** @type {Map<number, Spot>} */
    const spots = new Map();
    this.code.blocks.forEach(({ instructions }, block) => {
      for (const instruction of instructions) {
        const id = groupOf(instruction, block);
        if (id < 0) continue;
        /** @type {Spot} */
        const spot = spots.get(id) ||
          { id, ...describe(id), time: 0, block, hottest: instruction, instructions: [] };
        spots.set(id, spot);
        spot.time += timeOf(instruction);
        spot.instructions.push(instruction);
        if (timeOf(instruction) > timeOf(spot.hottest)) {
          Object.assign(spot, { block, hottest: instruction });
        }
      }
    });
    return [...spots.values()].filter(({ time }) => time > 0).sort((a, b) => b.time - a.time);
  }

  /**
   * Inlined code goes to its own line, or to the line of this function that it was inlined into.
   * @param {"innermost" | "outermost"} level
   */
  hottestLines(level) {
    return this.rank(([, , , , source]) => source[level === "innermost" ? 0 : 1], (line) => {
      const [file, number, text] = this.code.lines[line];
      return { text: text || `${file}:${number}`, place: text && `${file}:${number}` };
    });
  }

  hottestBlocks() {
    return this.rank((_, block) => block, (block) => {
      const { instructions } = this.code.blocks[block];
      return { text: `Block ${offsetText(instructions[0][0])}`, place: "" };
    });
  }
}
