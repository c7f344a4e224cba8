/* Shows the view that the address names, so that the browser's history and links work. */
import { find, html, onKeys, refill } from "./dom.js";
import { flameView } from "./flame.js";
import { functionView } from "./function.js";
import { mapView } from "./map.js";
import { readProfile } from "./parts.js";
import { summaryView } from "./summary.js";
import { tableView } from "./table.js";

/** @type {Map<string, (profile: Profile) => View | Promise<View>>} */
const VIEWS = new Map(Object.entries(
  { "#summary": summaryView, "#functions": tableView, "#map": mapView, "#flame": flameView }));

/**
 * They keep their searches and selections.
 * @type {Map<string, View | Promise<View>>}
 */
const opened = new Map();

/** @param {Profile} profile @param {string} address @returns {[string, View | Promise<View>]} */
function chooseView(profile, address) {
  const [name, index] = address.split("/");
  if (name === "#function" && profile.functions[Number(index)]) {
    return ["#functions", functionView(profile, Number(index))];
  }
  const make = VIEWS.get(name);
  if (!make) return chooseView(profile, "#summary");
  const view = opened.get(name) || make(profile);
  opened.set(name, view);
  return [name, view];
}

/** @param {Profile} profile */
async function show(profile) {
  const address = location.hash;
  const [tab, coming] = chooseView(profile, address);
  const view = await coming;
  if (address !== location.hash) return;
  for (const link of find("nav").children) {
    link.ariaCurrent = link.getAttribute("href") === tab ? "page" : null;
  }
  refill(find("main"), view.element);
  view.element.tabIndex = -1;
  view.element.focus();
  if (view.enter) view.enter();
  document.body.dataset.shown = address;
}

function switchTheme() {
  const { style } = document.documentElement;
  const isDark = style.colorScheme
    ? style.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  style.colorScheme = isDark ? "light" : "dark";
}

/** @param {Profile} profile */
async function search(profile) {
  if (!document.querySelector("input")) {
    history.pushState(null, "", "#functions");
    await show(profile);
  }
  /** @type {HTMLInputElement} */ (find("input")).select();
}

/** @param {Profile} profile */
function bindControls(profile) {
  const showHelp = () => /** @type {HTMLDialogElement} */ (find("dialog")).showModal();
  /** @type {Record<string, () => void>} */
  const keys = { "/": () => search(profile), "?": showHelp, t: switchTheme };
  document.querySelectorAll("nav a:not([hidden])").forEach((link, index) => {
    keys[index + 1] = () => /** @type {HTMLElement} */ (link).click();
  });
  onKeys(document.body, keys);
  find("#theme").addEventListener("click", switchTheme);
  find("#help").addEventListener("click", showHelp);
}

async function start() {
  const profile = await readProfile();
  document.title = `${profile.title} · bpfprof`;
  find("#title").textContent = profile.title;
  find('nav [href="#flame"]').hidden = !profile.hasContexts;
  bindControls(profile);
  addEventListener("hashchange", () => show(profile));
  await show(profile);
}

start().catch((error) => refill(find("main"), html("p.empty",
  `This report cannot be read (${error}). The file may be damaged, or the browser too old.`)));
