/* Buttons, menus and boxes. Those that take a setting's name keep their state in the address. */
import { remember, setting } from "./address.js";
import { clamp, html, onKeys } from "./dom.js";

/** @param {string} text @param {() => void} action @param {Attributes} attributes */
export function button(text, action, attributes = {}) {
  const element = html("button", attributes, text);
  element.addEventListener("click", action);
  return element;
}

/**
 * A menu whose first option is the default. Its `selectedIndex` says which one is chosen.
 * @param {string} name @param {string} label @param {{id: string, title: string}[]} options
 * @param {() => void} action
 */
export function chooser(name, label, options, action) {
  const element = /** @type {HTMLSelectElement} */ (html("select", { "aria-label": label },
    options.map(({ title }) => html("option", title))));
  element.selectedIndex = Math.max(0, options.findIndex(({ id }) => id === setting(name)));
  element.hidden = options.length < 2;
  element.addEventListener("change", () => {
    remember({ [name]: element.selectedIndex ? options[element.selectedIndex].id : "" });
    action();
  });
  return element;
}

/** @param {string} label @param {() => void} action */
export function searchBox(label, action) {
  const element = /** @type {HTMLInputElement} */ (html("input",
    { type: "search", placeholder: `${label} ( / )`, "aria-label": label, spellcheck: "false" }));
  element.value = setting("search");
  element.addEventListener("input", () => {
    remember({ search: element.value });
    action();
  });
  return element;
}

/**
 * Content that is folded away until the reader opens it.
 * @param {string} name @param {string} selector @param {string} title @param {Child[]} content
 */
export function folded(name, selector, title, ...content) {
  const summary = html("summary", title);
  const element = /** @type {HTMLDetailsElement} */ (html(selector, summary, content));
  element.open = setting(name) === "open";
  summary.addEventListener("click", () => remember({ [name]: element.open ? "" : "open" }));
  return element;
}

/**
 * A shell command, with a button that copies it.
 * @param {string} text
 */
export function command(text) {
  const code = html("code", text);
  /* The newer clipboard interface is not available to a page that is served over plain HTTP. */
  const copy = button("Copy", () => {
    /** @type {Selection} */ (getSelection()).selectAllChildren(code);
    if (document.execCommand("copy")) copy.textContent = "Copied";
  });
  return html("div.command", code, copy);
}

/**
 * Makes a list of links or buttons a single stop for Tab, within which the arrows move.
 * @param {HTMLElement} list
 */
export function moveByArrows(list) {
  const items = /** @type {HTMLElement[]} */ ([...list.querySelectorAll("a, button")]);
  const move = (/** @type {number} */ steps) => {
    const index = items.findIndex((item) => item === document.activeElement);
    items[clamp(index + steps, 0, items.length - 1)].focus();
  };
  const makeStop = (/** @type {EventTarget | null} */ stop) => {
    for (const item of items) item.tabIndex = item === stop ? 0 : -1;
  };
  if (items.length === 0) return list;
  makeStop(items[0]);
  list.addEventListener("focusin", ({ target }) => target !== list && makeStop(target));
  onKeys(list, {
    ArrowDown: () => move(1), ArrowUp: () => move(-1),
    Home: () => move(-Infinity), End: () => move(Infinity),
  });
  return list;
}
