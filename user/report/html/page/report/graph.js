/* Draws the hottest blocks of a function, where dagre puts them. */
import { graphlib, layout } from "dagre";
import { svg } from "../dom.js";
import { counted, largest, offsetText } from "../format.js";
import { cutEnd, shortenTogether } from "../shorten.js";
import { timeOf } from "./code_times.js";
import { figureText, figureTitle, rangeText } from "./figures.js";
import { hottestSubgraph } from "./subgraph.js";

const BOX = { width: 172, height: 50 };
const CAPTION_LENGTH = 24;

/** @typedef {import("./code_times.js").CodeTimes} CodeTimes */
/** @typedef {import("./subgraph.js").Arrow} Arrow */

/**
 * The words after a block's count. They keep a count that is only a share from reading as a time.
 * @param {Figure} count
 */
export function runsSuffix([, number, quality]) {
  if (quality === "share") return number > 0 ? " of top count" : "";
  return quality === "not_counted" ? "" : number === 1 ? " run" : " runs";
}

/**
 * Captions each block with what it calls, or else with the line of its hottest instruction.
 * @param {Profile} profile @param {Code} code @param {number[]} drawn
 */
function captions({ functions }, { blocks, lines }, drawn) {
  const callees = drawn.map((block) => {
    const [call] = blocks[block].instructions.flatMap(([, , , , , calls]) => calls);
    return { name: call ? functions[call[0]].name : "", room: CAPTION_LENGTH - 2 };
  });
  return shortenTogether(callees).map((callee, index) => {
    if (callee) return { short: `→ ${callee}`, whole: callees[index].name };
    const { instructions } = blocks[drawn[index]];
    const [, , , , [line]] = instructions.reduce((a, b) => (timeOf(b) > timeOf(a) ? b : a));
    const whole = line < 0 ? counted(instructions.length, "instruction")
      : lines[line][2] || `${lines[line][0]}:${lines[line][1]}`;
    return { short: cutEnd(whole, CAPTION_LENGTH), whole };
  });
}

/**
 * @param {Block} block @param {Point} centre
 * @param {{shade: string, time: string, caption: {short: string, whole: string}}} look
 */
function drawBlock({ count, instructions }, { x, y }, { shade, time, caption }) {
  const [[offset]] = instructions;
  return svg(`g.block.${shade}`,
    { transform: `translate(${x - BOX.width / 2} ${y - BOX.height / 2})` },
    svg("title", `${caption.whole}\n${figureTitle(count)}`),
    svg("rect", { ...BOX, rx: 6 }),
    svg("text", { x: 8, y: 14 }, offset ? offsetText(offset) : "entry"),
    svg("text.time", { x: BOX.width - 8, y: 14 }, time),
    svg("text.caption", { x: 8, y: 28 }, caption.short),
    svg("text.caption", { x: 8, y: 42 }, svg("tspan.count", figureText(count)),
      rangeText(count), runsSuffix(count)));
}

/**
 * A line through the points, with its corners rounded.
 * @param {Point[]} points
 */
function curve(points) {
  const last = points[points.length - 1];
  const bends = points.slice(1, -1).map(({ x, y }, index) =>
    `Q${x} ${y} ${(x + points[index + 2].x) / 2} ${(y + points[index + 2].y) / 2}`);
  return `M${points[0].x} ${points[0].y}${bends.join("")}L${last.x} ${last.y}`;
}

/**
 * Rounding never turns "nearly always" into "always".
 * @param {Arrow} arrow
 */
function shareLabel({ share, count }) {
  if (!share || share === 1) return "";
  const percent = Math.round(100 * share);
  const mark = count[2] === "exact" ? "" : "~";
  return percent === 0 ? "<1%" : percent === 100 ? ">99%" : `${mark}${percent}%`;
}

/** @param {Arrow} arrow @param {Point & {points: Point[]}} place @param {number} hottest */
function drawArrow(arrow, { x, y, points }, hottest) {
  const { count, isDetour } = arrow;
  return svg(`g.arrow.${isDetour ? "detour" : count[1] ? "taken" : "idle"}`,
    svg("title", isDetour ? "Through blocks that are not drawn"
      : figureTitle(count)),
    svg("path", { d: curve(points), "stroke-width": 1 + 2 * Math.sqrt(count[1] / (hottest || 1)) }),
    shareLabel(arrow) && svg("text", { x, y: y + 4 }, shareLabel(arrow)));
}

/**
 * Returns the drawing, a box for each block in it, and what it leaves out.
 * @param {Profile} profile @param {CodeTimes} times @param {BlockHeat} heat @param {number} limit
 */
export function drawGraph(profile, times, heat, limit) {
  const { blocks } = times.code;
  const { drawn, arrows, isThinned, total } = hottestSubgraph(blocks, heat, limit);
  const hottest = largest(blocks.map((block) => block.count[1]));
  const graph = new graphlib.Graph();

  graph.setGraph({ nodesep: 14, edgesep: 8, ranksep: 18, marginx: 24, marginy: 16 });
  for (const block of drawn) graph.setNode(`${block}`, { ...BOX });
  for (const { from, to, count } of arrows) {
    /* Heavy edges come out short and straight, so the hot path reads from top to bottom. */
    const weight = 1 + Math.round((8 * count[1]) / (hottest || 1));
    graph.setEdge(`${from}`, `${to}`, { weight, width: 30, height: 12, labelpos: "c" });
  }
  layout(graph);

  const { width, height } = graph.graph();
  const texts = captions(profile, times.code, [...drawn]);
  const boxes = new Map([...drawn].map((block, index) =>
    [block, drawBlock(blocks[block], graph.node(`${block}`), {
      shade: heat.shades[block], time: times.text(times.ofBlocks[block]), caption: texts[index],
    })]));
  const head = svg("marker", { id: "head", markerUnits: "userSpaceOnUse", markerWidth: 9,
    markerHeight: 9, refX: 7, refY: 4.5, orient: "auto" }, svg("path", { d: "M0 0L9 4.5L0 9z" }));
  const element = svg("svg", { viewBox: `0 0 ${width} ${height}` }, head,
    arrows.map((arrow) => drawArrow(arrow, graph.edge(`${arrow.from}`, `${arrow.to}`), hottest)),
    [...boxes.values()]);
  const extent = `${drawn.size} of ${counted(total, "block")}` +
    (isThinned ? ", hottest edges" : "") +
    (arrows.some((arrow) => arrow.isDetour) ? "; dashes skip blocks" : "");
  return { element, boxes, extent };
}
