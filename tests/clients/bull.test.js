import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import Queue from "bull";
import {
  address,
  assertAcceptedJobsSurviveCrash,
  assertGapsOfAtLeast,
  eventually,
  ignore,
  killWorkerMidJob,
  succeedThirdTime,
} from "./scenarios.js";

/**
 * @param {import("node:test").TestContext} context
 * @param {string} name
 * @param {Queue.QueueOptions} [options]
 */
function open(context, name, options) {
  const queue = new Queue(name, { redis: address, ...options });
  context.after(() => queue.close());
  /** @param {number} count */
  const completed = (count) => eventually(async () => (await queue.getCompletedCount()) >= count);
  return { queue, completed };
}

test("a delayed job waits for its time", async (context) => {
  const { queue, completed } = open(context, "delays");
  const times = [Date.now()];
  queue.process(async () => times.push(Date.now()));
  await queue.add({}, { delay: 300 });
  await completed(1);
  assertGapsOfAtLeast(times, [300]);
});

test("jobs run by priority, then in the order they came", async (context) => {
  const { queue, completed } = open(context, "priorities");
  for (const [letter, priority] of Object.entries({ d: 9, b: 2, a: 1, c: 2 })) {
    await queue.add({ letter }, { priority });
  }
  let order = "";
  queue.process(async (job) => (order += job.data.letter));
  await completed(4);
  assert.equal(order, "abcd");
});

test("a failing job is retried with backoff", async (context) => {
  const { queue, completed } = open(context, "retries");
  /** @type {number[]} */
  const attempts = [];
  queue.process(succeedThirdTime(attempts));
  await queue.add({}, { attempts: 3, backoff: { type: "exponential", delay: 100 } });
  await completed(1);
  assertGapsOfAtLeast(attempts, [100, 300]);
});

test("a rate limit spreads jobs out", async (context) => {
  const { queue, completed } = open(context, "limits", { limiter: { max: 2, duration: 300 } });
  await queue.addBulk(Array.from({ length: 6 }, () => ({ data: {} })));
  const start = Date.now();
  let end = start;
  queue.process(async () => (end = Date.now()));
  await completed(6);
  assertGapsOfAtLeast([start, end], [300]);
});

test("a repeatable job runs up to its limit", async (context) => {
  const { queue, completed } = open(context, "repeats");
  queue.process(async () => {});
  await queue.add({}, { repeat: { every: 100, limit: 3 } });
  await completed(3);
  assert.deepEqual([await queue.getCompletedCount(), await queue.getDelayedCount()], [3, 0]);
});

test("another connection hears a job's progress and result, and finds its worker", async (context) => {
  const { queue } = open(context, "events");
  const { queue: listener } = open(context, "events");
  /** @type {unknown[]} */
  const story = [];
  listener.on("global:progress", (_id, progress) => story.push(progress));
  listener.on("global:completed", (_id, result) => story.push(JSON.parse(result)));
  await eventually(async () => {
    const [, listeners] = await queue.client.pubsub("NUMSUB", queue.toKey("completed"));
    return listeners === 1;
  });

  queue.process((job) => job.progress(50).then(() => job.data.text));
  await queue.add({ text: "你好" });
  await eventually(() => story.length === 2);
  assert.deepEqual(story, [50, "你好"]);
  await eventually(async () => (await listener.getWorkers()).length > 0);
});

test("a job is recovered after its worker is killed", async (context) => {
  const { queue, completed } = open(context, "stalls", { settings: { stalledInterval: 200 } });
  const job = await queue.add({});
  await killWorkerMidJob("bull", queue.name);
  assert.equal(await job.getState(), "active");
  queue.process(async () => {});
  await completed(1);
});

test("every accepted job completes although the server is killed", async (context) => {
  const settings = { lockDuration: 2000, stalledInterval: 500, maxStalledCount: 100 };
  const { queue } = open(context, "crash", { settings });
  queue.on("error", ignore).process(2, () => sleep(10));
  await assertAcceptedJobsSurviveCrash(
    (jobId) => queue.add({}, { jobId }),
    async (id) => (await (await queue.getJob(id))?.getState()) === "completed",
  );
});
