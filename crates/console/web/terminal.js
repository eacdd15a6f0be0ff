// The Command line page. It has a connection of its own, which may block, subscribe or queue.

import { fromHex, fromText, preview, toText } from "./bytes.js";
import { button, explain, fill, form, h, input } from "./dom.js";
import { count } from "./format.js";
import { Refusal } from "./resp.js";

/** @import { Context } from "./app.js" */
/** @import { Bytes } from "./bytes.js" */

const KEPT_ENTRIES = 300;
const SHOWN_ITEMS = 1000;
const SHOWN_BYTES = 32 * 1024;
const SUGGESTIONS = 6;
const REDRAW_MILLIS = 30;

/** @type {Record<string, string>} */
const ESCAPES = { n: "\n", r: "\r", t: "\t", b: "\b", a: "\x07" };

/** Outlives the page, but is never stored: it may hold passwords. @type {string[]} */
const history = [];

/** Splits a line as redis-cli does. @param {Bytes} line */
function splitWords(line) {
  const word = /[ \t]*(?:"((?:[^"\\]|\\.)*)"|'((?:\\'|[^'])*)'|([^ \t"'][^ \t]*))(?:[ \t]+|$)/gy;
  if (line.replace(word, "")) throw new Error("The quotes are unbalanced.");
  /** @param {string} _ @param {string | undefined} hex @param {string} letter */
  const unescape = (_, hex, letter) => (hex ? fromHex(hex) : (ESCAPES[letter] ?? letter));
  return Array.from(
    line.matchAll(word),
    ([, double, single, bare]) =>
      double?.replace(/\\(?:x([\da-fA-F]{2})|(.))/g, unescape) ??
      single?.replaceAll("\\'", "'") ??
      bare,
  );
}

/** @param {any} reply @returns {string} */
function render(reply) {
  if (reply === null) return "(nil)";
  if (reply instanceof Refusal) return `(error) ${explain(reply)}`;
  if (typeof reply === "string")
    return preview(reply.slice(0, SHOWN_BYTES + 1).replaceAll("\r\n", "\n"), SHOWN_BYTES) || '""';
  if (typeof reply === "boolean") return `(${reply})`;
  if (typeof reply !== "object") return `(integer) ${reply}`;
  const items = [...reply];
  const lines = items.slice(0, SHOWN_ITEMS).map((item, at) => {
    const [label, value] =
      reply instanceof Map ? [`${render(item[0])} => `, item[1]] : [`${at + 1}) `, item];
    return label + render(value).replaceAll("\n", `\n${" ".repeat(Math.min(label.length, 40))}`);
  });
  if (items.length > lines.length) lines.push(`… and ${count(items.length - lines.length)} more`);
  return lines.join("\n") || "(empty)";
}

/** @param {Map<string, Map<string, any>>} docs @returns {[name: string, summary: string][]} */
function summaries(docs) {
  return [...docs].flatMap(([name, doc]) => [
    [name.replace("|", " ").toUpperCase(), toText(doc.get("summary"))],
    ...summaries(doc.get("subcommands") ?? new Map()),
  ]);
}

/** @param {Context} context */
export function terminalPage({ server, connect }) {
  const connection = connect();
  const welcome =
    "Type a command. Tab completes, ↑ and ↓ recall, and Ctrl+C stops one that blocks or streams.";
  const output = h(
    "div",
    { className: "output", role: "log", tabIndex: 0 },
    h("pre", "muted", welcome),
  );
  const [hints, line] = [h("div", "hints"), input("Command", "GET key")];
  /** @type {[name: string, summary: string][]} */
  let commands = [];
  let recalled = history.length;

  /** Printed in batches, since MONITOR can outrun the screen. @type {[text: string, kind: string][]} */
  const unprinted = [];
  const flush = () => {
    output.append(
      ...unprinted
        .splice(0)
        .slice(-KEPT_ENTRIES)
        .map(([text, kind]) => h("pre", kind, text)),
    );
    while (output.childElementCount > KEPT_ENTRIES) output.firstChild?.remove();
    output.scrollTop = output.scrollHeight;
  };
  const print = (/** @type {string} */ text, kind = "") => {
    if (unprinted.push([text, kind]) === 1) setTimeout(flush, REDRAW_MILLIS);
  };
  connection.onMessage = (reply) => print(render(reply), reply instanceof Refusal ? "error" : "");
  const reopening = `The next command opens a new one, in database ${server.login.database}.`;
  connection.onLoss = () => print(`The connection is closed. ${reopening}`, "muted");
  const interrupt = () => {
    connection.close();
    connection.onLoss();
  };

  const matches = () => {
    const typed = line.value.trimStart().toUpperCase();
    const begun = commands.filter(([name]) => typed && name.startsWith(typed));
    return begun.length
      ? begun
      : commands.filter(([name]) => typed.startsWith(`${name} `)).slice(-1);
  };
  const suggest = () => {
    const shown = matches().slice(0, SUGGESTIONS);
    fill(
      hints,
      ...shown.map(([name, summary]) =>
        h("div", {}, h("code", {}, name), h("span", "muted", summary)),
      ),
    );
  };
  const run = async () => {
    const text = line.value.trim();
    if (!text) return;
    const words = splitWords(fromText(text));
    const hasPassword = /^(auth|hello .* auth) /i.test(text);
    recalled = hasPassword ? history.length : history.push(text);
    print(hasPassword ? `${words[0]} …` : text, "typed");
    line.value = "";
    suggest();
    await connection.send(words);
  };

  line.addEventListener("input", suggest);
  line.addEventListener("keydown", (event) => {
    const step = { ArrowUp: -1, ArrowDown: 1 }[event.key];
    const [completion] = matches()[0] ?? [""];
    if (step) {
      recalled = Math.min(Math.max(recalled + step, 0), history.length);
      line.value = history[recalled] ?? "";
    } else if (
      event.key === "Tab" &&
      !event.shiftKey &&
      completion.length >= line.value.length &&
      completion
    ) {
      line.value = `${completion} `;
    } else if (event.key === "c" && event.ctrlKey && line.selectionStart === line.selectionEnd) {
      interrupt();
    } else {
      return;
    }
    event.preventDefault();
    suggest();
  });
  server.call("COMMAND", "DOCS").then(
    (docs) => {
      commands = summaries(docs).toSorted(([a], [b]) => (a < b ? -1 : 1));
      suggest();
    },
    (error) => print(`There is no completion: ${explain(error)}`, "muted"),
  );

  queueMicrotask(() => line.focus());
  const prompt = form(run, line, h("button", "primary", "Run"), button("Stop", interrupt));
  return h("div", "terminal", output, hints, prompt);
}
