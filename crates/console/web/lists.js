// A list as a queue: its leases, its dead letters, and putting them back.

import { preview } from "./bytes.js";
import { ask, bytesField, choiceField, inspect } from "./dialog.js";
import { button, card, h, keyed, table, toast } from "./dom.js";
import { count, counted, duration } from "./format.js";

/** @import { Bytes } from "./bytes.js" */
/** @import { Connection } from "./connection.js" */
/** @import { Queue } from "./queues.js" */
/** @typedef {[receipt: Bytes, element: Bytes, deliveries: number, age: number, left: number]} Lease */

const LISTED_ELEMENTS = 10;
/** Elements are not fetched every second from a list whose average one is larger than this. */
const MAX_LIVE_ELEMENT_BYTES = 64 * 1024;
const MOVES_PER_STEP = 1000;
const DEAD_MARK = /[:._-](dead([:._-]?letters?)?|dlq)$|^(dead([:._-]?letters?)?|dlq)[:._-]/i;

/** Each consumer names its own dead list, so only a list's name tells whose it is. @param {Bytes} key */
const sourceOf = (key) => (DEAD_MARK.test(key) ? key.replace(DEAD_MARK, "") : undefined);

/**
 * @param {Connection} server @param {Bytes} key
 * @param {() => Bytes[]} knownLists
 * @returns {Queue}
 */
export function listQueue(server, key, knownLists) {
  return {
    name: key,
    kind: "list",
    charted: ["Ready", "Leased", "Delayed"],
    awaited: [key],
    async measure() {
      const info = await server.call("QUEUE.INFO", key);
      const [Ready, Leased, Delayed] = ["ready", "leased", "delayed"].map((name) => info.get(name));
      return { Ready, Leased, Delayed, Redeliveries: info.get("redeliveries") };
    },
    async describe() {
      const deadLists = new Set(knownLists().filter((other) => sourceOf(other) === key));
      // The first dead letter may come after the scan, so the usual name is tried directly.
      if ((await server.attempt("TYPE", `${key}:dead`)) === "list") deadLists.add(`${key}:dead`);
      return Promise.all([
        leasesCard(server, key),
        delayedCard(server, key),
        ...Array.from(deadLists, (dead) =>
          elementsCard(server, dead, `Dead letters in ${preview(dead)}`),
        ),
        elementsCard(server, key, sourceOf(key) ? "Dead letters" : "Ready"),
      ]);
    },
  };
}

/** Counts a list's elements, and tells whether they are too large to follow. @param {Connection} server @param {Bytes} key */
async function survey(server, key) {
  const [info, bytes] = await Promise.all([
    server.call("QUEUE.INFO", key),
    server.attempt("MEMORY", "USAGE", key),
  ]);
  const [ready, leased, delayed] = ["ready", "leased", "delayed"].map((name) => info.get(name));
  const isBulky = bytes > MAX_LIVE_ELEMENT_BYTES * (ready + leased + delayed);
  return { ready, leased, delayed, isBulky };
}

const bulkyNote = () =>
  h("p", "muted", "These elements are too large to follow. The Keys page shows the list.");

/** @param {Bytes} key @param {string} id @param {Bytes} element */
const viewButton = (key, id, element) =>
  keyed(
    `view ${key} ${id}`,
    button("View", () => inspect(preview(key), [["Element", element]])),
  );

/** @param {Connection} server @param {Bytes} key */
async function leasesCard(server, key) {
  const { leased, isBulky } = await survey(server, key);
  if (!leased) return undefined;
  if (isBulky) return card("Leases", bulkyNote());
  /** @type {[string, Lease[]]} */
  const [, leases] = await server.call("QUEUE.LEASES", key, 0, "COUNT", LISTED_ELEMENTS);
  const rows = leases.map(([receipt, element, deliveries, age, left]) => {
    const text =
      "Its consumer may still be at work on it, and then it is done twice. It counts as a failed delivery.";
    const requeue = () =>
      ask({ title: "End this lease?", text, verb: "Requeue" }, async () => {
        toast(
          (await server.call("QUEUE.NACK", key, receipt))
            ? "The lease has ended."
            : "The lease had ended already.",
        );
      });
    const actions = [
      viewButton(key, receipt, element),
      keyed(`requeue ${receipt}`, button("Requeue", requeue)),
    ];
    return [
      h("code", {}, preview(element)),
      count(deliveries),
      duration(age),
      duration(left),
      h("div", "actions", ...actions),
    ];
  });
  const title = leased > rows.length ? `The oldest of ${count(leased)} leases` : "Leases";
  return card(title, table(["Element", "Deliveries", "Held for", "Runs out in", ""], rows));
}

/** The elements that were given back with a delay. @param {Connection} server @param {Bytes} key */
async function delayedCard(server, key) {
  const { delayed, isBulky } = await survey(server, key);
  if (!delayed) return undefined;
  if (isBulky) return card("Delayed", bulkyNote());
  /** @type {[string, Lease[]]} */
  const [, held] = await server.call("QUEUE.LEASES", key, 0, "COUNT", LISTED_ELEMENTS, "DELAYED");
  const rows = held.map(([receipt, element, deliveries, , left]) => [
    h("code", {}, preview(element)),
    count(deliveries),
    duration(left),
    h("div", "actions", viewButton(key, receipt, element)),
  ]);
  const title = delayed > rows.length ? `The oldest of ${count(delayed)} delayed` : "Delayed";
  return card(title, table(["Element", "Deliveries", "Returns in", ""], rows));
}

/** The first elements of a list. @param {Connection} server @param {Bytes} key @param {string} title */
async function elementsCard(server, key, title) {
  const { ready, isBulky } = await survey(server, key);
  /** @type {Bytes[]} */
  const elements = isBulky ? [] : await server.call("LRANGE", key, 0, LISTED_ELEMENTS - 1);
  const rows = elements.map((element, at) => [
    h("code", {}, preview(element)),
    h("div", "actions", viewButton(key, String(at), element)),
  ]);
  const requeue = button(sourceOf(key) ? "Requeue all" : "Move all", () =>
    askToMove(server, key, ready),
  );
  const heading = h("h2", "grow", title, " ", h("span", "muted", count(ready)));
  return h(
    "section",
    "card",
    h("div", "toolbar", heading, ready > 0 && keyed(`move ${key}`, requeue)),
    isBulky ? bulkyNote() : table(["Element, from the left", ""], rows, "The list is empty."),
  );
}

/** @param {Connection} server @param {Bytes} key @param {number} length */
function askToMove(server, key, length) {
  const source = sourceOf(key);
  const fields = [
    bytesField("To the list", source),
    choiceField("Push as", { LEFT: "LPUSH, on the left", RIGHT: "RPUSH, on the right" }),
  ];
  const verb = source ? "Requeue" : "Move";
  const title = `${verb} ${counted(length, "element")} of ${preview(key)}?`;
  ask(
    { title, text: "They keep their order, and their deliveries count from zero.", verb, fields },
    async ([target, end]) => {
      if (!target || target === key) throw new Error("Name another list.");
      // Each move is atomic, so an interruption loses nothing. The count bounds a list that refills.
      const move = ["LMOVE", key, target, end === "LEFT" ? "RIGHT" : "LEFT", end];
      let moved = 0;
      for (let left = length; left > 0; left -= MOVES_PER_STEP) {
        const elements = await server.batch(Array(Math.min(left, MOVES_PER_STEP)).fill(move));
        moved += elements.filter((element) => element !== null).length;
      }
      toast(`Moved ${counted(moved, "element")} to ${preview(target)}.`);
    },
  );
}
