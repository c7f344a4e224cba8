/* Building elements. Strings always become text, so a target's names never become markup. */

/** @typedef {Node | string | false | undefined} Child */
/** @typedef {Record<string, string | number | undefined>} Attributes */

/**
 * @template {Element} E
 * @param {E} element @param {string[]} classes @param {(Child | Child[] | Attributes)[]} content
 */
function build(element, classes, content) {
  element.classList.add(...classes);
  for (const item of content.flat()) {
    if (typeof item === "string" || item instanceof Node) {
      element.append(item);
    } else if (item) {
      for (const [name, value] of Object.entries(item)) {
        if (value !== undefined) element.setAttribute(name, String(value));
      }
    }
  }
  return element;
}

/**
 * html("a.name", {href: "#map"}, "text") is <a class="name" href="#map">text</a>.
 * @param {string} selector @param {(Child | Child[] | Attributes)[]} content
 */
export function html(selector, ...content) {
  const [tag, ...classes] = selector.split(".");
  return build(document.createElement(tag), classes, content);
}

/** @param {string} selector @param {(Child | Child[] | Attributes)[]} content */
export function svg(selector, ...content) {
  const [tag, ...classes] = selector.split(".");
  return build(document.createElementNS("http://www.w3.org/2000/svg", tag), classes, content);
}

/** @param {Element} element @param {(Child | Child[])[]} content */
export function refill(element, ...content) {
  element.replaceChildren();
  build(element, [], content);
}

/**
 * An element that body.html is known to have.
 * @param {string} selector
 */
export function find(selector) {
  return /** @type {HTMLElement} */ (document.querySelector(selector));
}

/** @param {string} text @param {() => void} action @param {Attributes} attributes */
export function button(text, action, attributes = {}) {
  const element = html("button", attributes, text);
  element.addEventListener("click", action);
  return element;
}

/** @param {string} label @param {string[]} options @param {(index: number) => void} action */
export function chooser(label, options, action) {
  const element = /** @type {HTMLSelectElement} */ (
    html("select", { "aria-label": label }, options.map((option) => html("option", option))));
  element.addEventListener("change", () => action(element.selectedIndex));
  return element;
}

/**
 * The action gets a test for text in lower case: it must hold every word that was typed.
 * @param {string} label @param {(matches: ((text: string) => boolean) | undefined) => void} action
 */
export function searchBox(label, action) {
  const element = /** @type {HTMLInputElement} */ (html("input",
    { type: "search", placeholder: label, "aria-label": label, spellcheck: "false" }));
  element.addEventListener("input", () => {
    const words = element.value.toLowerCase().split(/[\s*]+/).filter(Boolean);
    action(words.length ? (text) => words.every((word) => text.includes(word)) : undefined);
  });
  return element;
}

/**
 * The innermost element that knows a key takes it.
 * @param {HTMLElement} element @param {Record<string, () => void>} actions
 */
export function onKeys(element, actions) {
  element.addEventListener("keydown", (event) => {
    const isTyping = event.target instanceof HTMLSelectElement ||
      (event.target instanceof HTMLInputElement && event.key.length === 1);
    const isModified = event.ctrlKey || event.metaKey || event.altKey;
    if (isTyping || isModified || event.defaultPrevented || !actions[event.key]) return;
    event.preventDefault();
    actions[event.key]();
  });
}

/**
 * Moves the class "selected".
 * @param {Element} parent @param {Element | undefined} element
 */
export function markSelected(parent, element) {
  for (const old of parent.querySelectorAll(".selected")) old.classList.remove("selected");
  if (element) element.classList.add("selected");
}

/** @param {number} value @param {number} low @param {number} high */
export function clamp(value, low, high) {
  return Math.max(low, Math.min(value, high));
}
