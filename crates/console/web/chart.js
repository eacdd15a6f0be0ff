// A live chart. This keeps the samples and the legend; the server's chart library draws them.

import { fill, h } from "./dom.js";
import { scaled, unitFor } from "./format.js";

/** @import { Units } from "./format.js" */

const WINDOW_MILLIS = 120_000;
const HEIGHT = 140;
const UNIT_WORDS = new Map([
  ["k", "thousands"],
  ["M", "millions"],
  ["B", "billions"],
]);

/** The recent values of some lines. */
export class History {
  /** @type {{ at: number, values: number[] }[]} */
  samples = [];

  /** @param {number[]} values */
  add(values) {
    const at = performance.now();
    this.samples = this.samples.filter((sample) => at - sample.at < WINDOW_MILLIS);
    this.samples.push({ at, values: values.map((value) => Math.max(value, 0)) });
  }
}

export class Chart {
  #unit = h("span", "muted");
  #legend = h("div", "legend");
  #plot = h("div");

  /** @param {string} title @param {string[]} lines their names @param {Units} units */
  constructor(title, lines, units, history = new History()) {
    this.lines = lines;
    this.units = units;
    this.history = history;
    this.description = `${title} over the last two minutes`;
    const heading = h("h2", {}, title, " ", this.#unit);
    this.element = h("section", "card chart", heading, this.#legend, this.#plot);
  }

  /** @param {number[]} values one for each line */
  add(...values) {
    this.history.add(values);
    this.draw();
  }

  /** Says why there is nothing to draw. @param {string} reason */
  excuse(reason) {
    if (!this.history.samples.length) fill(this.#legend, reason);
  }

  draw() {
    const { samples } = this.history;
    const last = samples.at(-1);
    if (!last) return;
    const legend = this.lines.map((name, line) =>
      h("span", {}, h("b", {}, scaled(last.values[line], this.units)), ` ${name}`),
    );
    fill(this.#legend, ...legend);

    const [unit, size] = unitFor(Math.max(...samples.flatMap(({ values }) => values)), this.units);
    fill(this.#unit, size > 1 ? (UNIT_WORDS.get(unit) ?? unit) : unit);
    const width = Math.min(Math.max(this.#legend.clientWidth, 100), 4000);
    const ages = samples.map(({ at }) => ((last.at - at) / 1000).toFixed(1));
    const lines = this.lines.map((_, line) =>
      samples.map(({ values }) => (values[line] / size).toPrecision(4)),
    );
    const src = `chart.svg?size=${width},${HEIGHT}&age=${ages}&line=${lines.join("&line=")}`;
    const image = h("img", { src, height: HEIGHT, alt: this.description });
    // The last picture stays if the server has gone, which is when it is wanted most.
    image.addEventListener("load", () => fill(this.#plot, image));
  }
}
