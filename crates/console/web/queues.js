// The Queues page: finds lists, streams and job queues, and follows their depth.

import { fromText, preview } from "./bytes.js";
import { Chart, History } from "./chart.js";
import { badge, button, empty, facts, failure, fill, h, input } from "./dom.js";
import { keyed, navigable, perform, poll, refill } from "./dom.js";
import { COUNT, count } from "./format.js";
import { jobQueue, recognise } from "./jobs.js";
import { listQueue } from "./lists.js";
import { Scan } from "./scan.js";
import { streamQueue } from "./streams.js";

/** @import { Context } from "./app.js" */
/** @import { Bytes } from "./bytes.js" */
/** @import { Child } from "./dom.js" */
/** @import { Found } from "./scan.js" */
/**
 * @typedef {object} Queue
 * @property {Bytes} name
 * @property {string} kind
 * @property {string[]} charted the figures to follow over time; the first is the depth
 * @property {Bytes[]} awaited the keys that its consumers block on
 * @property {() => Promise<Record<string, number>>} measure
 * @property {() => Promise<Child[]>} describe gives the cards below the chart
 */

const REFRESH_MILLIS = 1000;
/** The scan rests after this many finds. */
const SAMPLE_KEYS = 2000;
/** Only this many queues are listed and measured. The filter reaches the others. */
const LISTED_QUEUES = 50;
const COUNTER = "id";

/** @param {Context} context */
export function queuesPage(context) {
  return new QueuesPage(context).element;
}

class QueuesPage {
  #filter = input("Filter queues", "Filter, or a queue's exact name");
  #rows = navigable(h("div", "rows"));
  #detail = h("div", "detail stack");
  /** By the prefix of their keys. @type {Map<Bytes, Queue>} */
  #jobQueues = new Map();
  /** @type {Map<Bytes, Queue>} */
  #lists = new Map();
  /** @type {Map<Bytes, Queue>} */
  #streams = new Map();
  /** @type {WeakMap<Queue, History>} */
  #histories = new WeakMap();
  /** Blocked clients by key, unless the user may not ask. @type {Map<Bytes, number> | undefined} */
  #waiters;
  /** @type {{ queue: Queue, chart: Chart, figures: HTMLElement, cards: HTMLElement } | undefined} */
  #chosen;
  #isChosenByUser = false;
  #server;
  #scan;

  /** @param {Context} context */
  constructor({ server, signal }) {
    this.#server = server;
    this.#scan = new Scan({
      server,
      signal,
      filters: [
        ["TYPE", "list"],
        ["TYPE", "stream"],
        ["TYPE", "string", "MATCH", `*:${COUNTER}`],
      ],
      take: (found) => Promise.all(found.map((key) => this.#take(key))),
      draw: () => this.#drawRows(),
    });
    this.#filter.addEventListener("input", () => perform(() => this.#applyFilter()));
    const rescan = button("Rescan", () => this.#scan.restart(SAMPLE_KEYS));
    const controls = h("div", "toolbar", this.#filter, rescan);
    const side = h("div", "side", controls, this.#scan.status, this.#rows);
    this.element = h("div", "split", side, this.#detail);

    const showFailure = (/** @type {unknown} */ error) => {
      this.#chosen = undefined;
      this.#isChosenByUser = false;
      fill(this.#detail, failure(error));
    };
    this.#scan.run(SAMPLE_KEYS);
    poll(REFRESH_MILLIS, signal, () => this.#refresh(), showFailure);
  }

  /** @param {Found} found */
  async #take([key, type]) {
    if (type === "list" && !this.#lists.has(key)) {
      this.#lists.set(
        key,
        listQueue(this.#server, key, () => [...this.#lists.keys()]),
      );
    } else if (type === "stream" && !this.#streams.has(key)) {
      this.#streams.set(key, streamQueue(this.#server, key));
    } else if (type === "string") {
      const prefix = key.slice(0, -COUNTER.length);
      const library = await recognise(this.#server, prefix);
      if (library) this.#jobQueues.set(prefix, jobQueue(this.#server, prefix, library));
    }
  }

  /** A queue's exact name finds it at once, however long the scan takes to reach it. */
  async #applyFilter() {
    this.#drawRows();
    const name = fromText(this.#filter.value);
    const counter = `${name}:${COUNTER}`;
    const [type, counterType] = await Promise.all(
      [name, counter].map((key) => this.#server.attempt("TYPE", key)),
    );
    if (type !== "string") await this.#take([name, type, 0]);
    if (counterType === "string") await this.#take([counter, counterType, 0]);
    this.#drawRows();
  }

  /** The queues that pass the filter, without the lists and streams inside job queues. */
  #matching() {
    const text = fromText(this.#filter.value);
    const isOwned = (/** @type {Bytes} */ key) =>
      this.#jobQueues.has(key.slice(0, key.lastIndexOf(":") + 1));
    return [this.#jobQueues, this.#lists, this.#streams].flatMap((group) =>
      [...group.values()]
        .filter(({ name }) => name.includes(text) && !isOwned(name))
        .toSorted((a, b) => (a.name < b.name ? -1 : 1)),
    );
  }

  async #refresh() {
    // An empty list is no key, so its consumers are all that shows it.
    /** @type {Found[] | undefined} */
    const waiters = await this.#server.attempt("WAITERS");
    this.#waiters = waiters && new Map(waiters.map(([key, , clients]) => [key, clients]));
    await Promise.all(waiters?.slice(0, SAMPLE_KEYS).map((line) => this.#take(line)) ?? []);

    const others = this.#matching()
      .slice(0, LISTED_QUEUES)
      .filter((queue) => queue !== this.#chosen?.queue);
    // A queue that cannot be measured says why when it is chosen.
    await Promise.allSettled([
      ...others.map((queue) => this.#measure(queue)),
      this.#refreshDetail(),
    ]);
    this.#drawRows();
  }

  /** @param {Queue} queue */
  #historyOf(queue) {
    const history = this.#histories.get(queue) ?? new History();
    this.#histories.set(queue, history);
    return history;
  }

  /** @param {Queue} queue */
  async #measure(queue) {
    const figures = await queue.measure();
    this.#historyOf(queue).add(queue.charted.map((name) => figures[name]));
    return figures;
  }

  /** @param {Queue} queue */
  #consumersOf(queue) {
    return queue.awaited.reduce((sum, key) => sum + (this.#waiters?.get(key) ?? 0), 0);
  }

  #drawRows() {
    const queues = this.#matching();
    if (!this.#isChosenByUser && queues.length && queues[0] !== this.#chosen?.queue)
      this.#choose(queues[0]);
    if (!this.#chosen) {
      const title = this.#scan.isComplete ? "No queues in this database" : "No queues found so far";
      const hint = "Lists, streams and the queues of Bull, BullMQ and bee-queue appear here.";
      fill(this.#detail, empty(title, hint));
    }

    const rows = queues.slice(0, LISTED_QUEUES).map((queue) => {
      const choose = () => {
        this.#isChosenByUser = true;
        this.#choose(queue);
        this.#drawRows();
        this.#detail.scrollIntoView({ block: "nearest" });
      };
      const row = keyed(`${queue.kind} ${queue.name}`, button("", choose, "row"));
      const depth = this.#historyOf(queue).samples.at(-1)?.values[0];
      const consumers = this.#consumersOf(queue);
      row.ariaCurrent = String(queue === this.#chosen?.queue);
      fill(
        row,
        h("span", "name", preview(queue.name)),
        consumers > 0 && badge(`${count(consumers)} waiting`, "good"),
        badge(queue.kind),
        h("span", "figure", depth === undefined ? "…" : count(depth)),
      );
      return row;
    });
    const unlisted = queues.length - rows.length;
    refill(this.#rows, [
      ...rows,
      unlisted > 0 && h("p", "note", `And ${count(unlisted)} more: filter to reach them.`),
      !rows.length && !!this.#filter.value && empty("No queues match"),
    ]);
  }

  /** @param {Queue} queue */
  #choose(queue) {
    const lines = queue.charted.map((name) => name.toLowerCase());
    const chart = new Chart("Depth", lines, COUNT, this.#historyOf(queue));
    const [figures, cards] = [h("div"), h("div", "stack")];
    this.#chosen = { queue, chart, figures, cards };
    fill(
      this.#detail,
      h("h1", {}, preview(queue.name), " ", badge(queue.kind)),
      figures,
      chart.element,
      cards,
    );
    this.#refreshDetail();
  }

  async #refreshDetail() {
    if (!this.#chosen) return;
    const { queue, chart, figures, cards } = this.#chosen;
    try {
      const counts = Object.entries(await this.#measure(queue));
      if (this.#waiters) counts.push(["Waiting consumers", this.#consumersOf(queue)]);
      fill(
        figures,
        facts(Object.fromEntries(counts.map(([name, value]) => [name, count(value)])), "figures"),
      );
      chart.draw();
      refill(cards, await queue.describe());
    } catch (error) {
      fill(cards, failure(error));
    }
  }
}
