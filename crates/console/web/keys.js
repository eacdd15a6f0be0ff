// The Keys page: the namespace tree, and beside it a key or a branch.

import { escapeGlob, fromText, preview } from "./bytes.js";
import { COLLECTIONS } from "./collections.js";
import { askToDelete } from "./dialog.js";
import { badge, button, card, empty, facts, fill, form, h, input } from "./dom.js";
import { keyed, navigable, refill, select, table, toast } from "./dom.js";
import { COUNT, count, counted, scaled, size } from "./format.js";
import { Branch, Namespaces } from "./namespaces.js";
import { Scan } from "./scan.js";
import { askForNewKey, keyPanel } from "./value.js";

/** @import { Context } from "./app.js" */
/** @import { Bytes } from "./bytes.js" */
/** @import { Child } from "./dom.js" */
/** @import { Found } from "./scan.js" */

/** The scan rests after this many keys, and estimates the others from them. */
const SAMPLE_KEYS = 20_000;
/** Fewer keys than this say too little about the others under their name. */
const FAIR_SAMPLE_KEYS = 5;
const BIGGEST_PARTS = 10;
const TYPES = ["string", ...Object.keys(COLLECTIONS)];

const collator = new Intl.Collator("en", { numeric: true });

/** @param {Context} context */
export function keysPage(context) {
  return new KeysPage(context).element;
}

class KeysPage {
  #search = input("Search keys", "Search, or a pattern like user:*");
  #type = select("Type", { "": "All types", ...Object.fromEntries(TYPES.map((t) => [t, t])) });
  #order = select("Order", { size: "By size", name: "By name" });
  #status = h("div", "status");
  #tree = navigable(h("div", "rows"));
  #detail = h("div", "detail");
  #namespaces = new Namespaces();
  #scanning = new AbortController();
  /** The search in force: its pattern and type are "" when they allow everything. */
  #filter = { pattern: "", type: "" };
  #share = () => 0;
  /** Branches that the user has opened or closed. @type {Map<Bytes, boolean>} */
  #opened = new Map();
  /** @type {Branch | Bytes} */
  #chosen = this.#namespaces.root;

  /** @param {Context} context */
  constructor(context) {
    this.context = context;
    const restart = () => this.#restart();
    this.#type.addEventListener("change", restart);
    this.#order.addEventListener("change", () => this.#draw());
    const create = () =>
      askForNewKey(context.server, (key) => {
        this.#choose(key);
        restart();
      });
    const controls = [
      form(() => this.#submitSearch(), this.#search, h("button", {}, "Search")),
      h(
        "div",
        "toolbar",
        this.#type,
        this.#order,
        h("span", "grow"),
        button("New key", create, "primary"),
      ),
    ];
    const side = h("div", "side", ...controls, this.#status, this.#tree);
    this.element = h("div", "split", side, this.#detail);
    restart();
  }

  /** A key's exact name opens it at once, however long the scan takes to reach it. */
  async #submitSearch() {
    const key = fromText(this.#search.value);
    const exists = key && this.context.server.attempt("EXISTS", key);
    this.#restart();
    if (await exists) this.#choose(key);
  }

  #restart() {
    this.#scanning.abort();
    this.#scanning = new AbortController();
    const text = fromText(this.#search.value);
    const pattern = !text || /[*?[\\]/.test(text) ? text : `*${text}*`;
    const type = this.#type.value;
    this.#filter = { pattern, type };
    const namespaces = (this.#namespaces = new Namespaces());
    if (this.#chosen instanceof Branch) this.#chosen = namespaces.root;

    const scan = new Scan({
      server: this.context.server,
      signal: AbortSignal.any([this.context.signal, this.#scanning.signal]),
      filters: [[...(pattern ? ["MATCH", pattern] : []), ...(type ? ["TYPE", type] : [])]],
      take: (found) => found.forEach((key) => namespaces.add(key)),
      draw: () => this.#draw(),
    });
    this.#share = () => scan.share;
    fill(this.#status, scan.status);
    scan.run(SAMPLE_KEYS);
  }

  /** @param {Branch | Bytes} chosen */
  #choose(chosen) {
    this.#chosen = chosen;
    if (typeof chosen === "string") {
      const onMoved = (/** @type {Bytes | undefined} */ key) => {
        this.#choose(key ?? this.#namespaces.root);
        this.#restart();
      };
      refill(this.#detail, [keyPanel(this.context.server, chosen, onMoved)]);
      this.#detail.scrollIntoView({ block: "nearest" });
    }
    this.#draw();
  }

  #draw() {
    const { root } = this.#namespaces;
    if (root.keys) refill(this.#tree, this.#rowsOf(root, 0));
    else refill(this.#tree, [this.#share() === 1 && this.#emptyNote()]);
    if (this.#chosen instanceof Branch) refill(this.#detail, [this.#summary(this.#chosen)]);
  }

  #emptyNote() {
    return this.#filter.pattern || this.#filter.type
      ? empty("No keys match", "A pattern may use *, ? and [abc].")
      : empty("No keys yet", "Add one with New key, or choose another database.");
  }

  /** A branch's totals, scaled up to the whole database. @param {{ keys: number, bytes: number }} seen */
  #totals({ keys, bytes }) {
    const share = this.#share();
    if (share === 1) return [count(keys), size(bytes)];
    if (keys < FAIR_SAMPLE_KEYS || !share) return [`≥ ${count(keys)}`, `≥ ${size(bytes)}`];
    return [`≈ ${scaled(keys / share, COUNT)}`, `≈ ${size(bytes / share)}`];
  }

  /** @param {Branch} branch @param {number} depth @returns {HTMLElement[]} */
  #rowsOf(branch, depth) {
    const parts = partsOf(branch);
    if (this.#order.value === "name") parts.sort((a, b) => collator.compare(a.name, b.name));
    /** @param {string} id @param {() => void} action @param {Child[]} cells */
    const row = (id, action, ...cells) => {
      const element = keyed(id, button("", action, "row"));
      element.style.setProperty("--depth", String(depth));
      fill(element, ...cells);
      return element;
    };
    const figures = (/** @type {string[]} */ texts) =>
      texts.map((text) => h("span", "figure", text));

    const rows = parts.flatMap(({ name, part }) => {
      const label = h("span", "name", preview(name) || "(empty name)");
      if (!(part instanceof Branch)) {
        const [key, type, bytes] = part;
        const leaf = row(
          `key ${key}`,
          () => this.#choose(key),
          label,
          badge(type),
          ...figures([size(bytes)]),
        );
        leaf.ariaCurrent = String(key === this.#chosen);
        return [leaf];
      }
      const isOpen = this.#opened.get(part.prefix) ?? (parts.length === 1 && !branch.rest.keys);
      const toggle = () => {
        this.#opened.set(part.prefix, !isOpen);
        this.#choose(part);
      };
      const head = row(`branch ${part.prefix}`, toggle, label, ...figures(this.#totals(part)));
      head.ariaExpanded = String(isOpen);
      head.ariaCurrent = String(part === this.#chosen);
      return isOpen ? [head, ...this.#rowsOf(part, depth + 1)] : [head];
    });
    if (branch.rest.keys) {
      const narrow = () => {
        this.#search.value = `${preview(escapeGlob(branch.prefix))}*`;
        this.#search.focus();
        this.#search.setSelectionRange(
          this.#search.value.length - 1,
          this.#search.value.length - 1,
        );
      };
      const label = h("span", "name muted", "others: narrow the search");
      rows.push(row(`rest ${branch.prefix}`, narrow, label, ...figures(this.#totals(branch.rest))));
    }
    return rows;
  }

  /** What takes the memory under a branch. @param {Branch} branch */
  #summary(branch) {
    const { root, largest } = this.#namespaces;
    if (!branch.keys)
      return empty("Nothing to show", "Keys and the memory that they take appear here.");
    const [Keys, Memory] = this.#totals(branch);
    const isFiltered = this.#filter.pattern || this.#filter.type;
    /** @param {Branch | Bytes} target */
    const link = (target) => {
      const name = target instanceof Branch ? `${target.prefix}*` : target;
      return keyed(
        name,
        button(preview(name), () => this.#choose(target), "link"),
      );
    };
    const parts = partsOf(branch).slice(0, BIGGEST_PARTS);
    const partRows = parts.map(({ part, bytes }) =>
      part instanceof Branch
        ? [link(part), ...this.#totals(part), shareBar(bytes, branch)]
        : [link(part[0]), "1", size(bytes), shareBar(bytes, branch)],
    );
    const rest = { keys: branch.keys, bytes: branch.bytes };
    for (const { part, bytes } of parts) {
      rest.keys -= part instanceof Branch ? part.keys : 1;
      rest.bytes -= bytes;
    }
    if (rest.keys)
      partRows.push(["All others", ...this.#totals(rest), shareBar(rest.bytes, branch)]);
    const largestRows = largest.map(([key, type, bytes]) => [link(key), badge(type), size(bytes)]);

    const title =
      branch === root ? (isFiltered ? "Matching keys" : "All keys") : `${preview(branch.prefix)}*`;
    const actions =
      branch === root
        ? []
        : [
            keyed(
              "all keys",
              button("All keys", () => this.#choose(root)),
            ),
            keyed(
              "delete branch",
              button("Delete branch", () => this.#askToDelete(branch), "danger"),
            ),
          ];
    return h(
      "div",
      "stack",
      h("div", "toolbar", h("h1", "grow", title), ...actions),
      facts({ Keys, Memory }, "figures"),
      this.#share() < 1 &&
        h(
          "p",
          "muted",
          "≈ marks an estimate. Rare names and large keys may be missing until all keys are scanned.",
        ),
      card("Where the memory goes", table(["Name", "Keys", "Memory", "Share"], partRows)),
      this.#patternsCard(branch),
      branch === root && card("Largest keys", table(["Key", "Type", "Memory"], largestRows)),
    );
  }

  /** The tree splits `article:1:votes` by its ID, so this adds up `article:<id>:votes`. @param {Branch} branch */
  #patternsCard(branch) {
    const rows = [...this.#namespaces.patterns]
      .filter(([pattern, { keys }]) => keys > 1 && pattern.startsWith(branch.prefix))
      .toSorted(([, a], [, b]) => b.bytes - a.bytes)
      .slice(0, BIGGEST_PARTS)
      .map(([pattern, totals]) => [
        h("code", {}, preview(pattern)),
        ...this.#totals(totals),
        shareBar(totals.bytes, branch),
      ]);
    return rows.length > 0 && card("Kinds of key", table(["Name", "Keys", "Memory", "Share"], rows));
  }

  /** @param {Branch} branch */
  #askToDelete(branch) {
    const { pattern, type } = this.#filter;
    const glob = `${escapeGlob(branch.prefix)}*`;
    const extent = pattern
      ? "That includes the keys that your search hides."
      : `The scan counts ${this.#totals(branch)[0]}.`;
    const text = `This deletes every ${type && `${type} `}key that starts with ${preview(branch.prefix)} and that you may write. ${extent} It cannot be undone.`;
    askToDelete("Delete this branch?", text, async () => {
      const deleted = await this.context.server.call(
        "UNLINKMATCH",
        glob,
        ...(type ? ["TYPE", type] : []),
      );
      toast(`Deleted ${counted(deleted, "key")}.`);
      this.#restart();
    });
  }
}

/** @param {number} bytes @param {Branch} whole */
function shareBar(bytes, whole) {
  return h("progress", { value: bytes / whole.bytes, ariaLabel: "Share" });
}

/**
 * What is directly under a branch, largest first. A branch of one key is shown as that key.
 * @param {Branch} branch
 */
function partsOf(branch) {
  const parts = [...branch.branches.values(), ...branch.leaves.values()].map((whole) => {
    /** @type {Branch | Found} */
    let part = whole;
    while (part instanceof Branch && part.keys === 1 && !part.rest.keys) {
      [part] = [...part.branches.values(), ...part.leaves.values()];
    }
    const [path, bytes] = part instanceof Branch ? [part.prefix, part.bytes] : [part[0], part[2]];
    return { name: path.slice(branch.prefix.length), bytes, part };
  });
  return parts.toSorted((a, b) => b.bytes - a.bytes);
}
