// A bee-queue job and its result. Run `npm ci`, then `node examples/queues/bee-queue.js`.
import { once } from "node:events";
import Queue from "bee-queue";

const redis = { host: "127.0.0.1", port: Number(process.env.REDIS_PORT ?? 6379) };
const queue = new Queue("sums", { redis });

const job = await queue.createJob({ x: 2, y: 3 }).save();
queue.process(async ({ data }) => data.x + data.y);
const [sum] = await once(job, "succeeded");
console.log(`2 + 3 = ${sum}`);
await queue.close();
