import assert from "node:assert/strict";
import { once } from "node:events";
import { get } from "node:http";
import { networkInterfaces } from "node:os";
import { text } from "node:stream/consumers";
import { test } from "node:test";
import { choose, press, redis, see, seeFigure, visit } from "./visit.js";

test("a user sees and does only what the ACL allows", async (context) => {
  await redis.mset("app:name", "shop", "secret:a", 1, "secret:b", 2);
  await redis.lpush("secret:queue", "job");
  await redis.acl("SETUSER", "viewer", "on", ">pw", "~app:*", "+@read");
  await redis.config("SET", "requirepass", "secret");
  context.after(() => redis.config("SET", "requirepass", ""));

  const page = await visit(context, "keys");
  await page.getByLabel("User").fill("viewer");
  await press(page, "Log in");
  await see(page, "WRONGPASS");
  await page.getByLabel("Password").fill("pw");
  await press(page, "Log in");
  await seeFigure(page, "Keys", "1");
  await choose(page, "app:name");
  await press(page, "Delete");
  await press(page.getByRole("dialog"), "Delete");
  await see(page.getByRole("dialog"), "NOPERM");
  await press(page, "Cancel");
  assert.equal(await redis.get("app:name"), "shop");

  await page.getByRole("link", { name: "Queues" }).click();
  await see(page, "No queues in this database");
  await page.getByRole("link", { name: "Overview" }).click();
  await see(page, "This user may not see this");
});

const own = Object.values(networkInterfaces())
  .flat()
  .find((network) => network?.family === "IPv4" && !network.internal);

test("protected mode turns away a caller that is not on loopback", { skip: !own }, async () => {
  // The request goes to loopback too. Only its source is this machine's outer address.
  const route = { host: "127.0.0.1", port: process.env.CONSOLE_PORT, localAddress: own?.address };
  const [response] = await once(get({ ...route, path: "/metrics", agent: false }), "response");
  assert.equal(response.statusCode, 403);
  assert.match(await text(response), /^DENIED/);
});
