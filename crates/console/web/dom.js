// Building blocks of the pages. Strings only ever become text nodes.

import { toText } from "./bytes.js";
import { Refusal } from "./resp.js";

/** @typedef {Node | string | false | null | undefined} Child */

const TOAST_MILLIS = 6000;
const PRESS_MILLIS = 50;
/** A key may have 100 MB, which is too much for an attribute. */
const BUTTON_NAME_LENGTH = 1024;

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string | Partial<HTMLElementTagNameMap[Tag]>} properties or just the class names
 * @param {Child[]} children
 */
export function h(tag, properties = {}, ...children) {
  const element = document.createElement(tag);
  Object.assign(element, typeof properties === "string" ? { className: properties } : properties);
  fill(element, ...children);
  return element;
}

/** Replaces what an element holds. @param {Element} element @param {Child[]} children */
export function fill(element, ...children) {
  element.replaceChildren(...children.filter((child) => typeof child === "string" || !!child));
}

/** @param {unknown} error */
export function explain(error) {
  if (error instanceof Refusal) return toText(error.message);
  return error instanceof Error ? error.message : String(error);
}

/** @param {string} text */
export function toast(text, className = "") {
  document.querySelector(".toast")?.remove();
  const note = h("div", { className: `toast ${className}`, role: "status" }, text);
  document.body.append(note);
  setTimeout(() => note.remove(), TOAST_MILLIS);
}

/** Runs what the user asked for, and tells them if it fails. @param {() => unknown} action */
export async function perform(action) {
  try {
    await action();
  } catch (error) {
    toast(explain(error), "error");
  }
}

/** @param {string} label @param {() => unknown} action */
export function button(label, action, className = "") {
  return h("button", { type: "button", className, onclick: () => perform(action) }, label);
}

/** A row of inputs that Enter submits. @param {() => unknown} action @param {Child[]} children */
export function form(action, ...children) {
  const element = h("form", "toolbar", ...children);
  element.addEventListener("submit", (event) => {
    event.preventDefault();
    perform(action);
  });
  return element;
}

/** @param {string} label @param {string} placeholder */
export function input(label, placeholder = label) {
  return h("input", { ariaLabel: label, placeholder, spellcheck: false, autocomplete: "off" });
}

/** @param {string} label @param {Record<string, string>} options the label of each value */
export function select(label, options) {
  const choices = Object.entries(options).map(([value, text]) => h("option", { value }, text));
  return h("select", { ariaLabel: label }, ...choices);
}

/** @param {string} title @param {string} hint */
export function empty(title, hint = "") {
  return h("div", "empty", h("strong", {}, title), h("p", {}, hint));
}

/** @param {unknown} error */
export function failure(error) {
  const text = explain(error);
  return empty(
    text.startsWith("NOPERM") ? "This user may not see this" : "That did not work",
    text,
  );
}

/** @param {string} title @param {Child[]} children */
export function card(title, ...children) {
  return h("section", "card", h("h2", {}, title), ...children);
}

/** @param {string} text @param {string} kind */
export const badge = (text, kind = text) => h("span", `badge ${kind}`, text);

/** @param {string[]} headings @param {Child[][]} rows @param {string} whenEmpty */
export function table(headings, rows, whenEmpty = "Nothing here.") {
  if (!rows.length) return h("p", "muted", whenEmpty);
  const head = h("tr", {}, ...headings.map((heading) => h("th", {}, heading)));
  const body = rows.map((cells) => h("tr", {}, ...cells.map((cell) => h("td", {}, cell))));
  return h("div", "scroll", h("table", {}, h("thead", {}, head), h("tbody", {}, ...body)));
}

/** @param {Record<string, Child>} named @param {"facts" | "figures"} layout */
export function facts(named, layout = "facts") {
  const known = Object.entries(named).filter(([, value]) => value !== undefined);
  const rows = known.map(([name, value]) => h("div", {}, h("dt", {}, name), h("dd", {}, value)));
  return h("dl", layout, ...rows);
}

/**
 * Refreshes something now and then, while its tab is in view, until `signal` aborts.
 * @param {number} millis @param {AbortSignal} signal @param {() => Promise<unknown>} refresh
 * @param {(error: unknown) => void} onError
 */
export async function poll(millis, signal, refresh, onError) {
  while (!signal.aborted) {
    if (!document.hidden) await refresh().catch((error) => signal.aborted || onError(error));
    await new Promise((resolve) => setTimeout(resolve, millis));
  }
}

/** Lets the arrow keys move among a list's rows. @param {HTMLElement} list */
export function navigable(list) {
  list.addEventListener("keydown", (event) => {
    const rows = [...list.querySelectorAll("button")];
    const at = rows.findIndex((row) => row === document.activeElement);
    const opens = { ArrowRight: "false", ArrowLeft: "true" }[event.key];
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (step) rows[at + step]?.focus();
    else if (!opens) return;
    else if (rows[at]?.ariaExpanded === opens) rows[at].click();
    event.preventDefault();
  });
  return list;
}

/** Names a button, so that `refill` knows its successor. @param {string} value @param {HTMLButtonElement} element */
export const keyed = (value, element) =>
  Object.assign(element, { value: value.slice(0, BUTTON_NAME_LENGTH) });

/** @type {WeakMap<Element, number>} */
const putOff = new WeakMap();

/**
 * Redraws something live without taking a click, the focus or a sideways scroll from the user.
 * @param {Element} list @param {Child[]} rows
 */
export function refill(list, rows) {
  clearTimeout(putOff.get(list));
  if (list.matches(":active")) {
    putOff.set(
      list,
      setTimeout(() => refill(list, rows), PRESS_MILLIS),
    );
    return;
  }
  const offsets = Array.from(list.querySelectorAll(".scroll"), (part) => part.scrollLeft);
  const focused = list.querySelector("button:focus");
  fill(list, ...rows);
  list.querySelectorAll(".scroll").forEach((part, at) => (part.scrollLeft = offsets[at] ?? 0));
  if (!(focused instanceof HTMLButtonElement)) return;
  const successor = [...list.querySelectorAll("button")].find((row) => row.value === focused.value);
  successor?.focus({ preventScroll: true });
}
