// A walk over the keys that can be stopped and taken up again.

import { button, explain, fill, h } from "./dom.js";

/** @import { Bytes } from "./bytes.js" */
/** @import { Connection } from "./connection.js" */
/** @import { Command } from "./resp.js" */
/** @typedef {[key: Bytes, type: string, bytes: number]} Found */

/** The first step is small, so that something shows at once. */
const FIRST_STEP_KEYS = 2000;
const STEP_KEYS = 5000;
const REDRAW_MILLIS = 400;

export class Scan {
  /** The part of the database that has been seen, from 0 to 1. */
  share = 0;
  status = h("div", "toolbar scan");
  #cursor = "0";
  #found = 0;
  #limit = 0;
  #running = false;
  #bar = h("progress", { ariaLabel: "Scan progress" });
  #note = h("span", "muted grow");
  #job;

  /**
   * @param {object} job
   * @param {Connection} job.server
   * @param {AbortSignal} job.signal
   * @param {Command[]} job.filters options of `SCANSIZES`; a key has to pass one of them
   * @param {(found: Found[]) => unknown} job.take
   * @param {() => void} job.draw
   */
  constructor(job) {
    this.#job = job;
  }

  get isComplete() {
    return this.share === 1;
  }

  /** Goes on until `limit` keys have matched. */
  async run(limit = Infinity) {
    this.#limit = limit;
    if (this.#running) return;
    const { signal, draw } = this.#job;
    this.#running = true;
    const stop = button("Stop", () => (this.#limit = 0));
    const resume = button("Scan all", () => this.run());
    fill(this.status, this.#bar, this.#note, stop);
    try {
      for (let drawnAt = -Infinity; !this.isComplete && this.#found < this.#limit;) {
        await this.#step();
        if (signal.aborted) return;
        this.#bar.value = this.share;
        fill(this.#note, `Scanning: ${this.#percent()}`);
        if (performance.now() - drawnAt < REDRAW_MILLIS) continue;
        draw();
        drawnAt = performance.now();
      }
      fill(this.#note, `From ${this.#percent()} of the keys`);
    } catch (error) {
      fill(this.#note, h("span", "error", explain(error)));
      fill(resume, "Try again");
    }
    this.#running = false;
    if (signal.aborted) return;
    if (this.isComplete) fill(this.status);
    else fill(this.status, this.#bar, this.#note, resume);
    draw();
  }

  /** Starts over, unless it is still under way. @param {number} limit */
  restart(limit) {
    if (!this.#running) [this.#cursor, this.#found, this.share] = ["0", 0, 0];
    return this.run(limit);
  }

  async #step() {
    const { server, filters, take } = this.#job;
    const keys = this.share ? STEP_KEYS : FIRST_STEP_KEYS;
    /** @type {[cursor: string, share: string, found: Found[]][]} */
    const steps = await server.batch(
      filters.map((filter) => ["SCANSIZES", this.#cursor, "COUNT", keys, ...filter]),
    );
    // Writes in between may let the filters come differently far. Going on from the least skips no key.
    const [[cursor, share]] = steps.toSorted((a, b) => Number(a[1]) - Number(b[1]));
    const found = steps.flatMap((step) => step[2]);
    await take(found);
    this.#cursor = cursor;
    this.#found += found.length;
    this.share = Number(share);
  }

  #percent() {
    return `${(this.share * 100).toFixed(this.share < 0.1 ? 1 : 0)}%`;
  }
}
