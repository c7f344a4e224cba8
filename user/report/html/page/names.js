/* Names that fit the room they are given. Pointing at one or focusing it shows all of it. */
import { find, html } from "./dom.js";
import { shortenTogether } from "./shorten.js";

/* Labels such as a library's name may take this much of the room before they are cut instead. */
const MOST_FOR_LABELS = 0.35;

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
 * @param {string} selector @param {string} name @param {(string | false | undefined)[]} labels
 */
export function fittedName(selector, name, ...labels) {
  return html(`${selector}.name.fitted`, { title: name }, html("bdi", " "),
    labels.map((label) => label && html("small", ` ${label}`)));
}

/** @param {Named[]} functions @param {number} index @param {(string | false)[]} labels */
export function functionLink(functions, index, ...labels) {
  const { name, library } = functions[index];
  const link = fittedName("a", name, library, ...labels);
  link.setAttribute("href", `#function/${index}`);
  return link;
}

/** @param {HTMLElement} element @param {number} aspect A character's width over the font's size. */
function roomOf(element, aspect) {
  const all = element.clientWidth / (aspect * fontSize(element));
  const labels = [...element.querySelectorAll("small")].map((label) => label.textContent).join("");
  if (all === 0) return 0;
  return element.matches(":focus-visible") ? Infinity
    : Math.floor(all - Math.min(labels.length, MOST_FOR_LABELS * all));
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
