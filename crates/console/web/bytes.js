// Keys and values are bytes, not text. They are held as strings with one character for each byte,
// which can be compared, split and used in maps, and become text only to be shown.

/** @typedef {string} Bytes */

const DECODE_CHUNK = 8192;
const HEX_ROW = 16;

/** One well-formed UTF-8 character of two, three or four bytes. */
const WIDE_CHARACTER = [
  "[\xc2-\xdf][\x80-\xbf]",
  "(?:\xe0[\xa0-\xbf]|[\xe1-\xec\xee\xef][\x80-\xbf]|\xed[\x80-\x9f])[\x80-\xbf]",
  "(?:\xf0[\x90-\xbf]|[\xf1-\xf3][\x80-\xbf]|\xf4[\x80-\x8f])[\x80-\xbf]{2}",
].join("|");
const UNUSUAL = new RegExp(`(${WIDE_CHARACTER})|[^ -~\t\n]`, "g");

const decoder = new TextDecoder("utf-8", { ignoreBOM: true });

/** @param {Uint8Array} array @returns {Bytes} */
export function fromArray(array) {
  let bytes = "";
  for (let at = 0; at < array.length; at += DECODE_CHUNK) {
    bytes += Reflect.apply(String.fromCharCode, null, array.subarray(at, at + DECODE_CHUNK));
  }
  return bytes;
}

/** @param {Bytes} bytes */
export function toArray(bytes) {
  const array = new Uint8Array(bytes.length);
  for (let at = 0; at < bytes.length; at++) array[at] = bytes.charCodeAt(at);
  return array;
}

/** @param {string} text @returns {Bytes} */
export const fromText = (text) => fromArray(new TextEncoder().encode(text));

/** @param {Bytes} byte */
const hexPair = (byte) => byte.charCodeAt(0).toString(16).padStart(2, "0");

/** Decodes UTF-8, and writes control and stray bytes as `\xff`. @param {Bytes} bytes */
export function toText(bytes) {
  return bytes.replace(UNUSUAL, (found, wide) =>
    wide ? decoder.decode(toArray(found)) : `\\x${hexPair(found)}`,
  );
}

/** The share of bytes that `toText` has to escape. @param {Bytes} bytes */
export function binaryShare(bytes) {
  let escaped = 0;
  for (const [, wide] of bytes.matchAll(UNUSUAL)) if (!wide) escaped++;
  return escaped / (bytes.length || 1);
}

/** The start of a long value, as text. @param {Bytes} bytes */
export function preview(bytes, limit = 200) {
  if (bytes.length <= limit) return toText(bytes);
  const splitsCharacter = /[\xc2-\xf4][\x80-\xbf]{0,2}$/;
  return `${toText(bytes.slice(0, limit).replace(splitsCharacter, ""))}…`;
}

/** @param {Bytes} bytes */
export const toHex = (bytes) => Array.from(bytes, hexPair).join(" ");

/** @param {string} hex @returns {Bytes} */
export function fromHex(hex) {
  const digits = hex.replace(/\s/g, "");
  if (/[^\da-f]/i.test(digits) || digits.length % 2) throw new Error("Hex needs pairs of digits.");
  return digits.replace(/../g, (pair) => String.fromCharCode(parseInt(pair, 16)));
}

/** @param {Bytes} bytes @param {number} offset of the first byte within its value */
export function hexDump(bytes, offset) {
  const rows = [];
  for (let at = 0; at < bytes.length; at += HEX_ROW) {
    const row = bytes.slice(at, at + HEX_ROW);
    const address = (offset + at).toString(16).padStart(8, "0");
    rows.push(`${address}  ${toHex(row).padEnd(HEX_ROW * 3)} ${row.replace(/[^ -~]/g, ".")}`);
  }
  return rows.join("\n");
}

/**
 * Indents a JSON object or array, or gives `undefined` for anything else.
 * It works on the tokens, because parsing would round long numbers.
 * @param {Bytes} bytes
 */
export function prettyJson(bytes) {
  const maxIndent = 32;
  try {
    if (typeof JSON.parse(bytes) !== "object") return undefined;
  } catch {
    return undefined;
  }
  let depth = 0;
  const newLine = () => `\n${"  ".repeat(Math.min(depth, maxIndent))}`;
  const tokens = /"(?:[^"\\]|\\.)*"|\[\s*\]|\{\s*\}|[{}[\],:]|\s+/g;
  const laidOut = bytes.replace(tokens, (token) => {
    if (token[0] === '"') return token;
    if (token === "{" || token === "[") depth++;
    if (token === "}" || token === "]") depth--;
    if (token === "{" || token === "[" || token === ",") return token + newLine();
    if (token === "}" || token === "]") return newLine() + token;
    return token === ":" ? ": " : token.trim();
  });
  // PHP and Python write other scripts as \uXXXX, which nobody can read.
  return toText(laidOut).replace(/\\u(?!00[0-9])([\da-f]{4})|\\./gi, (escape, code) =>
    code ? String.fromCharCode(parseInt(code, 16)) : escape,
  );
}

/** A pattern that matches these very bytes. @param {Bytes} bytes */
export const escapeGlob = (bytes) => bytes.replace(/[\\*?[\]]/g, "\\$&");

/** A copy, because a slice would keep the whole reply that it came in alive. @param {Bytes} bytes */
export const detached = (bytes) => structuredClone(bytes);
