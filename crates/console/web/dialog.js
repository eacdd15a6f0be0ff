// Modal forms, and the view of one value.

import { binaryShare, fromHex, fromText, hexDump, prettyJson, toHex, toText } from "./bytes.js";
import { button, explain, fill, form, h, input, select } from "./dom.js";
import { count, size } from "./format.js";

/** @import { Bytes } from "./bytes.js" */
/** @import { Child } from "./dom.js" */
/** @typedef {{ element: HTMLElement, read: () => Bytes }} Field */

export const MAX_EDIT_BYTES = 1024 * 1024;
const VIEW_PAGE_BYTES = 64 * 1024;
/** A page of text may begin or end within a character, so a few stray bytes do not make it binary. */
const BINARY_SHARE = 0.05;

/** @param {string} title @param {Child[]} children */
export function modal(title, ...children) {
  const dialog = h("dialog", { ariaLabel: title }, h("h2", {}, title), ...children);
  dialog.addEventListener("close", () => dialog.remove());
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

/**
 * Asks before acting. The dialog stays open, with the reason, if the action fails.
 * @param {{ title: string, text?: string, verb: string, fields?: Field[], danger?: boolean }} question
 * @param {(answers: Bytes[]) => unknown} action
 */
export function ask({ title, text, verb, fields = [], danger = false }, action) {
  const problem = h("p", { className: "error", role: "alert" });
  const confirm = h("button", danger ? "primary danger" : "primary", verb);
  const submit = async () => {
    if (confirm.disabled) return;
    confirm.disabled = true;
    try {
      await action(fields.map((field) => field.read()));
      dialog.close();
    } catch (error) {
      fill(problem, explain(error));
    }
    confirm.disabled = false;
  };
  const choices = h(
    "div",
    "toolbar end",
    button("Cancel", () => dialog.close()),
    confirm,
  );
  const body = form(submit, ...fields.map((field) => field.element), problem, choices);
  body.className = "stack";
  const dialog = modal(title, text && h("p", {}, text), body);
}

/** Asks before deleting. @param {string} title @param {string} text @param {() => unknown} action */
export function askToDelete(title, text, action) {
  ask({ title, text, verb: "Delete", danger: true }, action);
}

/** One line of text. @param {string} label @returns {Field} */
export function lineField(label, value = "") {
  const box = Object.assign(input(label, ""), { value });
  return { element: h("label", "field", label, box), read: () => fromText(box.value) };
}

/** @param {string} label @param {Record<string, string>} options @returns {Field} */
export function choiceField(label, options) {
  const box = select(label, options);
  return { element: h("label", "field", label, box), read: () => box.value };
}

/** Any bytes, as text or as hex. @param {string} label @param {Bytes} value @returns {Field} */
export function bytesField(label, value = "", rows = 1) {
  if (value.length > MAX_EDIT_BYTES) throw tooLargeToEdit();
  const box = h("textarea", { ariaLabel: label, rows, spellcheck: false });
  const hex = h("input", { type: "checkbox" });
  /** @param {boolean} asHex */
  const read = (asHex) => (asHex ? fromHex(box.value) : fromText(box.value));
  /** Bytes that text would not preserve stay in hex. @param {Bytes} bytes */
  const show = (bytes) => {
    hex.checked ||= binaryShare(bytes) > 0;
    box.value = hex.checked ? toHex(bytes) : toText(bytes);
  };
  hex.addEventListener("change", () => {
    try {
      show(read(!hex.checked));
    } catch {
      hex.checked = true;
    }
  });
  box.addEventListener("keydown", (event) => {
    // In what looks like one line, Enter must confirm, and not slip a line break into a name.
    if (rows > 1 || event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    box.form?.requestSubmit();
  });
  show(value);
  const element = h("div", "field", label, box, h("label", "corner", hex, " hex"));
  return { element, read: () => read(hex.checked) };
}

export function tooLargeToEdit() {
  return new Error(`Values over ${size(MAX_EDIT_BYTES)} cannot be edited here.`);
}

/**
 * Shows a value of any size a page at a time, as text, JSON or hex.
 * @param {number} length
 * @param {(start: number, end: number) => Bytes | Promise<Bytes>} read
 * @param {Child[]} tools to show beside the choice of format
 */
export async function viewer(length, read, ...tools) {
  const pageBytes = length > 4 * VIEW_PAGE_BYTES ? VIEW_PAGE_BYTES : length;
  const element = h("div", "stack");
  /** @param {number} start @param {string} [chosen] the format */
  const show = async (start, chosen) => {
    const bytes = await read(start, start + pageBytes);
    const json = pageBytes === length ? prettyJson(bytes) : undefined;
    const format = select("Format", { ...(json && { json: "JSON" }), text: "Text", hex: "Hex" });
    format.value = chosen ?? (json ? "json" : binaryShare(bytes) > BINARY_SHARE ? "hex" : "text");
    const content = h("pre", { className: "value", tabIndex: 0 });
    const draw = () => {
      if (format.value === "hex") fill(content, hexDump(bytes, start));
      else fill(content, format.value === "json" ? json : toText(bytes));
    };
    format.addEventListener("change", draw);
    draw();

    const end = start + bytes.length;
    const pager = h("div", "toolbar", format, ...tools);
    if (pageBytes < length) {
      pager.append(
        h("span", "muted grow", `Bytes ${count(start)} to ${count(end)} of ${count(length)}`),
        ...pageButtons(
          start > 0 && (() => show(start - pageBytes, format.value)),
          end < length && (() => show(start + pageBytes, format.value)),
        ),
      );
    }
    fill(element, pager, content);
  };
  await show(0);
  return element;
}

/** @param {Bytes} bytes */
export const viewerOf = (bytes) => viewer(bytes.length, (start, end) => bytes.slice(start, end));

/** Opens named values in a dialog. @param {string} title @param {[string, Bytes][]} values */
export async function inspect(title, values) {
  const part = async (/** @type {[string, Bytes]} */ [name, bytes]) =>
    h("div", "stack", h("h3", {}, name), await viewerOf(bytes));
  const parts = await Promise.all(values.map(part));
  const close = h(
    "div",
    "toolbar end",
    button("Close", () => dialog.close()),
  );
  const dialog = modal(title, ...parts, close);
}

/** @param {false | (() => unknown)} previous @param {false | (() => unknown)} next */
export function pageButtons(previous, next) {
  return Object.entries({ Previous: previous, Next: next }).map(([label, action]) =>
    Object.assign(button(label, action || (() => {})), { disabled: !action }),
  );
}
