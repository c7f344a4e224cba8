// Loads modules, calls each of their exports, prints a sum of the results and waits for end of input.
const fs = require('fs');
const { parseArgs } = require('util');
const { Worker, isMainThread, parentPort, workerData } = require('worker_threads');

async function work({ files, argument, repeat, async }) {
  let sum = 0;
  for (const file of files) {
    const bytes = fs.readFileSync(file);
    const module = async ? await WebAssembly.compile(bytes) : new WebAssembly.Module(bytes);
    const { exports } = new WebAssembly.Instance(module, { host: { echo: (x) => x } });
    (globalThis.kept ??= []).push(exports);
    for (const exported of Object.values(exports)) {
      for (let i = 0; i < repeat; i++) sum = (sum + (exported(Number(argument)) ?? 1)) | 0;
    }
  }
  return sum;
}

async function main() {
  const { values, positionals: files } = parseArgs({
    allowPositionals: true,
    options: {
      argument: { type: 'string', default: '0' },
      repeat: { type: 'string', default: '1' },
      async: { type: 'boolean' },
      worker: { type: 'string', multiple: true, default: [] },
    },
  });
  console.log('started');
  let sum = await work({ ...values, files });
  for (const file of values.worker) {
    const worker = new Worker(__filename, { workerData: { ...values, files: [file] } });
    sum += await new Promise((resolve) => worker.once('message', resolve));
    process.stdin.on('end', () => worker.postMessage('end'));
  }
  console.log(`sum ${sum}`);
  process.stdin.resume();
}

if (isMainThread) main();
else {
  parentPort.once('message', () => {});
  work(workerData).then((sum) => parentPort.postMessage(sum));
}
