/* The parts of the page, as ../*.c write them. All text in them is printable. */

type Quality = "exact" | "at_least" | "estimated" | "share" | "not_counted";
type Figure = [text: string, count: number, quality: Quality, records: number, range?: string];

interface Module {
  name: string;
  path: string;
  id: string;
  isMain?: boolean;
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
  hasContexts: boolean;
  /** Shares of all CPU time. If it is null, every share of time is of the user time. */
  cpu: { optimizable: number; other: number; kernel: number } | null;
  /** The best way to a faster program. The command is quoted for a shell. */
  route: { name: string | null; text: string; command: string | null } | null;
}

type Call = [other: number, calls: Figure, isIndirect: boolean];

/** Other parts refer to one by its index in all "functions" parts together. */
interface Func {
  name: string;
  /** Shorter than the name. */
  label?: string;
  symbol?: string;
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
  callees: Call[];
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
  own: number[];
}

/** Arrays by frame. Each frame comes after its parent, and the first is the root. */
interface Flame {
  parents: number[];
  /** -1 for the root, -2 for unknown callers. */
  functions: number[];
  metrics: Metric[];
  /** A clause, if allocations were recorded for only a part of the time. */
  heapCoverage?: string;
}

type Source = [file: string, line: number, text: string];

/** Times are shares, as in Func; `source` is null where it is that of the instruction before. */
type Instruction = [offset: number, text: string, time: number, kernel: number,
  source: Source | null, calls: [number, Figure][]];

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
}

/** Why parts of code are missing, by the names that they would have had. */
type CodeFaults = Record<string, string>;

interface Profile extends Summary {
  functions: Func[];
  hasTime: boolean;
}

/** One screen. `enter` is called each time that it is shown. */
interface View {
  element: HTMLElement;
  enter?: () => void;
}

/* What the script uses of the browser and of dagre beyond TypeScript's own declarations. */

declare class DecompressionStream extends TransformStream<Uint8Array, Uint8Array> {
  constructor(format: "deflate");
}

interface Point {
  x: number;
  y: number;
}

declare module "dagre" {
  export namespace graphlib {
    class Graph {
      setGraph(options: object): void;
      setNode(name: string, box: object): void;
      setEdge(from: string, to: string, label: object): void;
      graph(): { width: number; height: number };
      node(name: string): Point;
      edge(from: string, to: string): Point & { points: Point[] };
    }
  }
  export function layout(graph: graphlib.Graph): void;
}
