// The Overview page: the load, the state of the data on disk, the slow log and the clients.

import { preview, toText } from "./bytes.js";
import { Chart } from "./chart.js";
import { badge, card, explain, facts, failure, fill, h, poll, refill, table } from "./dom.js";
import { BYTES, COUNT, MICROSECONDS, PERCENT } from "./format.js";
import { count, duration, moment, scaled, size } from "./format.js";

/** @import { Context } from "./app.js" */
/** @import { Bytes } from "./bytes.js" */
/** @typedef {Record<string, string>} Fields */

const CHART_MILLIS = 1000;
const TABLE_MILLIS = 3000;
const SLOW_COMMANDS = 15;
const LISTED_CLIENTS = 100;
const SECTIONS = ["server", "clients", "memory", "persistence", "stats", "replication"];
const PERCENTILES = [0.5, 0.99, 0.999];

/** @param {Context} context */
export function overviewPage({ server, signal }) {
  const charts = {
    commands: new Chart("Commands", ["a second"], COUNT),
    latency: new Chart("Latency", ["p50", "p99", "p99.9"], MICROSECONDS),
    memory: new Chart("Memory", ["used", "resident"], BYTES),
    clients: new Chart("Clients", ["connected", "blocked"], COUNT),
    hits: new Chart("Hit rate", ["of reads"], PERCENT),
    removals: new Chart("Keys removed", ["expired/s", "evicted/s"], COUNT),
  };
  const problem = h("p", { className: "error", role: "alert" });
  const [state, slowLog, clients] = [h("div", "grid"), h("div"), h("div")];
  const showProblem = (/** @type {unknown} */ error) => {
    fill(problem, explain(error));
    for (const chart of Object.values(charts)) chart.excuse("No figures.");
  };

  /** @type {Fields | undefined} */
  let before;
  const refreshInfo = async () => {
    const info = fieldsOf(await server.call("INFO", ...SECTIONS), "\r\n", ":");
    fill(problem);
    fill(state, ...stateCards(info));
    charts.memory.add(Number(info.used_memory), Number(info.used_memory_rss));
    charts.clients.add(Number(info.connected_clients), Number(info.blocked_clients));
    const earlier = before;
    before = info;
    if (earlier?.run_id !== info.run_id) return;
    const growth = (/** @type {string} */ name) =>
      Number(info[name] ?? 0) - Number(earlier[name] ?? 0);
    const rate = (/** @type {string} */ name) =>
      (growth(name) * 1e6) / (growth("server_time_usec") || 1);
    charts.commands.add(rate("total_commands_processed"));
    charts.removals.add(rate("expired_keys"), rate("evicted_keys"));
    const reads = growth("keyspace_hits") + growth("keyspace_misses");
    if (reads > 0) charts.hits.add((100 * growth("keyspace_hits")) / reads);
    else charts.hits.excuse("No reads yet.");
  };

  /** @type {Map<number, number> | undefined} */
  let callsBefore;
  const refreshLatency = async () => {
    const calls = callsByDuration(await server.call("LATENCY", "HISTOGRAM"));
    const figures = callsBefore && percentiles(calls, callsBefore);
    callsBefore = calls;
    if (figures) charts.latency.add(...figures);
    else charts.latency.excuse("No commands timed yet.");
  };

  const refreshSlowLog = async () =>
    refill(slowLog, [slowLogTable(await server.call("SLOWLOG", "GET", SLOW_COMMANDS))]);
  const refreshClients = async () =>
    refill(clients, clientTable(await server.call("CLIENT", "LIST")));

  poll(CHART_MILLIS, signal, refreshInfo, showProblem);
  poll(CHART_MILLIS, signal, refreshLatency, (error) => charts.latency.excuse(explain(error)));
  poll(TABLE_MILLIS, signal, refreshSlowLog, (error) => fill(slowLog, failure(error)));
  poll(TABLE_MILLIS, signal, refreshClients, (error) => fill(clients, failure(error)));

  const grid = h("div", "grid", ...Object.values(charts).map((chart) => chart.element));
  return h(
    "div",
    "page stack",
    problem,
    grid,
    state,
    card("Slow log", slowLog),
    card("Client list", clients),
  );
}

/** @param {Bytes} text @param {string} between fields @param {string} within a field @returns {Fields} */
function fieldsOf(text, between, within) {
  const fields = text.split(between).map((field) => field.split(within));
  return Object.fromEntries(fields.map(([name, ...value]) => [name, toText(value.join(within))]));
}

/**
 * How many calls of all commands fell in each bucket. The console's own polling is left out.
 * @param {Map<string, Map<string, any>>} histograms
 */
function callsByDuration(histograms) {
  /** @type {Map<number, number>} */
  const calls = new Map();
  for (const [command, histogram] of histograms) {
    if (/^(info|latency|slowlog|client\|list)/.test(command)) continue;
    let faster = 0;
    for (const [micros, total] of histogram.get("histogram_usec")) {
      calls.set(micros, (calls.get(micros) ?? 0) + total - faster);
      faster = total;
    }
  }
  return calls;
}

/** Of the calls between two readings. @param {Map<number, number>} now @param {Map<number, number>} before */
function percentiles(now, before) {
  let total = 0;
  const buckets = [...now]
    .toSorted(([a], [b]) => a - b)
    .map(([micros, calls]) => [micros, (total += calls - (before.get(micros) ?? 0))]);
  if (total <= 0) return undefined;
  return PERCENTILES.map((share) => buckets.find(([, upTo]) => upTo >= share * total)?.[0] ?? 0);
}

/** @param {Fields} info */
function stateCards(info) {
  /** @param {string} status @param {string} running */
  const health = (status, running) => {
    if (running === "1") return badge("running", "good");
    return status === "ok" || status === "up" ? badge(status, "good") : badge("failing", "bad");
  };
  const isLogging = info.aof_enabled === "1";
  const log = facts({
    State: isLogging ? health(info.aof_last_write_status, "0") : badge("off"),
    Size: isLogging ? size(Number(info.aof_current_size)) : undefined,
    Compaction: isLogging
      ? health(info.aof_last_bgrewrite_status, info.aof_rewrite_in_progress)
      : undefined,
    "A crash would lose": info.crash_would_lose,
    "A power cut would lose": info.power_cut_would_lose,
  });
  const snapshots = facts({
    State: health(info.rdb_last_bgsave_status, info.rdb_bgsave_in_progress),
    Saved: count(Number(info.rdb_saves)),
    Last: Number(info.rdb_saves) ? moment(Number(info.rdb_last_save_time) * 1000) : undefined,
    "Changes since": count(Number(info.rdb_changes_since_last_save)),
    Loading: info.loading === "1" ? `${info.loading_loaded_perc}%` : undefined,
  });
  const replicas = Object.keys(info).filter((name) => /^slave\d+$/.test(name));
  const replicaStates = replicas.map((name) => {
    const { ip, port, state, offset } = fieldsOf(info[name], ",", "=");
    return [
      `${ip}:${port}`,
      `${state}, ${size(Number(info.master_repl_offset) - Number(offset))} behind`,
    ];
  });
  const replication = facts({
    Version: info.minium_version,
    "Up for": duration(Number(info.uptime_in_seconds) * 1000),
    "Memory limit": Number(info.maxmemory)
      ? `${size(Number(info.maxmemory))}, ${info.maxmemory_policy}`
      : "none",
    Role: info.role === "master" ? "primary" : `replica of ${info.master_host}:${info.master_port}`,
    "Link to the primary": info.master_link_status && health(info.master_link_status, "0"),
    Replicas: info.connected_slaves,
    ...Object.fromEntries(replicaStates),
  });
  return [card("Log", log), card("Snapshots", snapshots), card("Server and replicas", replication)];
}

/** @param {[id: number, seconds: number, micros: number, words: Bytes[], address: Bytes][]} entries */
function slowLogTable(entries) {
  const rows = entries.map(([, seconds, micros, words, address]) => [
    moment(seconds * 1000),
    scaled(micros, MICROSECONDS),
    h("code", {}, preview(words.join(" ").replace(/[ \t\r\n]+/g, " "))),
    address,
  ]);
  return table(["When", "Took", "Command", "Client"], rows, "No command has been slow.");
}

/** @param {Bytes} list */
function clientTable(list) {
  const lines = list.trimEnd().split("\n");
  const rows = lines.slice(0, LISTED_CLIENTS).map((line) => {
    const client = fieldsOf(line, " ", "=");
    const times = [client.age, client.idle].map((seconds) => duration(Number(seconds) * 1000));
    const command = h("code", {}, client.cmd, client.flags.includes("b") && " (blocked)");
    return [client.addr, client.name, client.user, client.db, command, ...times];
  });
  return [
    table(["Address", "Name", "User", "DB", "Last command", "Age", "Idle"], rows),
    lines.length > rows.length && h("p", "muted", `And ${count(lines.length - rows.length)} more.`),
  ];
}
