/*
 * The address holds the view and all that the reader chose in it, as in "#functions?search=parse".
 * A view reads its settings when it is made, and calls remember() when the reader changes one.
 */

/* Browsers refuse a page that rewrites its address too often, as a held key would make it. */
const MOST_WRITES_PER_SECOND = 9;

let path = "";
let settings = new URLSearchParams();
let lastSeenHash = "";
let recentWrites = 0;
/** @type {Map<string, string>} */
const lastAddresses = new Map();

export const currentAddress = () => `#${path}${String(settings) && "?"}${settings}`;

/**
 * The address of a view, with the settings that it had when the reader last left it.
 * @param {string} view
 */
export const lastAddress = (view) => lastAddresses.get(view) || `#${view}`;

/** Takes in the browser's address, and returns the part that names the view. */
export function readAddress() {
  const [before, ...after] = location.hash.slice(1).split("?");
  lastSeenHash = location.hash;
  path = before || "summary";
  settings = new URLSearchParams(after.join("?"));
  return path;
}

/** @param {string} name */
export const setting = (name) => settings.get(name) || "";

/**
 * A setting that is an index into something of this length, or -1 if it is absent or invalid.
 * @param {string} name @param {number} length
 */
export function indexSetting(name, length) {
  return /^\d+$/.test(setting(name)) && Number(setting(name)) < length ? Number(setting(name)) : -1;
}

/** Brings the browser's address up to date, unless the reader has gone elsewhere meanwhile. */
export function writeAddress() {
  if (location.hash !== lastSeenHash || location.hash === currentAddress()) return;
  history.replaceState(null, "", currentAddress());
  lastSeenHash = location.hash;
  recentWrites++;
  setTimeout(() => --recentWrites < MOST_WRITES_PER_SECOND && writeAddress(), 1000);
}

/**
 * Changes some settings. The empty string removes one.
 * @param {Record<string, string | number>} changes
 */
export function remember(changes) {
  for (const [name, value] of Object.entries(changes)) {
    if (value === "") settings.delete(name);
    else settings.set(name, String(value));
  }
  lastAddresses.set(path, currentAddress());
  if (recentWrites < MOST_WRITES_PER_SECOND) writeAddress();
  dispatchEvent(new Event("remembered"));
}

/** @param {string} address */
export function goTo(address) {
  writeAddress();
  location.hash = address;
}
