/* One script serves both pages. The data says whether this is a report or a diff. */
import { runApp } from "./app.js";
import { diffPage } from "./diff/page.js";
import { find, refill } from "./dom.js";
import { readList, readPart, watchForCut } from "./parts.js";
import { reportPage } from "./report/page.js";
import { failure } from "./widgets.js";

async function start() {
  watchForCut();
  const [summary, functions] = await Promise.all([readPart("summary"), readList("functions")]);
  await runApp((summary.isDiff ? diffPage : reportPage)(summary, functions));
}

start().catch((error) => refill(find("main"), failure(error)));
