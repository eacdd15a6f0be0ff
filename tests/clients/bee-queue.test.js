// bee-queue has no priorities, rate limits, repeats or flows.
import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import Queue from "bee-queue";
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
 * @param {Queue.QueueSettings} [settings]
 */
function open(context, name, settings) {
  const queue = new Queue(name, { redis: address, activateDelayedJobs: true, ...settings });
  context.after(() => queue.close());
  const succeeded = () => eventually(async () => (await queue.checkHealth()).succeeded === 1);
  return { queue, succeeded };
}

test("a delayed job waits for its time", async (context) => {
  const { queue, succeeded } = open(context, "delays");
  const times = [Date.now()];
  queue.process(async () => times.push(Date.now()));
  await queue.createJob({}).delayUntil(times[0] + 300).save();
  await succeeded();
  assertGapsOfAtLeast(times, [300]);
});

test("a failing job is retried with exponential backoff", async (context) => {
  const { queue, succeeded } = open(context, "retries");
  /** @type {number[]} */
  const attempts = [];
  queue.process(succeedThirdTime(attempts));
  await queue.createJob({}).retries(2).backoff("exponential", 100).save();
  await succeeded();
  assertGapsOfAtLeast(attempts, [100, 200]);
});

test("a producer hears its job's progress and result", async (context) => {
  const { queue: producer } = open(context, "events", { isWorker: false });
  const job = await producer.createJob({ text: "你好" }).save();
  /** @type {unknown[]} */
  const story = [];
  job.on("progress", (progress) => story.push(progress));
  job.on("succeeded", (result) => story.push(result));

  open(context, "events").queue.process(async (taken) => {
    taken.reportProgress(50);
    return taken.data.text;
  });
  await eventually(() => story.length === 2);
  assert.deepEqual(story, [50, "你好"]);
});

test("a job is recovered after its worker is killed", async (context) => {
  const { queue, succeeded } = open(context, "stalls", { stallInterval: 500 });
  await queue.createJob({}).save();
  await killWorkerMidJob("bee-queue", queue.name);
  assert.equal((await queue.checkHealth()).active, 1);
  queue.process(async () => {});
  await queue.checkStalledJobs(200);
  await succeeded();
});

test("every accepted job completes although the server is killed", async (context) => {
  const { queue } = open(context, "crash", { stallInterval: 500, storeJobs: false });
  queue.on("error", ignore).process(2, () => sleep(10));
  queue.checkStalledJobs(200, ignore);
  await assertAcceptedJobsSurviveCrash(
    (id) => queue.createJob({}).setId(id).save(),
    async (id) => (await queue.getJob(id))?.status === "succeeded",
  );
});
