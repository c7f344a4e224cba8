/* Finds functions by whatever the page or the terminal shows of their names. */

/** @type {WeakMap<Named[], string[]>} */
const searchTexts = new WeakMap();

/** @param {Named[]} functions */
function textsOf(functions) {
  const texts = searchTexts.get(functions) || functions.map(({ name, library, symbol }) =>
    `${name} ${library ? `[${library}]` : ""} ${symbol || ""}`.toLowerCase());
  searchTexts.set(functions, texts);
  return texts;
}

/** @param {string} text @param {string[]} pieces */
function hasInOrder(text, pieces) {
  let from = 0;
  return pieces.every((piece) => {
    const at = text.indexOf(piece, from);
    from = at + piece.length;
    return at >= 0;
  });
}

/**
 * Returns a test for a function's index, or nothing if the query is empty. A function must have
 * every word. Within a word, "*", ".." and "…" stand for any text. So does the gap before "::",
 * which lets "vector::size" find "vector<int>::size".
 * @param {Named[]} functions @param {string} query
 */
export function matcher(functions, query) {
  const words = query.toLowerCase().split(/\s+/).filter(Boolean)
    .map((word) => word.split(/[*…]|\.{2,}|(?=::)/));
  if (words.length === 0) return undefined;
  const texts = textsOf(functions);
  return (/** @type {number} */ index) => words.every((pieces) => hasInOrder(texts[index], pieces));
}
