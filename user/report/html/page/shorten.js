/*
 * Shortens C++ and Rust names. The least telling parts go first, and "…" marks the gaps, so that a
 * search for the short form finds the name. Names that would look alike keep where they differ.
 */

const GAP = "…";
/* In fewer characters than this, only the start of what is left is worth showing. */
const LITTLE_ROOM = 16;

/* The brackets in these operators and phrases do not open or close anything. */
const TOKEN = new RegExp([
  /operator(?:<=>|<<?(?:=| (?=<))?|>>?=?|->\*?|\(\)| [\w ]+)/, /\(anonymous namespace\)/,
  / ?\[[^\]]{0,40}\]/, /->|::|[\w$~#]+|./,
].map(({ source }) => source).join("|"), "gsu");

/* The order in which the parts of a name are left out. */
const DEEP_ARGUMENTS = 1, NESTED_ARGUMENTS = 2, RETURN_TYPE = 3, PARAMETERS = 4;
const TEMPLATE_ARGUMENTS = 5, OUTER_SCOPES = 6, NAMESPACE = 7, ENDING = 8, CLASS = 9;
const NEVER = 10;

/**
 * @typedef {object} Token
 * @property {string} text @property {number} leftOutAt @property {boolean} [isReturnType]
 * @property {number} depth How many brackets are open around it.
 * @property {string} bracket The outermost of those.
 */

/** @param {string} name @returns {Token[]} */
function tokenize(name) {
  /** @type {string[]} */
  const open = [];
  return (name.match(TOKEN) || []).map((text) => {
    if (text === ">" || text === ")") open.pop();
    const token = { text, depth: open.length, bracket: open[0], leftOutAt: NEVER };
    if (text === "<" || text === "(") open.push(text);
    return token;
  });
}

/**
 * Splits a name into tokens, and gives each the step at which it is left out.
 * @param {string} name
 */
function parse(name) {
  const tokens = tokenize(name);
  const outermost = (/** @type {string[]} */ ...texts) => [...tokens.keys()].filter((index) =>
    tokens[index].depth === 0 && texts.includes(tokens[index].text));
  const [parameters = 0] = outermost("(");
  const returnTypeEnd = outermost(" ").filter((index) => index < parameters).pop() || -1;
  const [ownAfter = -1, classAfter = -1, namespaceAfter = -1] = outermost("::").reverse();
  const ending = outermost("<", "(").find((index) =>
    index > Math.max(ownAfter, returnTypeEnd) + 1) || Infinity;

  /* A name such as "run" or "operator()" says little without its class. */
  const needsClass = ownAfter >= 0 && tokens.slice(ownAfter + 1, ownAfter + 2)
    .some(({ text }) => text.length < 8 || text === "operator()");

  tokens.forEach((token, index) => {
    const { depth, bracket } = token;
    const byPlace = index <= returnTypeEnd ? RETURN_TYPE
      : index <= namespaceAfter ? OUTER_SCOPES
        : index <= classAfter ? NAMESPACE
          : index <= ownAfter ? (needsClass ? NEVER : CLASS)
            : index >= ending ? ENDING : NEVER;
    const byDepth = depth > 2 ? DEEP_ARGUMENTS
      : depth === 2 ? NESTED_ARGUMENTS
        : depth === 1 ? (bracket === "(" ? PARAMETERS : TEMPLATE_ARGUMENTS) : NEVER;
    token.leftOutAt = Math.min(byPlace, byDepth);
    token.isReturnType = index <= returnTypeEnd;
  });
  return tokens;
}

/**
 * Leaves parts out until the name fits, or until nothing more can go.
 * @param {Token[]} tokens @param {number} room
 */
function reduce(tokens, room) {
  let text = "";
  for (let step = 0; step < NEVER && (step === 0 || text.length > room); step++) {
    text = tokens.map(({ text: own, leftOutAt, isReturnType }) =>
      (leftOutAt > step ? own : isReturnType && step >= RETURN_TYPE ? "" : GAP))
      .join("").replace(/…+/g, GAP);
  }
  return text;
}

/** @param {string} text @param {number} room */
export const cutEnd = (text, room) =>
  (text.length > room ? text.slice(0, Math.max(room - 1, 0)).replace(/…$/, "") + GAP : text);

/**
 * The last resort keeps the start, and either the end or the text from a position that matters.
 * @param {string} text @param {number} room @param {number} position
 */
function cutMiddle(text, room, position = Infinity) {
  const head = Math.floor(room / 2), tail = room - head - 1;
  if (text.length <= room || position < head) return cutEnd(text, room);
  if (room < LITTLE_ROOM) return cutEnd(text.replace(/^…/, ""), room);
  const end = cutEnd(text.slice(Math.min(position, text.length - tail)), tail);
  return (text.slice(0, head) + GAP + end).replace(/…+/g, GAP);
}

/** @template T @param {T[]} items @param {(item: T) => string} keyOf */
function groupBy(items, keyOf) {
  /** @type {Map<string, T[]>} */
  const groups = new Map();
  for (const item of items) {
    const group = groups.get(keyOf(item));
    if (group) group.push(item);
    else groups.set(keyOf(item), [item]);
  }
  return [...groups.values()];
}

/**
 * Keeps a token for good. Punctuation says little alone, so its neighbours stay too, and a
 * namespace among arguments stays with the name that it qualifies.
 * @param {Token[]} tokens @param {number} index
 */
function keep(tokens, index) {
  const isWord = (/** @type {number} */ at) => at < tokens.length && /\w/.test(tokens[at].text);
  let end = index + 1;
  while (end + 1 < tokens.length && tokens[end].text === "::" && tokens[end].depth > 0) end += 2;
  const kept = isWord(index) ? tokens.slice(index, end)
    : tokens.slice(Math.max(index - 1, 0), isWord(end) ? end + 1 : end);
  for (const token of kept) token.leftOutAt = NEVER;
}

/**
 * Keeps the first token in which the names differ, and so on among those that agree in that one.
 * @param {Token[][]} names @param {number} from
 */
function keepDifferences(names, from) {
  const textAt = (/** @type {Token[]} */ tokens, /** @type {number} */ index) =>
    (index < tokens.length ? tokens[index].text : "");
  for (let index = from; names.length > 1 && names.some((name) => index < name.length); index++) {
    const groups = groupBy(names, (tokens) => textAt(tokens, index));
    if (groups.length === 1) continue;
    for (const tokens of names) keep(tokens, index);
    for (const group of groups) keepDifferences(group, index + 1);
    return;
  }
}

/** @param {string[]} texts */
function firstDifference(texts) {
  let index = 0;
  while (index < texts[0].length && texts.every((text) => text[index] === texts[0][index])) index++;
  return index;
}

/**
 * Fits each name into its room, a number of characters, and tells apart those shown together.
 * @param {{name: string, room: number}[]} requests
 */
export function shortenTogether(requests) {
  const results = requests.map(({ name, room }) => ({ name, room,
    text: name.length <= room ? name : cutMiddle(reduce(parse(name), room), room) }));

  const roomy = results.filter(({ room }) => room >= LITTLE_ROOM);
  for (const alike of groupBy(roomy, ({ text }) => text)) {
    if (alike.every(({ name }) => name === alike[0].name)) continue;
    const parsed = alike.map(({ name }) => parse(name));
    /* Return types only repeat the template's arguments, so they are not compared. */
    keepDifferences(parsed.map((tokens) => tokens.filter(({ isReturnType }) => !isReturnType)), 0);
    const texts = parsed.map((tokens, index) => reduce(tokens, alike[index].room));
    const position = firstDifference(texts);
    alike.forEach((result, index) => {
      result.text = cutMiddle(texts[index], result.room, position);
    });
  }
  return results.map(({ text }) => text);
}
