// A stream as a queue: how far each group is behind, and what it has not acknowledged.

import { preview } from "./bytes.js";
import { inspect } from "./dialog.js";
import { button, card, h, keyed, table } from "./dom.js";
import { count, duration } from "./format.js";
import { pairs } from "./resp.js";

/** @import { Bytes } from "./bytes.js" */
/** @import { Connection } from "./connection.js" */
/** @import { Queue } from "./queues.js" */
/** @typedef {Map<string, any>} Group */

const DETAILED_GROUPS = 10;
const LISTED_ENTRIES = 10;

/** @param {Connection} server @param {Bytes} key @returns {Queue} */
export function streamQueue(server, key) {
  /** A stream that is only awaited does not exist yet. @returns {Promise<Group[]>} */
  const readGroups = async () =>
    (await server.call("EXISTS", key)) ? server.call("XINFO", "GROUPS", key) : [];
  return {
    name: key,
    kind: "stream",
    charted: ["Entries", "Largest lag", "Pending"],
    awaited: [key],
    async measure() {
      const [Entries, groups] = await Promise.all([server.call("XLEN", key), readGroups()]);
      return {
        Entries,
        "Largest lag": groups.reduce(
          (largest, group) => Math.max(largest, group.get("lag") ?? 0),
          0,
        ),
        Pending: groups.reduce((sum, group) => sum + group.get("pending"), 0),
      };
    },
    async describe() {
      const groups = await readGroups();
      const rows = groups.map((group) => [
        h("code", {}, preview(group.get("name"))),
        group.get("lag") === null ? "unknown" : count(group.get("lag")),
        count(group.get("pending")),
        count(group.get("consumers")),
        group.get("last-delivered-id"),
      ]);
      const headings = ["Group", "Lag", "Pending", "Consumers", "Last delivered"];
      const busy = groups.filter((group) => group.get("pending")).slice(0, DETAILED_GROUPS);
      return [
        card("Groups", table(headings, rows, "No group reads this stream.")),
        ...(await Promise.all(busy.map((group) => pendingCard(server, key, group.get("name"))))),
      ];
    },
  };
}

/** @param {Connection} server @param {Bytes} key @param {Bytes} group */
async function pendingCard(server, key, group) {
  /** @type {[id: string, consumer: Bytes, idle: number, deliveries: number][]} */
  const pending = await server.call("XPENDING", key, group, "-", "+", LISTED_ENTRIES);
  const rows = pending.map(([id, consumer, idle, deliveries]) => {
    const view = async () => {
      /** @type {[string, Bytes[]][]} */
      const [entry] = await server.call("XRANGE", key, id, id);
      if (!entry) throw new Error("That entry has been deleted.");
      await inspect(
        `Entry ${id}`,
        pairs(entry[1]).map(([field, value]) => [preview(field), value]),
      );
    };
    const actions = h("div", "actions", keyed(`${group} ${id}`, button("View", view)));
    return [id, h("code", {}, preview(consumer)), duration(idle), count(deliveries), actions];
  });
  return card(
    `Oldest pending in ${preview(group)}`,
    table(["Entry", "Consumer", "Idle", "Deliveries", ""], rows),
  );
}
