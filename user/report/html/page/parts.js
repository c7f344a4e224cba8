/* Reads the data that ../html.c packs into the page, and notices a file that was cut short. */
import { find } from "./dom.js";

export class MissingPart extends Error {}

const parsingEnded = new Promise((resolve) =>
  document.addEventListener("readystatechange", resolve, { once: true }));

/* The notice is visible in the markup, in case the file ends before this script does. */
export async function watchForCut() {
  const notice = find("#cut-short");
  notice.hidden = true;
  await parsingEnded;
  notice.hidden = document.querySelector("#end") !== null;
}

/**
 * Waits until the parser has made such an element, and says whether it ever does.
 * @param {string} selector
 */
async function arrives(selector) {
  const isThere = () => document.querySelector(selector) !== null;
  if (!isThere()) {
    await new Promise((resolve) => {
      new MutationObserver((_, observer) => {
        if (isThere()) resolve(observer.disconnect());
      }).observe(document.body, { childList: true });
      parsingEnded.then(resolve);
    });
  }
  return isThere();
}

/** @param {Element} element */
function unpack(element) {
  const text = atob(element.textContent || "");
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  const packed = /** @type {ReadableStream<Uint8Array>} */ (new Response(bytes).body);
  return new Response(packed.pipeThrough(new DecompressionStream("deflate"))).json();
}

/**
 * The parts of one name are known to be whole once something else follows them.
 * @param {string} name @returns {Promise<any[]>}
 */
async function readAll(name) {
  const part = `[data-part="${name}"]`;
  if (!await arrives(`${part} + :not(${part})`)) throw new MissingPart(name);
  return Promise.all(Array.from(document.querySelectorAll(part), unpack));
}

/** @param {string} name */
export const readPart = async (name) => (await readAll(name))[0];

/** @type {Map<string, Promise<any[]>>} */
const lists = new Map();

/**
 * Joins a long list, which is written as several parts. It is unpacked only once.
 * @param {string} name
 */
export function readList(name) {
  const list = lists.get(name) || readAll(name).then((parts) => parts.flat());
  lists.set(name, list);
  return list;
}
