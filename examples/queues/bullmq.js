// A BullMQ queue with a retry. Run `npm ci`, then `node examples/queues/bullmq.js`.
import { Queue, QueueEvents, Worker } from "bullmq";

const connection = { host: "127.0.0.1", port: Number(process.env.REDIS_PORT ?? 6379) };
const queue = new Queue("mail", { connection });
const events = new QueueEvents("mail", { connection, lastEventId: "0" });
const worker = new Worker(
  "mail",
  async (job) => {
    if (job.attemptsMade === 0) throw new Error("the mail server is busy");
    return `sent to ${job.data.to} on attempt ${job.attemptsStarted}`;
  },
  { connection },
);

const job = await queue.add("welcome", { to: "ada" }, { attempts: 3, backoff: 100 });
console.log(await job.waitUntilFinished(events));
await Promise.all([worker.close(), events.close(), queue.close()]);
