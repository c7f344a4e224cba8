/* Names that fit the room they are given. Pointing at one or focusing it shows all of it. */
import { find, html } from "./dom.js";
import { shortenTogether } from "./shorten.js";

/* A library's name may take this much of the room before it is cut instead. */
const MOST_FOR_LIBRARY = 0.35;

/**
 * The room that each name was last fitted to.
 * @type {WeakMap<Element, number>}
 */
const rooms = new WeakMap();

/** The width in pixels of one character of a name, in a list or a frame. */
export const characterWidth = () => find("#ruler").getBoundingClientRect().width / 100;

/** @param {Element} element */
const fontSize = (element) => parseFloat(getComputedStyle(element).fontSize);

/**
 * The text is filled in once the element is on the page, where its width is known.
 * @param {string} selector @param {string} name @param {string} [library]
 */
export function fittedName(selector, name, library) {
  return html(`${selector}.name.fitted`, { title: name }, html("bdi", " "),
    library && html("small", ` ${library}`));
}

/** @param {Named} func @param {number} index */
export function functionLink({ name, library }, index) {
  const link = fittedName("a", name, library);
  link.setAttribute("href", `#function/${index}`);
  return link;
}

/** @param {HTMLElement} element @param {number} aspect A character's width over the font's size. */
function roomOf(element, aspect) {
  const all = element.clientWidth / (aspect * fontSize(element));
  const library = element.children.length > 1 ? `${element.children[1].textContent}` : "";
  if (all === 0) return 0;
  return element.matches(":focus-visible") ? Infinity
    : Math.floor(all - Math.min(library.length, MOST_FOR_LIBRARY * all));
}

/** @param {HTMLElement} root */
function fitNames(root) {
  const aspect = characterWidth() / fontSize(find("#ruler"));
  const requests = /** @type {HTMLElement[]} */ ([...root.querySelectorAll(".fitted")])
    .map((element) => ({ element, name: element.title, room: roomOf(element, aspect) }))
    .filter(({ room }) => room > 0);
  if (requests.every(({ element, room }) => rooms.get(element) === room)) return;
  shortenTogether(requests).forEach((text, index) => {
    const { element, room } = requests[index];
    const node = /** @type {Text} */ (element.children[0].firstChild);
    rooms.set(element, room);
    if (node.data !== text) node.data = text;
  });
}

/**
 * Fits the names below the root whenever they or their room may have changed.
 * @param {HTMLElement} root
 */
export function keepNamesFitted(root) {
  const fit = () => fitNames(root);
  new MutationObserver(fit).observe(root,
    { childList: true, subtree: true, attributeFilter: ["open"] });
  addEventListener("resize", fit);
  root.addEventListener("focusin", fit);
  root.addEventListener("focusout", fit);
}
