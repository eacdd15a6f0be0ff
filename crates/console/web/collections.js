// How each type of collection is read a page at a time, and changed.

import { pairs } from "./resp.js";

/** @import { Bytes } from "./bytes.js" */
/** @import { Connection } from "./connection.js" */
/** @import { Command } from "./resp.js" */

/**
 * @typedef {Bytes[]} Row
 * @typedef {{ rows: Row[], next?: string }} Page
 * @typedef {object} Collection
 * @property {string} length the command that counts the rows
 * @property {(key: Bytes, names: Bytes[]) => Command} [timesLeft] asks when rows expire
 * @property {string[]} columns
 * @property {string[]} inputs what a new row needs
 * @property {(row: Row) => Row} [inputsOf] the same for a row to edit, if rows can be edited
 * @property {(server: Connection, key: Bytes, size: number, cursor?: string) => Promise<Page>} page
 * @property {(key: Bytes, inputs: Row) => Command} add
 * @property {(server: Connection, key: Bytes, row: Row, inputs?: Row) => Promise<unknown>} change
 *   replaces a row, or without inputs deletes it
 */

/** @param {string} start the index of a page's first row @param {number} size @param {Row[]} rows with one to spare */
function indexedPage(start, size, rows) {
  const next = rows.length > size ? String(Number(start) + size) : undefined;
  return { rows: rows.slice(0, size), next };
}

/** @param {string} command @param {(found: Bytes[]) => Row[]} toRows @returns {Collection["page"]} */
function scanning(command, toRows) {
  return async (server, key, size, cursor = "0") => {
    const [next, found] = await server.call(command, key, cursor, "COUNT", size);
    return { rows: toRows(found), next: next === "0" ? undefined : next };
  };
}

/**
 * The changes of a collection whose rows are named by their first column.
 * @param {string} remove @param {Collection["add"]} add
 * @returns {Pick<Collection, "add" | "change" | "inputsOf">}
 */
function byName(remove, add) {
  return {
    add,
    inputsOf: (row) => row,
    async change(server, key, [name], inputs) {
      // Adding comes first: it may be refused, and the key must not be empty even for a moment.
      if (inputs) await server.call(...add(key, inputs));
      if (inputs?.[0] !== name) await server.call(remove, key, name);
    },
  };
}

/** @type {Record<string, Collection>} */
export const COLLECTIONS = {
  hash: {
    length: "HLEN",
    timesLeft: (key, names) => ["HPTTL", key, "FIELDS", names.length, ...names],
    columns: ["Field", "Value"],
    inputs: ["Field", "Value"],
    page: scanning("HSCAN", pairs),
    ...byName("HDEL", (key, inputs) => ["HSETEX", key, "KEEPTTL", "FIELDS", 1, ...inputs]),
  },
  list: {
    length: "LLEN",
    columns: ["Index", "Element"],
    inputs: ["Element"],
    inputsOf: ([, element]) => [element],
    async page(server, key, size, start = "0") {
      /** @type {Bytes[]} */
      const found = await server.call("LRANGE", key, start, Number(start) + size);
      return indexedPage(
        start,
        size,
        found.map((element, at) => [String(Number(start) + at), element]),
      );
    },
    add: (key, inputs) => ["RPUSH", key, ...inputs],
    async change(server, key, [index, element], inputs) {
      // Indexes shift under a busy queue, and the wrong element must not be hit.
      const [, , current] = await server.batch([
        ["UNWATCH"],
        ["WATCH", key],
        ["LINDEX", key, index],
      ]);
      const marker = `deleted ${crypto.getRandomValues(new Uint32Array(4))}`;
      const commands = inputs
        ? [["LSET", key, index, ...inputs]]
        : [
            ["LSET", key, index, marker],
            ["LREM", key, 1, marker],
          ];
      if (current === element && (await server.atomically(commands))) return;
      await server.call("UNWATCH");
      throw new Error("The list has changed. Refresh it and try again.");
    },
  },
  set: {
    length: "SCARD",
    timesLeft: (key, names) => ["SPTTL", key, "MEMBERS", names.length, ...names],
    columns: ["Member"],
    inputs: ["Member"],
    page: scanning("SSCAN", (members) => members.map((member) => [member])),
    ...byName("SREM", (key, inputs) => ["SADD", key, ...inputs]),
  },
  zset: {
    length: "ZCARD",
    timesLeft: (key, names) => ["ZPTTL", key, "MEMBERS", names.length, ...names],
    columns: ["Member", "Score"],
    inputs: ["Member", "Score"],
    async page(server, key, size, start = "0") {
      const end = Number(start) + size;
      return indexedPage(start, size, await server.call("ZRANGE", key, start, end, "WITHSCORES"));
    },
    ...byName("ZREM", (key, [member, score]) => ["ZADD", key, score, member]),
  },
  stream: {
    length: "XLEN",
    columns: ["ID, newest first", "Fields"],
    inputs: ["Field", "Value"],
    async page(server, key, size, newest = "+") {
      /** @type {[string, Bytes[]][]} */
      const entries = await server.call("XREVRANGE", key, newest, "-", "COUNT", size + 1);
      const rows = entries.map(([id, fields]) => [
        id,
        pairs(fields)
          .map((pair) => pair.join(": "))
          .join("\n"),
      ]);
      return { rows: rows.slice(0, size), next: rows[size]?.[0] };
    },
    add: (key, inputs) => ["XADD", key, "*", ...inputs],
    change: (server, key, [id]) => server.call("XDEL", key, id),
  },
};
