// What the tests of all the Node libraries share.
import assert from "node:assert/strict";
import { fork } from "node:child_process";
import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { Redis } from "ioredis";

export const address = { host: "127.0.0.1", port: Number(process.env.REDIS_PORT) };

/** Only a failing test waits this long, in milliseconds. */
const PATIENCE = 60_000;

/** For a server that is down on purpose. */
export const ignore = () => {};

/** @param {() => unknown} condition polled until it gives, or resolves to, something true */
export async function eventually(condition) {
  const deadline = Date.now() + PATIENCE;
  while (!(await condition())) {
    assert.ok(Date.now() < deadline, `still false: ${condition}`);
    await sleep(20);
  }
}

/** Has the server killed with SIGKILL, and waits until it is back. */
export async function crashServer() {
  const witness = new Redis(address).on("error", ignore);
  const isReady = () => new Promise((resolve) => witness.once("ready", resolve));
  await isReady();
  console.log("kill -9 the server");
  await isReady();
  witness.disconnect();
}

/**
 * Crashes the server while jobs are added and processed. Every job that was accepted must complete.
 * @param {(id: string) => Promise<unknown>} add
 * @param {(id: string) => Promise<boolean>} isCompleted as the server remembers it
 */
export async function assertAcceptedJobsSurviveCrash(add, isCompleted) {
  /** @type {string[]} */
  const accepted = [];
  let target = Infinity;
  const produce = async () => {
    for (let number = 0; accepted.length < target; number++) {
      const id = `job-${number}`;
      await add(id).then(() => accepted.push(id), ignore);
      await sleep(2);
    }
  };

  const producer = produce();
  await eventually(() => accepted.length >= 50);
  await crashServer();
  target = accepted.length + 50;
  await producer;
  for (const id of accepted) {
    await eventually(() => isCompleted(id));
  }
}

/**
 * Has another process take a job and be killed while it holds it.
 * @param {"bullmq" | "bull" | "bee-queue"} library
 * @param {string} queue
 */
export async function killWorkerMidJob(library, queue) {
  const worker = fork(new URL("stuck-worker.js", import.meta.url), [library, queue]);
  await once(worker, "message", { signal: AbortSignal.timeout(PATIENCE) }).finally(() =>
    worker.kill("SIGKILL"),
  );
  await once(worker, "exit");
}

/**
 * Asserts that each time is at least so much later than the one before.
 * @param {number[]} times
 * @param {number[]} gaps
 */
export function assertGapsOfAtLeast(times, gaps) {
  assert.equal(times.length, gaps.length + 1);
  gaps.forEach((gap, index) => assert.ok(times[index + 1] - times[index] >= gap, `${times}`));
}

/**
 * A processor that fails until its third attempt.
 * @param {number[]} attempts gets the time of each attempt
 */
export function succeedThirdTime(attempts) {
  return async () => {
    if (attempts.push(Date.now()) < 3) throw new Error("not yet");
    return "done";
  };
}
