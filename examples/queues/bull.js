// A delayed Bull job. Run `npm ci`, then `node examples/queues/bull.js`.
import Queue from "bull";

const redis = { host: "127.0.0.1", port: Number(process.env.REDIS_PORT ?? 6379) };
const queue = new Queue("reminders", { redis });
queue.process(async (job) => `reminded ${job.data.user}`);

const job = await queue.add({ user: "ada" }, { delay: 200 });
console.log(await job.finished());
await queue.close();
