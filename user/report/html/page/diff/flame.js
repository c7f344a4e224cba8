/* The differential flame graph: one profile gives the widths, and the changes give the colours. */
import { html } from "../dom.js";
import { FlameGraph } from "../flame.js";
import { largest, shareText } from "../format.js";
import { readPart } from "../parts.js";
import { totalsOf } from "../stacks.js";
import { emptyView, levelOf } from "../widgets.js";
import { allFunctions, gainOf, gainText, verdictOf } from "./changes.js";

const LEVELS = [1, 2, 3, 4];

/**
 * Returns a function that gives a frame's shares and their change.
 * @param {number[][]} amounts Those of every frame, before and after.
 * @param {number[]} wholes @param {number[]} changed
 */
function comparer(amounts, wholes, changed) {
  const significant = new Set(changed);
  return (/** @type {number} */ frame) => {
    const [before, after] = amounts.map((side, index) => side[frame] / wholes[index]);
    return { before, after, gain: after - before, isSignificant: significant.has(frame) };
  };
}

/** @param {DiffFlame} flame @returns {Measure[]} */
function measuresOf({ frames, whole, before, after, changed, changedOwn, gaps }) {
  const totals = [before, after].map((own) => totalsOf(frames, own));
  const wholes = totals.map(([root]) => root);
  const withCallees = comparer(totals, wholes, changed);
  const alone = comparer([before, after], wholes, changedOwn);
  const most = largest(changed.map((frame) => Math.abs(withCallees(frame).gain)));
  /** @type {(name: string, change: ReturnType<typeof alone>) => [string, ...Child[]]} */
  const part = (name, change) =>
    [name, `${shareText(change.before)} → ${shareText(change.after)}`, gainOf(change)];

  /** @type {(id: string, own: number[], hidden: string) => Measure} */
  const measure = (id, own, hidden) => ({
    id,
    title: `Widths ${id}`,
    own,
    remark: [`Shares of the ${whole}.`, hidden, ...gaps].join(" "),
    shade(frame) {
      const change = withCallees(frame);
      return change.isSignificant
        ? `${verdictOf(change)}-${levelOf(Math.abs(change.gain), most, LEVELS.length)}` : "heat-0";
    },
    tag: (frame) =>
      (withCallees(frame).isSignificant ? ` ${gainText(withCallees(frame).gain)}` : ""),
    describe: (frame) => [part("With callees", withCallees(frame)), part("Own", alone(frame))],
  });
  return [measure("after", after, "Stacks that vanished show in the widths before."),
    measure("before", before, "New stacks show in the widths after.")];
}

function legend() {
  /** @type {(verdict: string) => Node[]} */
  const shades = (verdict) => LEVELS.map((level) => html(`i.${verdict}-${level}`));
  return html("span.scale", { title: "Each shade is half as large a change as the next" },
    "shrank", html("span", shades("shrank").reverse()), html("i.heat-0"), "noise",
    html("span", shades("grew")), "grew");
}

/** @param {Diff} diff @returns {Promise<View>} */
export async function flameView(diff) {
  /** @type {DiffFlame | {missing: string}} */
  const flame = await readPart("flame");
  if ("missing" in flame) {
    return emptyView(`${flame.missing} For a flame graph, capture both with --contexts.`,
      "sudo bpfprof attach PID --contexts");
  }
  const view = new FlameGraph(await allFunctions(diff), flame.frames, measuresOf(flame), legend());
  view.element.classList.add("differential");
  return view;
}
