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
export function readParts(name) {
  return Promise.all(Array.from(document.querySelectorAll(`[data-part="${name}"]`), unpack));
}

/** @returns {Promise<Profile>} */
export async function readProfile() {
  const [[summary], lists] = await Promise.all([readParts("summary"), readParts("functions")]);
  /** @type {Func[]} */
  const functions = lists.flat();
  return { ...summary, functions, hasTime: functions.some((func) => func.time > 0) };
}
