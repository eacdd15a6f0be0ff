// How each type of collection is read a page at a time, and changed.

import { pairs } from "./resp.js";

/** @import { Bytes } from "./bytes.js" */
/** @import { Connection } from "./connection.js" */
/** @import { Command } from "./resp.js" */

/**
 * @typedef {Bytes[]} Row
 * @typedef {{ rows: Row[], next?: string }} Page
 * @typedef {(verb: string, key: Bytes, names: Bytes[], ...time: Command) => Command} Deadlines
 *   builds a command such as `HPTTL` from `PTTL`
 * @typedef {object} Collection
 * @property {string} length the command that counts the rows
 * @property {Deadlines} [deadlines] if rows have names, and can expire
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

/** What `HPTTL` and its kin give for a row that does not exist. */
const MISSING = -2;

/** Throws if a new row would overwrite one. @param {Connection} server @param {Bytes} key @param {Deadlines | undefined} deadlines @param {Bytes} name */
export async function checkUnused(server, key, deadlines, name) {
  const times = deadlines && (await server.attempt(...deadlines("PTTL", key, [name])));
  if (times && times[0] !== MISSING) throw new Error("A row has that name already.");
}

/**
 * The changes of a collection whose rows are named by their first column.
 * @param {string} letter that its commands start with @param {string} keyword before a list of names
 * @param {string} remove @param {Collection["add"]} add
 * @returns {Pick<Collection, "add" | "change" | "deadlines" | "inputsOf">}
 */
function byName(letter, keyword, remove, add) {
  /** @type {Deadlines} */
  const deadlines = (verb, key, names, ...time) =>
    [letter + verb, key, time, keyword, names.length, names].flat();
  return {
    add,
    deadlines,
    inputsOf: (row) => row,
    async change(server, key, [name], inputs) {
      if (!inputs) return server.call(remove, key, name);
      const [newName] = inputs;
      const [deadline] = (await server.attempt(...deadlines("PEXPIRETIME", key, [name]))) ?? [];
      if (deadline === MISSING) throw new Error("That row has expired or been deleted.");
      if (newName === name) return server.call(...add(key, inputs));

      await checkUnused(server, key, deadlines, newName);
      // Adding comes first: it may be refused, and the key must not be empty even for a moment.
      await server.call(...add(key, inputs));
      if (deadline > 0) await server.call(...deadlines("PEXPIREAT", key, [newName], deadline));
      return server.call(remove, key, name);
    },
  };
}

/** @type {Record<string, Collection>} */
export const COLLECTIONS = {
  hash: {
    length: "HLEN",
    columns: ["Field", "Value"],
    inputs: ["Field", "Value"],
    page: scanning("HSCAN", pairs),
    ...byName("H", "FIELDS", "HDEL", (key, row) => ["HSETEX", key, "KEEPTTL", "FIELDS", 1, ...row]),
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
    columns: ["Member"],
    inputs: ["Member"],
    page: scanning("SSCAN", (members) => members.map((member) => [member])),
    ...byName("S", "MEMBERS", "SREM", (key, inputs) => ["SADD", key, ...inputs]),
  },
  zset: {
    length: "ZCARD",
    columns: ["Member", "Score"],
    inputs: ["Member", "Score"],
    async page(server, key, size, start = "0") {
      const end = Number(start) + size;
      return indexedPage(start, size, await server.call("ZRANGE", key, start, end, "WITHSCORES"));
    },
    ...byName("Z", "MEMBERS", "ZREM", (key, [member, score]) => ["ZADD", key, score, member]),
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
