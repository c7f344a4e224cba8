/* The data that ../html.c packs into the page. */

/** @param {Element} element */
function unpack(element) {
  const text = atob(element.textContent || "");
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  const packed = /** @type {ReadableStream<Uint8Array>} */ (new Response(bytes).body);
  return new Response(packed.pipeThrough(new DecompressionStream("deflate"))).json();
}

/** @param {string} name @returns {Promise<any[]>} */
function readParsed(name) {
  return Promise.all(Array.from(document.querySelectorAll(`[data-part="${name}"]`), unpack));
}

const wholePage = new Promise((resolve) => addEventListener("DOMContentLoaded", resolve));

/** @param {string} name */
export const readParts = (name) => wholePage.then(() => readParsed(name));

/**
 * These parts come before the script, so the first view does not wait for the rest.
 * @returns {Promise<Profile>}
 */
export async function readProfile() {
  const [[summary], lists] = await Promise.all(["summary", "functions"].map(readParsed));
  /** @type {Func[]} */
  const functions = lists.flat();
  return { ...summary, functions, hasTime: functions.some((func) => func.time + func.kernel > 0) };
}
