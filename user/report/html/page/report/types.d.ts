/* The parts of a report's page, as ../../*.c write them. All text in them is printable. */

type Quality = "exact" | "at_least" | "estimated" | "share" | "not_counted";
type Figure = [text: string, count: number, quality: Quality, records: number, range?: string];

interface Module {
  name: string;
  path: string;
  id: string;
  isLibrary: boolean;
  time: number;
  kernel: number;
  functionsSeen: number;
}

interface Summary {
  title: string;
  facts: [label: string, text: string][];
  verdict: "exact" | "enough" | "too_short" | "no_branches";
  advice: string;
  legend: string;
  losses: [description: string, count: number][];
  uncounted: number;
  reassurance: string | null;
  stops: [description: string, count: number][];
  /** By number; the first stands for unknown code. */
  modules: Module[];
  text: string;
  /** The functions that the command line chose, in its order. */
  listed: number[];
  hottest: [index: number, func: Func][];
  hasTime: boolean;
  /** The best way to a faster program. The command is quoted for a shell. */
  route: { name: string | null; text: string; command: string | null } | null;
  /** Shares of all CPU time. If it is null, every share of time is of the user time. */
  cpu: { optimizable: number; other: number; kernel: number } | null;
}

/** The list "callees" has an array of these for each function. */
type Call = [other: number, calls: Figure, isIndirect: boolean];

/** Other parts refer to one by its index in the list "functions". */
interface Func extends Named {
  note?: string;
  module: number;
  address: number;
  size: number;
  samples: number;
  kernelSamples: number;
  /** The shares of its own code, and of the kernel where that code entered it. */
  time: number;
  kernel: number;
  entries: Figure;
  external: Figure;
  rate?: string;
  ran: boolean;
}

interface CodeMap {
  module: number;
  /** Page numbers. They span all of the file's code if `isWhole`, else only what ran. */
  first: number;
  last: number;
  isWhole: boolean;
  /** Those known to have run, in order. */
  pages: [page: number, heat: number][];
}

interface Maps {
  measure: string;
  maps: CodeMap[];
}

interface Metric {
  name: string;
  unit: "ns" | "entries" | "bytes";
  quality: Quality;
  /** A clause, if its stacks were recorded for only a part of the time. */
  coverage?: string;
  own: number[];
}

interface Flame {
  frames: Frames;
  metrics: Metric[];
}

/** The text is empty if the source could not be read. */
type Line = [file: string, number: number, text: string];

/**
 * Two indexes of `lines`: the innermost, and the function's own line that it was inlined into. Then
 * an index of `inlined`. Each is -1 where there is none.
 */
type Source = [innermost: number, outermost: number, inlined: number];

/** Times are shares, as in Func. */
type Instruction = [offset: number, text: string, time: number, kernel: number, source: Source,
  calls: [number, Figure][]];

/** `to` is a block, or -1 for a jump out of the function. */
type Edge = [to: number, count: Figure, share: number];

interface Block {
  count: Figure;
  instructions: Instruction[];
  edges: Edge[];
}

/** The part "code-N" is that of function N. */
interface Code {
  notes: string[];
  blocks: Block[];
  lines: Line[];
  /** The names of the functions that were inlined. */
  inlined: string[];
}

/** Why parts of code are missing, by the names that they would have had. */
type CodeFaults = Record<string, string>;

interface Profile extends Summary {
  functions: Func[];
}

/** How hot each block of a function is, by time or by count. */
interface BlockHeat {
  values: number[];
  shades: string[];
  hotterFirst: (a: number, b: number) => number;
}

/** A function's code, with the card and the keys that it adds to the view around it. */
interface CodeView extends View {
  hotSpots?: HTMLElement;
  keys?: Record<string, () => void>;
}
