// One key: its facts, its content, and the ways to change them.

import { preview } from "./bytes.js";
import { COLLECTIONS, checkUnused } from "./collections.js";
import { MAX_EDIT_BYTES, ask, askToDelete, bytesField, choiceField, inspect } from "./dialog.js";
import { lineField, pageButtons, tooLargeToEdit, viewer } from "./dialog.js";
import { badge, button, empty, facts, failure, fill, h, table } from "./dom.js";
import { count, duration, size } from "./format.js";

/** @import { Bytes } from "./bytes.js" */
/** @import { Collection, Deadlines, Row } from "./collections.js" */
/** @import { Connection } from "./connection.js" */

const PAGE_ROWS = 100;
const PAGE_BYTES = 4 * 1024 * 1024;

/** @param {number} millis left to live */
const expiry = (millis) => (millis < 0 ? "never" : `in ${duration(millis)}`);

/** Large rows come fewer at a time. @param {number} length @param {number | undefined} bytes of the collection */
function pageSize(length, bytes) {
  const fitting = bytes ? Math.floor((PAGE_BYTES * length) / bytes) : PAGE_ROWS;
  return Math.min(Math.max(fitting, 1), PAGE_ROWS);
}

/** @param {string[]} inputs @param {Row} values */
function fieldsFor(inputs, values = []) {
  return inputs.map((label, at) => {
    if (label === "Score") return lineField(label, values[at]);
    return bytesField(label, values[at], label === "Value" || label === "Element" ? 8 : 1);
  });
}

/** @param {string} noun @param {(seconds: string) => Promise<unknown>} save gets "" for no expiry */
function askForExpiry(noun, save) {
  const text = `Leave it empty to keep the ${noun} for ever.`;
  const fields = [lineField("Seconds to live")];
  ask({ title: "Expiry", text, verb: "Save", fields }, ([seconds]) => {
    if (!/^([1-9]\d*)?$/.test(seconds)) throw new Error("Give a whole number above zero.");
    return save(seconds);
  });
}

/** @param {Connection} server @param {(key: Bytes) => void} onCreated */
export function askForNewKey(server, onCreated) {
  const types = Object.fromEntries(
    ["string", ...Object.keys(COLLECTIONS)].map((type) => [type, type]),
  );
  const fields = [bytesField("Key"), choiceField("Type", types)];
  ask({ title: "New key", verb: "Continue", fields }, async ([key, type]) => {
    const taken = new Error("That key exists already.");
    if (await server.call("EXISTS", key)) throw taken;
    const collection = COLLECTIONS[type];
    const question = {
      title: preview(key),
      verb: "Create",
      fields: fieldsFor(collection?.inputs ?? ["Value"]),
    };
    ask(question, async (inputs) => {
      const command = collection?.add(key, inputs) ?? ["SET", key, ...inputs, "NX"];
      if ((await server.call(...command)) === null) throw taken;
      onCreated(key);
    });
  });
}

/**
 * @param {Connection} server @param {Bytes} key
 * @param {(key: Bytes | undefined) => void} onMoved called when the key is renamed or deleted
 */
export function keyPanel(server, key, onMoved) {
  const panel = h("div", "stack");
  /** The cursors of the pages up to the one in view. @type {string[]} */
  const trail = [];

  const setExpiry = () =>
    askForExpiry("key", async (seconds) => {
      await server.call(...(seconds ? ["EXPIRE", key, seconds] : ["PERSIST", key]));
      await load();
    });
  const rename = () =>
    ask({ title: "Rename", verb: "Rename", fields: [bytesField("Key", key)] }, async ([name]) => {
      if (!(await server.call("RENAMENX", key, name))) throw new Error("That key exists already.");
      onMoved(name);
    });
  const remove = () =>
    askToDelete("Delete this key?", `${preview(key)} cannot be brought back.`, async () => {
      await server.call("UNLINK", key);
      onMoved(undefined);
    });

  const draw = async () => {
    const [type, ttl, bytes] = await Promise.all([
      server.call("TYPE", key),
      server.attempt("PTTL", key),
      server.attempt("MEMORY", "USAGE", key),
    ]);
    if (type === "none") return [empty("This key is gone", "It has expired or been deleted.")];
    const collection = COLLECTIONS[type];
    const length = await server.call(collection?.length ?? "STRLEN", key);
    const queue = type === "list" ? await server.attempt("QUEUE.INFO", key) : undefined;
    const hidden = queue ? queue.get("leased") + queue.get("delayed") : 0;
    const heading = h("h1", "grow", preview(key, 1000), " ", badge(type));
    const actions = [
      button("Refresh", load),
      button("Expiry", setExpiry),
      button("Rename", rename),
      button("Delete", remove, "danger"),
    ];
    const figures = {
      [collection ? "Length" : "Bytes"]: count(length),
      "Leased or delayed": hidden ? count(hidden) : undefined,
      Memory: bytes ? size(bytes) : undefined,
      Expires: ttl === undefined ? undefined : expiry(ttl),
    };
    const content = collection
      ? await rowsView(server, key, collection, pageSize(length, bytes), trail, load)
      : await stringView(server, key, length, load);
    return [
      h("div", "toolbar", heading, h("div", "toolbar", ...actions)),
      facts(figures, "figures"),
      h("section", "card stack", ...content),
    ];
  };
  async function load() {
    fill(panel, ...(await draw().catch((error) => [failure(error)])));
  }
  load();
  return panel;
}

/** @param {Connection} server @param {Bytes} key @param {number} length @param {() => unknown} reload */
async function stringView(server, key, length, reload) {
  const edit = async () => {
    if (length > MAX_EDIT_BYTES) throw tooLargeToEdit();
    const fields = fieldsFor(["Value"], [(await server.call("GET", key)) ?? ""]);
    ask({ title: "Edit value", verb: "Save", fields }, async ([value]) => {
      if (!(await server.call("SET", key, value, "XX", "KEEPTTL")))
        throw new Error("The key is gone.");
      await reload();
    });
  };
  /** @param {number} start @param {number} end */
  const read = (start, end) => server.call("GETRANGE", key, start, end - 1);
  return [await viewer(length, read, button("Edit", edit))];
}

/**
 * One page of a collection.
 * @param {Connection} server @param {Bytes} key @param {Collection} collection
 * @param {number} rowCount
 * @param {string[]} trail the cursors that led here, which paging changes
 * @param {() => unknown} reload
 */
async function rowsView(server, key, collection, rowCount, trail, reload) {
  const { columns, inputs, inputsOf, deadlines } = collection;
  const { rows, next } = await collection.page(server, key, rowCount, trail.at(-1));
  const names = rows.map(([name]) => name);
  /** @type {number[]} */
  const times =
    (names.length > 0 && deadlines && (await server.attempt(...deadlines("PTTL", key, names)))) ||
    [];
  const hasDeadlines = times.some((millis) => millis >= 0);
  /** @param {Row} row @param {Row} [values] */
  const change = async (row, values) => {
    await collection.change(server, key, row, values);
    await reload();
  };
  const add = () =>
    ask({ title: "Add", verb: "Add", fields: fieldsFor(inputs) }, async (values) => {
      await checkUnused(server, key, deadlines, values[0]);
      await server.call(...collection.add(key, values));
      await reload();
    });
  /** @param {Row} row */
  const actionsFor = (row) => {
    const view = () =>
      inspect(
        preview(key),
        row.map((cell, at) => [columns[at], cell]),
      );
    const edit = () => {
      const fields = fieldsFor(inputs, inputsOf?.(row));
      ask({ title: "Edit", verb: "Save", fields }, (values) => change(row, values));
    };
    const expire = (/** @type {Deadlines} */ command) =>
      askForExpiry("row", async (seconds) => {
        const name = [row[0]];
        await server.call(
          ...(seconds ? command("EXPIRE", key, name, seconds) : command("PERSIST", key, name)),
        );
        await reload();
      });
    const text = row.map((cell) => preview(cell)).join(": ");
    const remove = () => askToDelete("Delete this row?", text, () => change(row));
    const buttons = [
      button("View", view),
      inputsOf && button("Edit", edit),
      deadlines && button("Expiry", () => expire(deadlines)),
      button("Delete", remove, "danger"),
    ];
    return h("div", "actions", ...buttons);
  };
  /** @param {string} [cursor] of the next page, or none for the previous one */
  const turn = (cursor) => () => {
    if (cursor) trail.push(cursor);
    else trail.pop();
    return reload();
  };

  const cells = rows.map((row, at) => [
    ...row.map((cell) => h("code", {}, preview(cell))),
    ...(hasDeadlines ? [expiry(times[at])] : []),
    actionsFor(row),
  ]);
  const pager = pageButtons(trail.length > 0 && turn(), next !== undefined && turn(next));
  const position = h("span", "muted", `Page ${trail.length + 1}`);
  return [
    h("div", "toolbar", button("Add", add), h("span", "grow"), position, ...pager),
    table([...columns, ...(hasDeadlines ? ["Expires"] : []), ""], cells),
  ];
}
