/* The tree behind a flame graph, with the amounts of one measure. Frame 0 is the root. */

/**
 * Each frame's amount together with its callees.
 * @param {Frames} frames @param {number[]} own
 */
export function totalsOf({ parents }, own) {
  const totals = [...own];
  for (let frame = parents.length - 1; frame > 0; frame--) totals[parents[frame]] += totals[frame];
  return totals;
}

export class Stacks {
  /** @param {Frames} frames @param {number[]} own */
  constructor(frames, own) {
    const totals = totalsOf(frames, own);
    this.parents = frames.parents;
    this.functions = frames.functions;
    this.totals = totals;
    /**
     * The frames that each one calls, the widest first.
     * @type {number[][]}
     */
    this.children = totals.map(() => []);
    for (let frame = totals.length - 1; frame > 0; frame--) {
      if (totals[frame] > 0) this.children[this.parents[frame]].push(frame);
    }
    for (const siblings of this.children) siblings.sort((a, b) => totals[b] - totals[a]);
  }

  /**
   * The frames above this one, from the root down.
   * @param {number} frame
   */
  callers(frame) {
    const found = [];
    while (frame > 0) found.unshift(frame = this.parents[frame]);
    return found;
  }

  /**
   * The matching frames at or below `top` that lie in no other match, the widest first. Their
   * totals add up to the matches' amount, in which a recursive function counts once.
   * @param {number} top @param {(func: number) => boolean} matches
   */
  outermostMatches(top, matches) {
    const found = [], queue = [top];
    for (const frame of queue) {
      if (this.functions[frame] >= 0 && matches(this.functions[frame])) found.push(frame);
      else for (const child of this.children[frame]) queue.push(child);
    }
    return found.sort((a, b) => this.totals[b] - this.totals[a]);
  }

  /**
   * Places a zoomed frame, its callers, and those of its callees that are wide enough to see.
   * `left` and `width` are shares of the graph's width.
   * @param {number} zoomed @param {number} narrowest
   */
  layOut(zoomed, narrowest) {
    const callers = this.callers(zoomed).map((frame, depth) =>
      ({ frame, depth, left: 0, width: 1 }));
    const queue = [{ frame: zoomed, depth: callers.length, left: 0, width: 1 }];
    for (const { frame, depth, left } of queue) {
      let next = left;
      for (const child of this.children[frame]) {
        const width = this.totals[child] / this.totals[zoomed];
        if (width < narrowest) break;
        queue.push({ frame: child, depth: depth + 1, left: next, width });
        next += width;
      }
    }
    return [...callers, ...queue];
  }
}
