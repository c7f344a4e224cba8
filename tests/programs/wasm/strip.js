// Turns 300 lines of TypeScript into JavaScript and a source map, with
// @swc/wasm-typescript, a module of 2.8 MB.
// Arguments: the package's folder, milliseconds to wait after loading it, and the number of runs.
// Prints what each run took, in milliseconds, and waits for end of input.
const [folder, delay, runs] = process.argv.slice(2);
const loading = performance.now();
const { transformSync } = require(folder);
const load = performance.now() - loading;

const source = Array.from({ length: 25 }, (_, i) => `
  interface Shape${i}<T> { value: T; label?: string }
  type Pair${i} = readonly [Shape${i}<number>, ...string[]] | undefined;
  enum Kind${i} { Leaf = ${i}, Branch = Leaf << 1 }
  namespace Names${i} { export const all = [Kind${i}.Leaf].map((kind) => kind?.toString() ?? ''); }
  export class Item${i}<T extends object> extends Base implements Shape${i}<T> {
    private count: number = ${i};
    async visit(node: T, ...names: string[]): Promise<void> {
      for (const name of names as unknown[]) {
        if (name!.length > 3 && node) await walk<T>(\`at \${name}\`, { node, path: [1, 2.5] });
      }
    }
  }`).join('\n');

setTimeout(() => {
  const times = [];
  let length = 0;
  for (let i = 0; i < runs; i++) {
    const start = performance.now();
    length += transformSync(source, { mode: 'transform', sourceMap: true }).code.length;
    times.push(performance.now() - start);
  }
  console.log(JSON.stringify({ length, load, times }));
  process.stdin.resume();
}, Number(delay));
