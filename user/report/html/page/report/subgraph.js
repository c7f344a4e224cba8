/* Which blocks and edges to draw, of a function that has too many to take in or to lay out. */
import { sum } from "../format.js";

/* Arrows need a limit too, since each block of an interpreter can lead to all the others. */
const mostArrows = (/** @type {number} */ blocks) => Math.max(60, 1.5 * blocks);

/**
 * A detour passes through blocks that are not drawn, and has the count of one of its edges.
 * @typedef {{from: number, to: number, count: Figure, share?: number, isDetour?: boolean}} Arrow
 */

/**
 * All but the padding between blocks, which nothing leads to.
 * @param {Block[]} blocks
 */
function realBlocks(blocks) {
  const reached = new Set([0, ...blocks.flatMap(({ edges }) => edges.map(([to]) => to))]);
  return [...blocks.keys()].filter((index) => reached.has(index) || blocks[index].count[1] > 0 ||
    !blocks[index].instructions.every(([, text]) => /^(nop|int3)\b/.test(text)));
}

/**
 * Returns the entry and the hottest blocks, in the order of their addresses. A third of the places
 * go by count, since a quick block that joins the slow ones may have no sample.
 * @param {Block[]} blocks @param {BlockHeat} heat @param {number[]} real @param {number} limit
 */
function chooseBlocks(blocks, { values, hotterFirst }, real, limit) {
  const keepsCold = real.length <= limit || values.every((value) => value === 0);
  const others = real.slice(1).filter((index) => keepsCold || values[index] > 0).sort(hotterFirst);
  const busiest = others.splice(Math.floor((2 * limit) / 3))
    .sort((a, b) => blocks[b].count[1] - blocks[a].count[1]);
  return new Set([0, ...[...others, ...busiest].slice(0, limit - 1).sort((a, b) => a - b)]);
}

/** @param {Arrow} a @param {Arrow} b */
const busierFirst = (a, b) => b.count[1] - a.count[1];

/**
 * Lists the arrows from each block. If only some blocks are drawn, edges never taken are left out.
 * @param {Block[]} blocks @param {boolean} isWhole @returns {Arrow[][]}
 */
function listExits(blocks, isWhole) {
  return blocks.map(({ edges }, from) => {
    const total = sum(edges.map(([, count]) => count[1]));
    return edges.filter(([to, count]) => to >= 0 && (isWhole || count[1] > 0 || total === 0))
      .map(([to, count, share]) => ({ from, to, count, share }))
      .sort(busierFirst);
  });
}

/**
 * Joins every drawn block to the entry, by the shortest path there is.
 * @param {Arrow[]} arrows @param {Arrow[][]} exits @param {Set<number>} drawn
 */
function addWaysIn(arrows, exits, drawn) {
  const joined = new Set();
  const join = (/** @type {number} */ block) => {
    if (joined.has(block)) return;
    joined.add(block);
    for (const { from, to } of arrows) if (from === block) join(to);
  };
  /* A map's loop also visits what is added meanwhile, so this goes breadth first. */
  const lastDrawn = new Map([[0, 0]]);
  join(0);
  for (const [block, from] of lastDrawn) {
    for (const exit of exits[block]) {
      const { to, count } = exit;
      if (lastDrawn.has(to)) continue;
      lastDrawn.set(to, drawn.has(to) ? to : from);
      if (!drawn.has(to) || joined.has(to)) continue;
      arrows.push(from === block ? exit : { from, to, count, isDetour: true });
      join(to);
    }
  }
}

/**
 * A block whose successors are not drawn would look like the function's end. This follows its
 * hottest edges to the next drawn block, and adds an arrow to that.
 * @param {Arrow[]} arrows @param {Arrow[][]} exits @param {Set<number>} drawn
 */
function addWaysOn(arrows, exits, drawn) {
  const hottestExit = (/** @type {number} */ block) => exits[block].find(({ to }) => to !== block);
  for (const from of drawn) {
    const first = hottestExit(from);
    if (!first || arrows.some((arrow) => arrow.from === from && arrow.to !== from)) continue;
    const passed = new Set();
    /** @type {Arrow | undefined} */
    let last = first;
    for (; last && !drawn.has(last.to) && !passed.has(last); last = hottestExit(last.to)) {
      passed.add(last);
    }
    if (last && drawn.has(last.to) && last.to !== from) {
      arrows.push({ ...first, to: last.to, isDetour: last !== first });
    }
  }
}

/** @param {Block[]} blocks @param {BlockHeat} heat @param {number} limit */
export function hottestSubgraph(blocks, heat, limit) {
  const real = realBlocks(blocks);
  const drawn = chooseBlocks(blocks, heat, real, limit);
  const exits = listExits(blocks, drawn.size === real.length);
  const between = [...drawn].flatMap((block) => exits[block]).filter(({ to }) => drawn.has(to));
  const arrows = between.sort(busierFirst).slice(0, mostArrows(limit));
  const isThinned = arrows.length < between.length;
  addWaysIn(arrows, exits, drawn);
  /* Samples can show a block without showing how it was reached. */
  addWaysIn(arrows, listExits(blocks, true), drawn);
  addWaysOn(arrows, exits, drawn);
  return { drawn, arrows, isThinned, total: real.length };
}
