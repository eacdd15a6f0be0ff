// A browser tab on the console of an empty server.
import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { after } from "node:test";
import { Redis } from "ioredis";
import { chromium } from "playwright-core";
import { address } from "../clients/scenarios.js";

/** @import { Locator, Page } from "playwright-core" */

/** Only a failing test waits this long, in milliseconds. */
const PATIENCE = 60_000;

const candidates = (process.env.PATH ?? "")
  .split(delimiter)
  .map((folder) => join(folder, "chromium"));
const browser = await chromium.launch({
  executablePath: process.env.CHROMIUM ?? candidates.find((path) => existsSync(path)),
  // The browser itself must reach nothing but the console.
  args: [
    "--disable-gpu",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
  ],
});
const session = await browser.newContext();
session.setDefaultTimeout(PATIENCE);

export const redis = new Redis(address);

after(async () => {
  redis.disconnect();
  await browser.close();
});

/**
 * Opens a page. The test fails if the page throws, breaks its policy or asks another site for
 * anything, and the server is emptied after it.
 * @param {import("node:test").TestContext} context @param {string} name
 */
export async function visit(context, name) {
  const origin = `http://127.0.0.1:${process.env.CONSOLE_PORT}/`;
  const page = await session.newPage();
  /** @type {string[]} */
  const faults = [];
  page.on("pageerror", (error) => faults.push(error.message));
  page.on("console", (note) => note.type() === "error" && faults.push(note.text()));
  page.on("request", (request) => request.url().startsWith(origin) || faults.push(request.url()));
  context.after(async () => {
    await page.close();
    await redis.flushall();
    assert.deepEqual(faults, []);
  });
  await page.goto(`${origin}#${name}`);
  return page;
}

/** @param {Page | Locator} scope @param {string} name */
export const press = (scope, name) =>
  scope.getByRole("button", { name, exact: true }).first().click();

/** Waits until some text shows. @param {Page | Locator} scope @param {string | RegExp} text */
export const see = (scope, text) => scope.getByText(text).first().waitFor();

/** Waits until a named figure has a value. @param {Page} page @param {string} name @param {string} value */
export const seeFigure = (page, name, value) =>
  page.locator(`dt:text-is("${name}") + dd`).getByText(value, { exact: true }).waitFor();

/** Clicks a row of the tree or of the queues. @param {Page} page @param {string} name */
export const choose = (page, name) =>
  page.locator(".rows").getByText(name, { exact: true }).click();

/**
 * Fills in the open dialog and confirms it.
 * @param {Page} page @param {string} verb @param {Record<string, string>} fields
 */
export async function answer(page, verb, fields = {}) {
  const dialog = page.getByRole("dialog").filter({ has: page.getByRole("button", { name: verb }) });
  for (const [name, value] of Object.entries(fields)) {
    await dialog.getByRole("textbox", { name, exact: true }).fill(value);
  }
  await press(dialog, verb);
  await dialog.waitFor({ state: "detached" });
}
