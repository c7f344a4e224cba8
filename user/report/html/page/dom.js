/* Building elements. Strings always become text, so a target's names never become markup. */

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

/**
 * A search box needs every character, and a menu needs letters and the keys that move in it.
 * @param {KeyboardEvent} event
 */
function isForControl({ target, key }) {
  return target instanceof HTMLSelectElement ? /^[a-z]/i.test(key) && key !== "Escape"
    : target instanceof HTMLInputElement && key.length === 1;
}

/**
 * The innermost element that has an action for a key takes it.
 * @param {HTMLElement} element @param {Record<string, () => void>} actions
 */
export function onKeys(element, actions) {
  element.addEventListener("keydown", (event) => {
    const isModified = event.ctrlKey || event.metaKey || event.altKey;
    if (!actions[event.key] || event.defaultPrevented || isModified || isForControl(event)) return;
    event.preventDefault();
    actions[event.key]();
  });
}

/**
 * Gives the class "selected" to this element alone among those below the parent.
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
