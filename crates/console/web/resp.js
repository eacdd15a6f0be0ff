// RESP3, read from a stream that may be cut anywhere.

/** @import { Bytes } from "./bytes.js" */
/** @typedef {(Bytes | number)[]} Command */

/** An error reply. */
export class Refusal extends Error {}

/** A message that answers no command. */
export class Push extends Array {}

/** @param {Command} command @returns {Bytes} */
export function encode(command) {
  const parts = command.map(String).map((part) => `$${part.length}\r\n${part}\r\n`);
  return `*${parts.length}\r\n${parts.join("")}`;
}

/** @template T @param {T[]} flat @returns {[T, T][]} */
export function pairs(flat) {
  return Array.from({ length: flat.length / 2 }, (_, at) => [flat[2 * at], flat[2 * at + 1]]);
}

/** Maps become `Map`s, and doubles keep their text. */
export class Reader {
  #buffer = "";
  /** The buffer is not looked at until it is this long, so a large value is scanned only once. */
  #needed = 0;
  /** @type {{ marker: string, length: number, items: unknown[] }[]} */
  #open = [];
  #onReply;

  /** @param {(reply: any) => void} onReply */
  constructor(onReply) {
    this.#onReply = onReply;
  }

  /** @param {Bytes} bytes */
  feed(bytes) {
    this.#buffer += bytes;
    if (this.#buffer.length < this.#needed) return;
    this.#needed = 0;
    const buffer = this.#buffer;
    let at = 0;
    for (let end; (end = buffer.indexOf("\r\n", at)) >= 0;) {
      const [marker, line] = [buffer[at], buffer.slice(at + 1, end)];
      let next = end + 2;
      if (line === "-1" && "$*".includes(marker)) {
        this.#finish(null);
      } else if ("$=!".includes(marker)) {
        next += Number(line) + 2;
        if (next > buffer.length) {
          this.#needed = next - at;
          break;
        }
        this.#finish(scalar(marker, buffer.slice(end + 2, next - 2)));
      } else if ("*~%>".includes(marker)) {
        const length = Number(line) * (marker === "%" ? 2 : 1);
        if (length) this.#open.push({ marker, length, items: [] });
        else this.#finish(aggregate(marker, []));
      } else {
        this.#finish(scalar(marker, line));
      }
      at = next;
    }
    this.#buffer = buffer.slice(at);
  }

  /** @param {unknown} value */
  #finish(value) {
    for (let parent; (parent = this.#open.at(-1)); this.#open.pop()) {
      if (parent.items.push(value) < parent.length) return;
      value = aggregate(parent.marker, parent.items);
    }
    this.#onReply(value);
  }
}

/** @param {string} marker @param {Bytes} text */
function scalar(marker, text) {
  switch (marker) {
    case ":":
      return Number.isSafeInteger(Number(text)) ? Number(text) : BigInt(text);
    case "-":
    case "!":
      return new Refusal(text);
    case "=":
      return text.slice("txt:".length);
    case "#":
      return text === "t";
    case "_":
      return null;
    default:
      return text;
  }
}

/** @param {string} marker @param {unknown[]} items */
function aggregate(marker, items) {
  if (marker === "%") return new Map(pairs(items));
  return marker === ">" ? Push.from(items) : items;
}
