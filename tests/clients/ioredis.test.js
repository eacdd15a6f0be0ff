import assert from "node:assert/strict";
import { once } from "node:events";
import { test } from "node:test";
import { Redis } from "ioredis";
import { address, crashServer, eventually, ignore } from "./scenarios.js";

/** @param {import("node:test").TestContext} context */
function connect(context) {
  const redis = new Redis(address).on("error", ignore);
  context.after(() => redis.disconnect());
  return redis;
}

test("each data type comes back as JavaScript expects", async (context) => {
  const redis = connect(context);
  const bytes = Buffer.from([0, 255, 13, 10]);
  await redis.set("bytes", bytes);
  await redis.hset("user", { name: "张三", age: 30 });
  await redis.zadd("scores", 1.5, "ada", "+inf", "lin");
  await redis.xadd("log", "1-1", "level", "info");

  assert.deepEqual(await redis.getBuffer("bytes"), bytes);
  assert.deepEqual(await redis.hgetall("user"), { name: "张三", age: "30" });
  assert.equal(await redis.zscore("scores", "ada"), "1.5");
  assert.deepEqual(await redis.xrange("log", "-", "+"), [["1-1", ["level", "info"]]]);
  await assert.rejects(redis.incr("user"), /WRONGTYPE/);
});

test("a transaction runs, unless its watched key changes", async (context) => {
  const [redis, rival] = [connect(context), connect(context)];
  assert.deepEqual(await redis.multi().incr("balance").exec(), [[null, 1]]);
  await redis.watch("balance");
  await rival.incr("balance");
  assert.equal(await redis.multi().incr("balance").exec(), null);
});

test("a scan stream finds every key that a pipeline wrote", async (context) => {
  const redis = connect(context);
  const keys = Array.from({ length: 2000 }, (_, number) => `item:${number}`);
  await redis.pipeline(keys.map((key) => ["set", key, "x"])).exec();
  const pages = await redis.scanStream({ match: "item:*", count: 100 }).toArray();
  assert.deepEqual(new Set(pages.flat()), new Set(keys));
});

test("data and subscriptions are back after the server is killed", async (context) => {
  const [redis, subscriber] = [connect(context), connect(context)];
  await subscriber.psubscribe("news.*");
  await redis.set("greeting", "hello");
  await crashServer();

  await eventually(async () => Number(await redis.pubsub("NUMPAT")) === 1);
  const message = once(subscriber, "pmessage");
  await redis.publish("news.uk", `${await redis.get("greeting")} again`);
  assert.deepEqual(await message, ["news.*", "news.uk", "hello again"]);
});
