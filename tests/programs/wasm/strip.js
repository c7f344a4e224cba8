// Turns 300 lines of TypeScript into JavaScript and a source map, with
// @swc/wasm-typescript, a module of 2.8 MB.
// Usage: strip.js PACKAGE RUNS [--when-idle]
// Prints what each step took, in milliseconds. Each line of input asks for as many runs again.
const { createInterface } = require('readline');
const { setTimeout: sleep } = require('timers/promises');

const IDLE_MS = 50;
const IDLE_SHARE = 0.03; // Of a core.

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

function cpuMs() {
  const { user, system } = process.cpuUsage();
  return (user + system) / 1000;
}

// Returns how long V8's background compiler stayed busy.
async function waitUntilIdle() {
  const start = performance.now();
  for (;;) {
    const [waited, cpu] = [performance.now() - start, cpuMs()];
    await sleep(IDLE_MS); // Sleeps because it polls for an idle compiler.
    if (cpuMs() - cpu < IDLE_SHARE * IDLE_MS) return waited;
  }
}

function work(transformSync, runs) {
  const times = [];
  let length = 0;
  for (let i = 0; i < runs; i++) {
    const start = performance.now();
    length += transformSync(source, { mode: 'transform', sourceMap: true }).code.length;
    times.push(performance.now() - start);
  }
  return { length, times };
}

async function main(folder, runs, when) {
  const [loading, cpuAtStart] = [performance.now(), cpuMs()];
  const { transformSync } = require(folder);
  const load = performance.now() - loading;
  const wait = when === '--when-idle' ? await waitUntilIdle() : 0;
  const cpu = cpuMs() - cpuAtStart;
  console.log(JSON.stringify({ load, wait, cpu, ...work(transformSync, runs) }));
  for await (const _ of createInterface(process.stdin)) {
    console.log(JSON.stringify(work(transformSync, runs)));
  }
}

main(...process.argv.slice(2));
