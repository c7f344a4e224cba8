/* What surrounds the views: the tabs, the theme, the help, and the keys that work everywhere. */
import {
  currentAddress, goTo, lastAddress, readAddress, remember, setting, writeAddress,
} from "./address.js";
import { find, html, onKeys, refill } from "./dom.js";
import { keepNamesFitted } from "./names.js";
import { failure } from "./widgets.js";

const { style } = document.documentElement;

/** @type {View | undefined} */
let shown;
let latestRequest = 0;

/**
 * An address that names nothing leads to the first tab.
 * @param {Page} page @param {string} path @returns {[Tab, () => View | Promise<View>]}
 */
function chooseView({ tabs, functionView }, path) {
  const [, index] = path.match(/^function\/(\d+)$/) || [];
  const tab = tabs.find(({ id }) => id === (index ? "functions" : path)) || tabs[0];
  return [tab, index ? () => functionView(Number(index)) : tab.view];
}

/** @param {Page} page */
async function show(page) {
  const request = ++latestRequest;
  const [tab, make] = chooseView(page, readAddress());
  find("main").ariaBusy = "true";
  /** @type {View} */
  const view = await Promise.resolve().then(make).catch((error) => ({ element: failure(error) }));
  if (request !== latestRequest) return;
  shown = view;
  find("main").ariaBusy = null;
  page.tabs.forEach((each, index) => {
    find("nav").children[index].ariaCurrent = each === tab ? "page" : null;
  });
  refill(find("main"), view.element);
  view.element.tabIndex = -1;
  view.element.focus();
  if (view.enter) view.enter();
  remember({ theme: style.colorScheme });
}

function switchTheme() {
  const isDark = style.colorScheme
    ? style.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  style.colorScheme = isDark ? "light" : "dark";
  remember({ theme: style.colorScheme });
}

/** @param {Page} page */
async function search(page) {
  if (!document.querySelector("input")) {
    writeAddress();
    history.pushState(null, "", lastAddress("functions"));
    await show(page);
  }
  /* A file that was cut short may lack the table. */
  const input = document.querySelector("input");
  if (!input) return;
  input.focus();
  input.select();
}

/** @param {Page} page */
function addTabs({ tabs }) {
  const links = tabs.map(({ id, title }) => html("a", { href: lastAddress(id) }, title));
  refill(find("nav"), links);
  addEventListener("remembered", () => {
    links.forEach((link, index) => link.setAttribute("href", lastAddress(tabs[index].id)));
    /* Programs that drive the page wait until this equals the browser's address. */
    document.body.dataset.shown = currentAddress();
  });
}

/** @param {Page} page */
function bindControls(page) {
  const showHelp = () => /** @type {HTMLDialogElement} */ (find("dialog")).showModal();
  onKeys(document.body, {
    ...Object.fromEntries(page.tabs.map(({ id }, index) =>
      [index + 1, () => goTo(lastAddress(id))])),
    "/": () => search(page), "?": showHelp, t: switchTheme,
  });
  find("#theme").addEventListener("click", switchTheme);
  find("#help").addEventListener("click", showHelp);
  /* A click on these leaves the focus in the view, whose keys would otherwise stop working. */
  for (const button of document.querySelectorAll("header button")) {
    button.addEventListener("mousedown", (event) => event.preventDefault());
  }
  /* The open help keeps its keys to itself, so that Esc closes it and does nothing else. */
  find("dialog").addEventListener("keydown", (event) => event.stopPropagation());
  addEventListener("click", writeAddress, { capture: true });
  addEventListener("hashchange", () => show(page));
  addEventListener("resize", () => shown && shown.resize && shown.resize());
}

/** @param {Page} page */
export async function runApp(page) {
  document.title = `${page.title} · bpfprof`;
  find("#title").textContent = page.title;
  for (const legend of document.querySelectorAll(".legend")) refill(legend, page.legend());
  readAddress();
  if (["light", "dark"].includes(setting("theme"))) style.colorScheme = setting("theme");
  addTabs(page);
  bindControls(page);
  keepNamesFitted(find("main"));
  await show(page);
}
