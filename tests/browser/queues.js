import assert from "node:assert/strict";
import { test } from "node:test";
import BeeQueue from "bee-queue";
import Bull from "bull";
import { Queue, Worker } from "bullmq";
import { address, eventually } from "../clients/scenarios.js";
import { answer, choose, press, redis, see, seeFigure, visit } from "./visit.js";

/** @param {{ data: { to: string } }} job */
async function bounce({ data }) {
  throw new Error(`<b>${data.to}</b> bounced`);
}

test("a list shows its waiting consumers and its depth", async (context) => {
  const page = await visit(context, "queues");
  await see(page, "No queues in this database");
  const consumer = redis.duplicate();
  context.after(() => consumer.disconnect());
  const popped = consumer.brpop("mail", 0);
  await seeFigure(page, "Waiting consumers", "1");
  await redis.lpush("mail", "a", "b", "c");
  await popped;
  await seeFigure(page, "Ready", "2");

  await redis.lpush("later", "a");
  await press(page, "Rescan");
  await choose(page, "later");
  await seeFigure(page, "Ready", "1");

  await redis.lpush("unscanned", "a", "b", "c", "d");
  await page.getByLabel("Filter queues").fill("unscanned");
  await choose(page, "unscanned");
  await seeFigure(page, "Ready", "4");
});

test("leases and dead letters are shown and requeued", async (context) => {
  await redis.lpush("mail", "first", "second", "held");
  const page = await visit(context, "queues");
  await seeFigure(page, "Ready", "3");

  await redis.call("QUEUE.TAKE", "mail", "RIGHT", 1, "COUNT", 2, "DEAD", "mail:dead", "AFTER", 1);
  await eventually(async () => (await redis.llen("mail:dead")) === 2);
  await redis.call("QUEUE.TAKE", "mail", "RIGHT", 600_000);
  const dead = await redis.lrange("mail:dead", 0, -1);

  await seeFigure(page, "Leased", "1");
  await see(page, "Dead letters in mail:dead");
  await press(page.getByRole("row", { name: "held" }), "Requeue");
  await answer(page, "Requeue");
  await press(page, "Requeue all");
  await answer(page, "Requeue");
  await seeFigure(page, "Ready", "3");
  assert.deepEqual(await redis.lrange("mail", 0, -1), [...dead, "held"]);
  assert.equal(await redis.exists("mail:dead"), 0);
});

test("delayed elements are shown, and counted on the Keys page", async (context) => {
  await redis.lpush("mail", "later");
  const taken = await redis.call("QUEUE.TAKE", "mail", "LEFT", 600_000);
  const [[receipt]] = /** @type {string[][]} */ (taken);
  await redis.call("QUEUE.NACK", "mail", receipt, "DELAY", 7_100_000);
  const page = await visit(context, "queues");
  await page.getByRole("row", { name: "later 1 1 h" }).waitFor();
  await page.getByRole("link", { name: "Keys" }).click();
  await see(page, "Largest keys");
  await choose(page, "mail");
  await seeFigure(page, "Leased or delayed", "1");
});

test("a stream shows each group's lag and pending entries", async (context) => {
  for (const id of ["1-1", "1-2", "1-3"]) await redis.xadd("orders", id, "item", `tea ${id}`);
  await redis.xgroup("CREATE", "orders", "billing", "0");
  await redis.xreadgroup("GROUP", "billing", "ada", "COUNT", 1, "STREAMS", "orders", ">");
  const page = await visit(context, "queues");
  await page.getByRole("row", { name: "billing 2 1 1 1-1" }).waitFor();
  await press(page.getByRole("row", { name: "1-1 ada" }), "View");
  await see(page.getByRole("dialog"), "tea 1-1");
});

test("the queues of BullMQ, Bull and bee-queue show their failed jobs", async (context) => {
  const bullMq = new Queue("one", { connection: address });
  const worker = new Worker("one", bounce, { connection: address });
  await bullMq.add("send", { to: "张三" });
  const bull = new Bull("two", { redis: address });
  bull.process(bounce);
  await bull.add({ to: "ada" });
  const bee = new BeeQueue("three", { redis: address });
  bee.process(bounce);
  await bee.createJob({ to: "lin" }).save();
  await eventually(
    async () => (await redis.exists("bull:one:failed", "bull:two:failed", "bq:three:failed")) === 3,
  );
  await Promise.all([worker, bullMq, bull, bee].map((part) => part.close()));

  const page = await visit(context, "queues");
  for (const [name, library, to] of [
    ["bull:one", "BullMQ", "张三"],
    ["bull:two", "Bull", "ada"],
    ["bq:three", "bee-queue", "lin"],
  ]) {
    await choose(page, name);
    await page.getByRole("heading", { name: `${name} ${library}`, exact: true }).waitFor();
    await seeFigure(page, "Failed", "1");
    await see(page, `<b>${to}</b> bounced`);
    await see(page, `{"to":"${to}"}`);
  }
  assert.equal(await page.locator(".row").count(), 3);
});
