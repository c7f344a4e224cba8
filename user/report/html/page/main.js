/* One script serves both pages. The data says whether this is a report or a diff. */
import { runApp } from "./app.js";
import { diffPage } from "./diff/page.js";
import { find, refill } from "./dom.js";
import { readList, readPart, watchForCut } from "./parts.js";
import { reportPage } from "./report/page.js";
import { failure } from "./widgets.js";

async function start() {
  watchForCut();
  const summary = await readPart("summary");
  await runApp(summary.isDiff ? diffPage(summary) : reportPage(summary));
  /* Every other view needs the functions, so they are unpacked while the reader looks around. */
  requestAnimationFrame(() => setTimeout(() => readList("functions").catch(() => {}), 100));
}

start().catch((error) => refill(find("main"), failure(error)));
