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
