import assert from "node:assert/strict";
import { test } from "node:test";
import { eventually } from "../clients/scenarios.js";
import { answer, choose, press, redis, see, seeFigure, visit } from "./visit.js";

const MARKUP = `<img src=x onerror="alert('1')">`;

test("keys form a tree, which can be searched by pattern and type", async (context) => {
  const page = await visit(context, "keys");
  await see(page, "No keys yet");
  await redis.mset("user:1:name", "ada", "user:2:name", "lin", "motd", "hello");
  await redis.sadd("user:1:tags", "a");
  await press(page, "Search");
  await seeFigure(page, "Keys", "4");
  await page.getByRole("button", { name: /^user: 3 / }).focus();
  await page.keyboard.press("ArrowRight");
  await seeFigure(page, "Keys", "3");

  await page.getByLabel("Search keys").fill("*:name");
  await page.keyboard.press("Enter");
  await seeFigure(page, "Keys", "2");
  await page.getByLabel("Type").selectOption("set");
  await see(page, "No keys match");
});

test("markup, quotes and stray bytes are shown as text, and survive an edit", async (context) => {
  const [key, value] = [Buffer.from("bad\xff\xfe", "latin1"), Buffer.from([0xc3, 0x28, 0, 0xff])];
  await redis.set(key, value);
  await redis.hset(MARKUP, MARKUP, "<script>alert(1)</script>");
  await redis.set("json", '{"name":"\\u5f20\\u4e09","city":"北京\\u00e9","id":12345678901234567890}');
  const page = await visit(context, "keys");

  await choose(page, MARKUP);
  await see(page.getByRole("table"), "<script>alert(1)</script>");
  assert.equal(await page.locator("main img, main script").count(), 0);
  await choose(page, "json");
  await see(page, '"name": "张三", "city": "北京é", "id": 12345678901234567890');
  await choose(page, "bad\\xff\\xfe");
  await see(page, "00000000 c3 28 00 ff");
  await press(page, "Edit");
  await answer(page, "Save");
  assert.deepEqual(await redis.getBuffer(key), value);
});

test("values of 100 MB are shown a page at a time", async (context) => {
  const last = 100 * 1024 * 1024 - 1;
  await redis.setrange("huge", last, "!");
  await redis.setrange("huge", 65_536, "second page");
  await redis.rpush("holder", Buffer.alloc(last + 1, "element "));
  const page = await visit(context, "keys");
  await choose(page, "huge");
  await see(page, "Bytes 0 to 65,536 of 104,857,600");
  await press(page, "Next");
  await see(page, "second page");
  await press(page, "Edit");
  await see(page, "cannot be edited here");

  await choose(page, "holder");
  await press(page, "View");
  await see(page.getByRole("dialog"), "Bytes 0 to 65,536 of 104,857,600");
});

test("a name of 100 MB is listed by its start", async (context) => {
  await redis.set(Buffer.alloc(100 * 1024 * 1024, "k1"), "inside");
  const page = await visit(context, "keys");
  await see(page.locator(".rows"), /^(k1){100}…$/);
  await seeFigure(page, "Keys", "1");
});

test("a key is made, given an expiry, renamed, and deleted only when confirmed", async (context) => {
  const page = await visit(context, "keys");
  await press(page, "New key");
  await answer(page, "Continue", { Key: "草稿" });
  await answer(page, "Create", { Value: "one" });
  await press(page, "Expiry");
  await answer(page, "Save", { "Seconds to live": "9000" });
  await press(page, "Edit");
  await answer(page, "Save", { Value: "two" });
  await press(page, "Rename");
  await page.getByRole("textbox", { name: "Key", exact: true }).fill("final");
  await page.keyboard.press("Enter");
  await page.getByRole("heading", { name: "final" }).waitFor();
  await press(page, "Delete");
  await answer(page, "Cancel");
  assert.equal(await redis.get("final"), "two");
  assert.ok((await redis.ttl("final")) > 8000);
  await press(page, "Delete");
  await answer(page, "Delete");
  assert.equal(await redis.dbsize(), 0);
});

test("the rows of every collection are paged and changed", async (context) => {
  await redis.rpush("numbers", ...Array.from({ length: 150 }, (_, at) => `n${at}`));
  await redis.call("HSETEX", "profile", "EX", 7200, "FIELDS", 1, "name", "ada");
  await redis.sadd("tags", "old");
  await redis.zadd("ranks", 1, "ada");
  await redis.xadd("events", "1-1", "kind", "old");
  const page = await visit(context, "keys");
  /** @param {string} key @param {Record<string, string>} fields */
  const edit = async (key, fields) => {
    await choose(page, key);
    await press(page, "Edit");
    await answer(page, "Save", fields);
  };

  await edit("profile", { Value: "lin" });
  await see(page.getByRole("table"), /^in [12] h/);
  assert.deepEqual(await redis.hgetall("profile"), { name: "lin" });
  await edit("tags", { Member: "new" });
  assert.deepEqual(await redis.smembers("tags"), ["new"]);
  await edit("ranks", { Score: "2.5" });
  assert.equal(await redis.zscore("ranks", "ada"), "2.5");
  await edit("numbers", { Element: "first" });
  await press(page, "Next");
  await press(page.getByRole("row", { name: "n120" }), "Delete");
  await answer(page, "Delete");
  assert.equal(await redis.lindex("numbers", 0), "first");
  assert.deepEqual(await redis.lrange("numbers", 119, 120), ["n119", "n121"]);
  await choose(page, "events");
  await press(page, "Add");
  await answer(page, "Add", { Field: "kind", Value: "new" });
  await see(page, "kind: new");
});

test("a changed row keeps its deadline, and overwrites no other", async (context) => {
  await redis.hset("profile", "name", "ada", "city", "Paris");
  await redis.sadd("voters", "ann");
  const page = await visit(context, "keys");
  /** @param {string} verb @param {string} label */
  const refuseCity = async (verb, label) => {
    const dialog = page.getByRole("dialog");
    await dialog.getByRole("textbox", { name: label }).fill("city");
    await press(dialog, verb);
    await see(dialog, "A row has that name already.");
    await answer(page, "Cancel");
  };
  await choose(page, "profile");
  await press(page.getByRole("row", { name: "name ada" }), "Edit");
  await refuseCity("Save", "Field");
  await press(page, "Add");
  await refuseCity("Add", "Field");
  assert.deepEqual(await redis.hgetall("profile"), { name: "ada", city: "Paris" });

  await choose(page, "voters");
  await press(page.getByRole("row", { name: "ann" }), "Expiry");
  await answer(page, "Save", { "Seconds to live": "9000" });
  const deadline = await redis.call("SPEXPIRETIME", "voters", "MEMBERS", 1, "ann");
  assert.ok(Number(deadline) > Date.now());
  await press(page, "Edit");
  await answer(page, "Save", { Member: "anne" });
  assert.deepEqual(await redis.call("SPEXPIRETIME", "voters", "MEMBERS", 1, "anne"), deadline);

  await press(page, "Edit");
  await redis.del("voters");
  await press(page, "Save");
  await see(page, "That row has expired or been deleted.");
  assert.equal(await redis.exists("voters"), 0);
});

test("names that differ only in an ID are added up", async (context) => {
  for (const id of [1, 22, 333]) await redis.sadd(`article:${id}:votes`, "ann");
  await redis.mset("session:3f2a9c0e5b7d41aa", 1, "session:d41d8cd98f00b204", 2, "v2:a", 3);
  const page = await visit(context, "keys");
  await page.getByRole("row", { name: "article:<id>:votes 3" }).waitFor();
  const kinds = page.locator(".card", { hasText: "Kinds of key" }).locator("code");
  const names = await kinds.allInnerTexts();
  assert.deepEqual(names.toSorted(), ["article:<id>:votes", "session:<id>"]);
});

test("deleting a branch spares the keys that its name would match as a pattern", async (context) => {
  await redis.mset("a*:1", 1, "a*:2", 2, "ab:1", 3, "a*", 4);
  const page = await visit(context, "keys");
  await choose(page, "a*:");
  await press(page, "Delete branch");
  await answer(page, "Delete");
  await see(page, "Deleted 2 keys.");
  assert.deepEqual((await redis.keys("*")).toSorted(), ["a*", "ab:1"]);
});

test("a large database is estimated from a sample until all is scanned", async (context) => {
  await redis.mset(Array.from({ length: 40_000 }, (_, at) => [`item:${at}`, "x"]).flat());
  const page = await visit(context, "keys");
  await see(page, /From \d+% of the keys/);
  await see(page.locator(".figures"), /≈ (38|39|40|41)[.\d]* k/);
  await press(page, "Scan all");
  await seeFigure(page, "Keys", "40,000");
  await page.getByLabel("Search keys").fill("item:123");
  await press(page, "Search");
  await page.getByRole("heading", { name: "item:123 string" }).waitFor();
});

test("a scan can be stopped", async (context) => {
  await redis.mset(Array.from({ length: 5000 }, (_, at) => [`item:${at}`, "x"]).flat());
  const page = await visit(context, "pubsub");
  let release = () => {};
  const stopped = new Promise((resolve) => (release = () => resolve(undefined)));
  await page.routeWebSocket("**/resp", (browser) => {
    const server = browser.connectToServer();
    browser.onMessage(async (message) => {
      if (message.includes("SCANSIZES")) await stopped;
      server.send(message);
    });
  });
  await page.reload();
  await page.getByRole("link", { name: "Keys" }).click();
  await press(page, "Stop");
  release();
  await see(page, /From \d+% of the keys/);
});

test("the chosen database outlasts a lost connection, and a wrong one is refused", async (context) => {
  await redis.multi().select(2).mset("a", 1, "b", 2).select(0).set("c", 3).exec();
  const page = await visit(context, "keys");
  /** @param {string} number */
  const select = async (number) => {
    await page.getByLabel("Database").fill(number);
    await page.keyboard.press("Enter");
  };
  await select("2");
  await seeFigure(page, "Keys", "2");
  await select("999");
  await see(page, "out of range");

  await redis.call("CLIENT", "KILL", "TYPE", "normal");
  await redis.multi().select(2).set("d", 4).select(0).exec();
  await eventually(async () => {
    await press(page, "Search");
    return String(await redis.client("LIST")).includes("minium-console");
  });
  await seeFigure(page, "Keys", "3");
});
