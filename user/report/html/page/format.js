/* Numbers as text. */

const wholeNumbers = new Intl.NumberFormat("en-US");
const roundNumbers = new Intl.NumberFormat("en-US", { maximumSignificantDigits: 3 });

/** @param {number} number */
export const countText = (number) => wholeNumbers.format(number);

/** @param {number} number @param {string} noun */
export const counted = (number, noun) => `${countText(number)} ${noun}${number === 1 ? "" : "s"}`;

/** @param {number} address */
export const hex = (address) => `0x${address.toString(16)}`;

/** @param {number} offset */
export const offsetText = (offset) => `+${hex(offset)}`;

/** @param {number} share */
export function shareText(share) {
  return share > 0 && share < 0.0005 ? "<0.1%" : `${(100 * share).toFixed(1)}%`;
}

/** @param {number} number @param {number} step @param {string[]} units */
export function scaledText(number, step, units) {
  let unit = 0;
  for (; number >= step && unit + 1 < units.length; unit++) number /= step;
  return `${roundNumbers.format(number)} ${units[unit]}`;
}

/** @param {number} bytes */
export const bytesText = (bytes) => scaledText(bytes, 1024, ["B", "KiB", "MiB", "GiB", "TiB"]);

/** @param {number[]} numbers */
export const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);

/** @param {number[]} numbers */
export const largest = (numbers) => numbers.reduce((most, number) => Math.max(most, number), 0);
