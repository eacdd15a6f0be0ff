// The queues of Bull, BullMQ and bee-queue, recognised by the keys that they keep.

import { preview } from "./bytes.js";
import { inspect } from "./dialog.js";
import { button, card, h, keyed, table } from "./dom.js";

/** @import { Bytes } from "./bytes.js" */
/** @import { Connection } from "./connection.js" */
/** @import { Queue } from "./queues.js" */
/** @typedef {{ id: Bytes, data: Bytes, reason: Bytes, trace: Bytes }} FailedJob */
/**
 * @typedef {object} Library
 * @property {string} name
 * @property {string[]} signs keys beside a queue's `id` counter, any of which gives the library away
 * @property {[state: string, command: string, key: string][]} states
 * @property {(server: Connection, prefix: Bytes) => Promise<FailedJob[]>} failedJobs
 */

const LISTED_JOBS = 10;
/** The keys that the libraries' workers block on. */
const AWAITED = ["marker", "wait", "waiting"];

/** @type {Library["states"]} */
const BULL_STATES = [
  ["Waiting", "LLEN", "wait"],
  ["Active", "LLEN", "active"],
  ["Delayed", "ZCARD", "delayed"],
  ["Paused", "LLEN", "paused"],
  ["Completed", "ZCARD", "completed"],
  ["Failed", "ZCARD", "failed"],
];

/** In the order in which they are tried. @type {Library[]} */
const LIBRARIES = [
  {
    name: "BullMQ",
    signs: ["events"],
    states: [
      ...BULL_STATES,
      ["Prioritized", "ZCARD", "prioritized"],
      ["Awaiting children", "ZCARD", "waiting-children"],
    ],
    failedJobs: failedBullJobs,
  },
  {
    name: "bee-queue",
    signs: ["jobs", "stallBlock"],
    states: [
      ["Waiting", "LLEN", "waiting"],
      ["Active", "LLEN", "active"],
      ["Delayed", "ZCARD", "delayed"],
      ["Succeeded", "SCARD", "succeeded"],
      ["Failed", "SCARD", "failed"],
    ],
    failedJobs: failedBeeJobs,
  },
  {
    name: "Bull",
    signs: ["wait", "delayed", "paused", "completed", "failed", "stalled-check"],
    states: BULL_STATES,
    failedJobs: failedBullJobs,
  },
];

/** The library whose queue has the counter `${prefix}id`, if any. @param {Connection} server @param {Bytes} prefix */
export async function recognise(server, prefix) {
  const isSigned = (/** @type {Library} */ { signs }) =>
    server.attempt("EXISTS", ...signs.map((sign) => prefix + sign));
  const [counter, ...found] = await Promise.all([
    server.attempt("GETRANGE", `${prefix}id`, 0, 20),
    ...LIBRARIES.map(isSigned),
  ]);
  return /^\d+$/.test(counter) ? LIBRARIES.find((_, at) => found[at]) : undefined;
}

/** @param {Connection} server @param {Bytes} prefix @returns {Promise<FailedJob[]>} */
async function failedBullJobs(server, prefix) {
  /** @type {Bytes[]} */
  const ids = await server.call("ZREVRANGE", `${prefix}failed`, 0, LISTED_JOBS - 1);
  const jobs = await server.batch(
    ids.map((id) => ["HMGET", prefix + id, "data", "failedReason", "stacktrace"]),
  );
  return jobs.map(([data, reason, trace], at) => ({
    id: ids[at],
    data: data ?? "",
    reason: reason ?? "",
    trace: String(parsed(trace)?.at?.(-1) ?? ""),
  }));
}

/** @param {Connection} server @param {Bytes} prefix @returns {Promise<FailedJob[]>} */
async function failedBeeJobs(server, prefix) {
  /** @type {[string, Bytes[]]} */
  const [, found] = await server.call("SSCAN", `${prefix}failed`, 0, "COUNT", LISTED_JOBS);
  const ids = found.slice(0, LISTED_JOBS);
  const jobs = await server.batch(ids.map((id) => ["HGET", `${prefix}jobs`, id]));
  return jobs.map(parsed).map((job, at) => {
    const trace = String(job?.options?.stacktraces?.[0] ?? "");
    return {
      id: ids[at],
      data: JSON.stringify(job?.data) ?? "",
      reason: trace.split("\n")[0],
      trace,
    };
  });
}

/** @param {Bytes | null} json */
function parsed(json) {
  try {
    return JSON.parse(json ?? "null");
  } catch {
    return null;
  }
}

/** @param {Connection} server @param {Bytes} prefix @param {Library} library @returns {Queue} */
export function jobQueue(server, prefix, { name, states, failedJobs }) {
  return {
    name: prefix.slice(0, -1),
    kind: name,
    charted: ["Waiting", "Active", "Failed"],
    awaited: AWAITED.map((key) => prefix + key),
    async measure() {
      const counts = await server.batch(states.map(([, command, key]) => [command, prefix + key]));
      return Object.fromEntries(states.map(([state], at) => [state, counts[at]]));
    },
    async describe() {
      return [card("Failed jobs", failedJobTable(await failedJobs(server, prefix)))];
    },
  };
}

/** @param {FailedJob[]} jobs */
function failedJobTable(jobs) {
  const rows = jobs.map(({ id, data, reason, trace }) => {
    const view = () =>
      inspect(`Job ${preview(id)}`, [
        ["Data", data],
        ["Reason", trace || reason],
      ]);
    return [
      preview(id, 40),
      h("code", "error", preview(reason)),
      h("code", {}, preview(data)),
      h("div", "actions", keyed(id, button("View", view))),
    ];
  });
  return table(["Job", "Reason", "Data", ""], rows, "No job has failed.");
}
