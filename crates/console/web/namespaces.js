// Keys as a tree, split on colons. Its size is bounded, however many keys there are.

import { detached } from "./bytes.js";

/** @import { Bytes } from "./bytes.js" */
/** @import { Found } from "./scan.js" */

const MAX_CHILDREN = 250;
const MAX_DEPTH = 16;
/** Beyond this many nodes, only the top level still grows. */
const MAX_NODES = 100_000;
const LARGEST_KEPT = 15;
const MAX_PATTERNS = 2000;
const MAX_PATTERN_BYTES = 1024;
/** A part of a name that is a number, a date, an address or a long token with a digit in it. */
const ID = /(?<=^|:)(?:\d[\d.-]*|(?=[^:]*\d)[\w-]{16,})(?=:|$)/g;

/** A name that finds no room is counted in `rest`, so every total stays exact. */
export class Branch {
  keys = 0;
  bytes = 0;
  rest = { keys: 0, bytes: 0 };
  /** By prefix. @type {Map<Bytes, Branch>} */
  branches = new Map();
  /** By key. @type {Map<Bytes, Found>} */
  leaves = new Map();

  /** @param {Bytes} prefix with its last colon */
  constructor(prefix) {
    this.prefix = prefix;
  }
}

export class Namespaces {
  root = new Branch("");
  /** @type {Found[]} */
  largest = [];
  /** Totals of the names that differ only in their IDs, by pattern. @type {Map<Bytes, { keys: number, bytes: number }>} */
  patterns = new Map();
  #nodes = 0;

  /** @param {Found} found */
  add(found) {
    const [key, , bytes] = found;
    this.#rank(found);
    this.#generalise(found);
    for (let branch = this.root, depth = 0; ; depth++) {
      branch.keys++;
      branch.bytes += bytes;
      const end = depth < MAX_DEPTH ? key.indexOf(":", branch.prefix.length) + 1 : 0;
      const prefix = key.slice(0, end);
      let child = branch.branches.get(prefix);
      if (!child) {
        const siblings = end ? branch.branches : branch.leaves;
        if (siblings.size >= MAX_CHILDREN || (depth > 0 && this.#nodes >= MAX_NODES)) {
          branch.rest.keys++;
          branch.rest.bytes += bytes;
          return;
        }
        this.#nodes++;
        if (!end) {
          const name = detached(key);
          branch.leaves.set(name, [name, found[1], bytes]);
          return;
        }
        child = new Branch(detached(prefix));
        branch.branches.set(child.prefix, child);
      }
      branch = child;
    }
  }

  /** @param {Found} found */
  #generalise([key, , bytes]) {
    if (key.length > MAX_PATTERN_BYTES) return;
    const pattern = key.replace(ID, "<id>");
    let totals = this.patterns.get(pattern);
    if (!totals) {
      if (pattern === key || this.patterns.size >= MAX_PATTERNS) return;
      this.patterns.set(detached(pattern), (totals = { keys: 0, bytes: 0 }));
    }
    totals.keys++;
    totals.bytes += bytes;
  }

  /** @param {Found} found */
  #rank(found) {
    if (found[2] <= (this.largest[LARGEST_KEPT - 1]?.[2] ?? 0)) return;
    this.largest = [...this.largest, found].toSorted((a, b) => b[2] - a[2]).slice(0, LARGEST_KEPT);
  }
}
