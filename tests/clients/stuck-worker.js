// Takes one job, tells its parent, and never finishes it.
import { address } from "./scenarios.js";

const [library, name] = process.argv.slice(2);
const hang = () => new Promise(() => process.send?.("stuck"));

if (library === "bullmq") {
  const { Worker } = await import("bullmq");
  await new Worker(name, hang, { connection: address, lockDuration: 1000, autorun: false }).run();
} else if (library === "bull") {
  const { default: Queue } = await import("bull");
  await new Queue(name, { redis: address, settings: { lockDuration: 1000 } }).process(hang);
} else {
  const { default: Queue } = await import("bee-queue");
  new Queue(name, { redis: address, stallInterval: 1000 }).process(hang);
}
