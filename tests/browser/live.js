import assert from "node:assert/strict";
import { test } from "node:test";
import { address, eventually } from "../clients/scenarios.js";
import { press, redis, see, seeFigure, visit } from "./visit.js";

test("the overview draws every chart, and lists slow commands and clients", async (context) => {
  await redis.config("SET", "slowlog-log-slower-than", 0);
  await redis.set("<i>slow</i>", 1);
  await redis.config("SET", "slowlog-log-slower-than", -1);
  const page = await visit(context, "overview");
  await see(page, "<i>slow</i>");
  await see(page, "minium-console");
  await seeFigure(page, "Role", "primary");
  await eventually(async () => {
    await redis.get("<i>slow</i>");
    return (await page.locator(".chart img:visible").count()) === 6;
  });
  assert.doesNotMatch(await page.locator("main").innerText(), /NaN|undefined/);
});

test("the overview follows replication in both roles", async (context) => {
  const port = Number(process.env.SPARE_PORT);
  const spare = redis.duplicate({ port });
  context.after(async () => {
    spare.disconnect();
    await redis.replicaof("NO", "ONE");
  });
  await spare.replicaof(address.host, address.port);
  const page = await visit(context, "overview");
  await seeFigure(page, "Replicas", "1");
  await see(page, /^online, \d+ B behind$/);

  await spare.replicaof("NO", "ONE");
  await redis.replicaof(address.host, port);
  await seeFigure(page, "Role", `replica of ${address.host}:${port}`);
  await seeFigure(page, "Link to the primary", "up");
});

test("a pattern is watched, and a message is published", async (context) => {
  const page = await visit(context, "pubsub");
  await page.getByLabel("Channel or pattern").fill("news.*");
  await press(page, "Watch");
  await see(page, "news.* ✕");
  await page.getByLabel("Channel", { exact: true }).fill("news.tea");
  await page.getByLabel("Message").fill("<b>你好</b>");
  await press(page, "Publish");
  await page.getByRole("row", { name: "news.tea <b>你好</b>" }).waitFor();
  await redis.publish("news.big", "x".repeat(1024 * 1024));
  await press(page.getByRole("row", { name: "news.big" }), "View");
  await see(page, "The first 256 KB of 1 MB");
  await press(page, "Close");
  await press(page, "Stop watching news.*");
  await eventually(async () => (await redis.publish("news.tea", "")) === 0);
});

test("the command line completes, runs and interrupts commands", async (context) => {
  const page = await visit(context, "keys");
  await see(page, "No keys yet");
  await page.keyboard.press("5");
  await page.getByLabel("Command").fill("hincrbyf");
  await see(page, "HINCRBYFLOAT");
  await page.keyboard.press("Tab");
  await page.keyboard.type('"a \\xff" price 1.5\n');
  await page.getByRole("log").getByText("1.5", { exact: true }).waitFor();
  assert.equal(await redis.hget(Buffer.from("a \xff", "latin1"), "price"), "1.5");

  await page.keyboard.type("BLPOP nothing 0\n");
  await eventually(async () => (await redis.info()).includes("blocked_clients:1"));
  await page.keyboard.press("Control+c");
  await page.keyboard.type("PING\n");
  await see(page, "PONG");
});

test("no page is wider than a phone", async (context) => {
  await redis.rpush("long ".repeat(50), "x".repeat(500));
  const page = await visit(context, "keys");
  await page.setViewportSize({ width: 375, height: 700 });
  for (const [name, content] of [
    ["Keys", "Largest keys"],
    ["Overview", "minium-console"],
    ["Queues", "xxx"],
    ["Pub/sub", "No messages yet"],
    ["Command line", "Type a command"],
  ]) {
    await page.getByRole("link", { name }).click();
    await see(page, content);
    assert.equal(await page.locator("main").evaluate((main) => main.scrollWidth), 375, name);
  }
});
