// Numbers for people to read.

/** @typedef {[name: string, size: number][]} Units from the smallest up */

/** @type {Units} */
export const BYTES = ["B", "KB", "MB", "GB", "TB"].map((name, power) => [name, 1024 ** power]);
/** @type {Units} */
export const MICROSECONDS = [
  ["µs", 1],
  ["ms", 1e3],
  ["s", 1e6],
];
/** @type {Units} */
export const COUNT = [
  ["", 1],
  ["k", 1e3],
  ["M", 1e6],
  ["B", 1e9],
];
/** @type {Units} */
export const PERCENT = [["%", 1]];
/** @type {Units} */
const MILLISECONDS = [
  ["ms", 1],
  ["s", 1e3],
  ["min", 6e4],
  ["h", 36e5],
  ["d", 864e5],
];

const threeDigits = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });
const whole = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });

/** @param {number} value @param {Units} units */
export const unitFor = (value, units) => units.findLast(([, size]) => value >= size) ?? units[0];

/** @param {number} value @param {Units} units */
export function scaled(value, units) {
  const [name, size] = unitFor(value, units);
  return `${threeDigits.format(value / size)} ${name}`.trim();
}

/** @param {number} value */
export const count = (value) => whole.format(value);
/** @param {number} value @param {string} noun */
export const counted = (value, noun) => `${count(value)} ${noun}${value === 1 ? "" : "s"}`;
/** @param {number} bytes */
export const size = (bytes) => scaled(bytes, BYTES);
/** @param {number} unixMillis */
export const moment = (unixMillis) => new Date(unixMillis).toLocaleString();

/** In the two largest units, such as "2 h 5 min". @param {number} millis @returns {string} */
export function duration(millis, parts = 2) {
  if (!millis) return "0 s";
  const [name, unit] = unitFor(millis, MILLISECONDS);
  const [text, rest] = [`${count(Math.floor(millis / unit))} ${name}`, millis % unit];
  return parts > 1 && rest >= 1000 ? `${text} ${duration(rest, parts - 1)}` : text;
}
