// The load of the BullMQ scenario: `node bench/bullmq.js PORT JOBS` adds jobs one by one, and
// exits once a worker has completed them all.
import { Queue, Worker } from "bullmq";

const CONCURRENCY = 50;

const [port, jobs] = process.argv.slice(2).map(Number);
const connection = { host: "127.0.0.1", port };
const queue = new Queue("jobs", { connection });
const worker = new Worker("jobs", async () => "sent", { connection, concurrency: CONCURRENCY });

let [added, completed] = [0, 0];
async function produce() {
  while (added < jobs) {
    await queue.add("mail", { to: "ada@example.com", number: added++ });
  }
}

const finished = new Promise((resolve, reject) => {
  worker.on("completed", () => ++completed === jobs && resolve(undefined));
  worker.on("error", reject);
});
await Promise.all([finished, ...Array.from({ length: CONCURRENCY }, produce)]);
await Promise.all([worker.close(), queue.close()]);
