/* Draws the hottest blocks of a function, where dagre puts them. */
import { graphlib, layout } from "dagre";
import { svg } from "./dom.js";
import { hottestSubgraph } from "./subgraph.js";
import {
  bareName, counted, figureText, figureTitle, heat, largest, offsetText,
} from "./widgets.js";

const BOX = { width: 150, height: 38 };
const CAPTION_LENGTH = 21;

/** @typedef {import("./subgraph.js").Arrow} Arrow */

/**
 * What it calls, else its first source line.
 * @param {Profile} profile @param {Block} block
 */
function caption(profile, { instructions }) {
  const [call] = instructions.flatMap(([, , , , , calls]) => calls);
  const source = instructions[0][4];
  const text = call ? `→ ${bareName(profile.functions[call[0]], CAPTION_LENGTH - 2)}`
    : source ? source[2] || `${source[0]}:${source[1]}`
      : counted(instructions.length, "instruction");
  return text.length > CAPTION_LENGTH ? `${text.slice(0, CAPTION_LENGTH - 1)}…` : text;
}

/** @param {Profile} profile @param {Block} block @param {Point} centre @param {number} hottest */
function drawBlock(profile, block, { x, y }, hottest) {
  const offset = block.instructions[0][0];
  return svg(`g.block.${heat(block.count[1], hottest)}`,
    { transform: `translate(${x - BOX.width / 2} ${y - BOX.height / 2})` },
    svg("title", figureTitle(block.count)),
    svg("rect", { ...BOX, rx: 6 }),
    svg("text", { x: 8, y: 15 }, offset ? offsetText(offset) : "entry"),
    svg("text.count", { x: BOX.width - 8, y: 15 }, figureText(block.count)),
    svg("text.caption", { x: 8, y: 30 }, caption(profile, block)));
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
 * @param {Profile} profile @param {Block[]} blocks @param {number} limit
 */
export function drawGraph(profile, blocks, limit) {
  const { drawn, arrows, isThinned, total } = hottestSubgraph(blocks, limit);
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
  const boxes = new Map([...drawn].map((block) =>
    [block, drawBlock(profile, blocks[block], graph.node(`${block}`), hottest)]));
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
