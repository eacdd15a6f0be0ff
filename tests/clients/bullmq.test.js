import assert from "node:assert/strict";
import { afterEach, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { FlowProducer, Queue, QueueEvents, Worker } from "bullmq";
import {
  address as connection,
  assertAcceptedJobsSurviveCrash,
  assertGapsOfAtLeast,
  eventually,
  ignore,
  killWorkerMidJob,
  succeedThirdTime,
} from "./scenarios.js";

/** @type {{close(): Promise<void>}[]} */
const opened = [];
afterEach(() => Promise.all(opened.splice(0).map((part) => part.close())));

/** @param {string} name */
function open(name) {
  const queue = new Queue(name, { connection });
  opened.push(queue);
  return {
    queue,
    /**
     * @param {import("bullmq").Processor} processor
     * @param {Partial<import("bullmq").WorkerOptions>} [options]
     */
    work(processor, options) {
      const worker = new Worker(name, processor, { connection, ...options });
      opened.push(worker);
      return worker;
    },
    /** @param {number} count */
    completed: (count) => eventually(async () => (await queue.getCompletedCount()) >= count),
  };
}

test("a delayed job waits for its time", async () => {
  const { queue, work, completed } = open("delays");
  const times = [Date.now()];
  work(async () => times.push(Date.now()));
  await queue.add("later", {}, { delay: 300 });
  await completed(1);
  assertGapsOfAtLeast(times, [300]);
});

test("jobs run by priority, then in the order they came", async () => {
  const { queue, work, completed } = open("priorities");
  for (const [name, priority] of Object.entries({ d: 2_000_000, b: 2, a: 1, c: 2 })) {
    await queue.add(name, {}, { priority });
  }
  let order = "";
  work(async (job) => (order += job.name));
  await completed(4);
  assert.equal(order, "abcd");
});

test("a failing job is retried with exponential backoff", async () => {
  const { queue, work, completed } = open("retries");
  /** @type {number[]} */
  const attempts = [];
  work(succeedThirdTime(attempts));
  await queue.add("flaky", {}, { attempts: 3, backoff: { type: "exponential", delay: 100 } });
  await completed(1);
  assertGapsOfAtLeast(attempts, [100, 200]);
});

test("a rate limit spreads jobs out", async () => {
  const { queue, work, completed } = open("limits");
  await queue.addBulk(Array.from({ length: 6 }, () => ({ name: "call", data: {} })));
  const start = Date.now();
  let end = start;
  work(async () => (end = Date.now()), { limiter: { max: 2, duration: 300 } });
  await completed(6);
  assertGapsOfAtLeast([start, end], [600]);
});

test("a scheduler repeats a job up to its limit", async () => {
  const { queue, work, completed } = open("repeats");
  work(async () => {});
  await queue.upsertJobScheduler("tick", { every: 100, limit: 3 });
  await completed(3);
  const counts = await queue.getJobCounts("completed", "delayed", "active");
  assert.deepEqual(counts, { completed: 3, delayed: 0, active: 0 });
});

test("a parent runs after its children and gets their results", async () => {
  const { queue, work, completed } = open("flows");
  const flows = new FlowProducer({ connection });
  opened.push(flows);
  work(async (job) => {
    const results = Object.values(await job.getChildrenValues());
    return results.reduce((sum, result) => sum + result, job.data.number);
  });
  /** @param {number} number */
  const node = (number) => ({ name: "sum", queueName: queue.name, data: { number } });
  const children = [node(10), { ...node(100), children: [node(1000)] }];
  await flows.add({ ...node(1), children, opts: { jobId: "root" } });
  await completed(4);
  assert.equal((await queue.getJob("root"))?.returnvalue, 1111);
});

test("events tell a job's story in order, and its worker is listed", async () => {
  const { queue, work } = open("events");
  const events = new QueueEvents(queue.name, { connection, lastEventId: "0" });
  opened.push(events);
  /** @type {unknown[]} */
  const story = [];
  events.on("waiting", () => story.push("waiting"));
  events.on("active", () => story.push("active"));
  events.on("progress", ({ data }) => story.push(data));
  events.on("completed", ({ returnvalue }) => story.push(returnvalue));

  work((job) => job.updateProgress(50).then(() => job.data));
  await queue.add("greet", { text: "你好", number: 7369125154852863 });
  await eventually(() => story.length === 4);
  assert.deepEqual(story, ["waiting", "active", 50, { text: "你好", number: 7369125154852863 }]);
  await eventually(async () => (await queue.getWorkersCount()) === 1);
});

test("a job is recovered after its worker is killed", async () => {
  const { queue, work, completed } = open("stalls");
  await queue.add("orphan", {}, { jobId: "orphan" });
  await killWorkerMidJob("bullmq", queue.name);
  assert.equal(await queue.getJobState("orphan"), "active");
  work(async () => {}, { stalledInterval: 200 });
  await completed(1);
  assert.equal((await queue.getJob("orphan"))?.stalledCounter, 1);
});

test("every accepted job completes although the server is killed", async () => {
  const { queue, work } = open("crash");
  queue.on("error", ignore);
  const recovery = { lockDuration: 2000, stalledInterval: 500, maxStalledCount: 100 };
  work(() => sleep(10), { concurrency: 2, ...recovery }).on("error", ignore);
  await assertAcceptedJobsSurviveCrash(
    (jobId) => queue.add("job", {}, { jobId }),
    async (id) => (await queue.getJobState(id)) === "completed",
  );
});
