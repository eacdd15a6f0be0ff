// A worker that loses no job. Run `npm ci`, then `node examples/queues/leases.js`.
import { Redis } from "ioredis";

/** @param {string} address */
async function send(address) {
  if (!address.includes("@")) throw new RangeError(`no such address: ${address}`);
}

const redis = new Redis(Number(process.env.REDIS_PORT ?? 6379), "127.0.0.1");
await redis.lpush("mail", "ada@example.com", "nobody", "lin@example.com");

// If this process dies, its job returns after 30 s. With BLOCK 0 it would wait for more.
const terms = ["mail", "RIGHT", 30_000, "BLOCK", 100, "DEAD", "mail:dead", "AFTER", 2];
for (;;) {
  const [job] = /** @type {[string, string, number][]} */ (await redis.call("QUEUE.TAKE", terms));
  if (!job) break;
  const [receipt, address, deliveries] = job;
  try {
    await send(address);
    await redis.call("QUEUE.ACK", "mail", receipt);
    console.log(`sent to ${address}`);
  } catch (error) {
    if (!(error instanceof RangeError)) throw error;
    await redis.call("QUEUE.NACK", "mail", receipt);
    console.log(`attempt ${deliveries}: ${error.message}`);
  }
}
await redis.quit();
