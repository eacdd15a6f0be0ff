// One process runs them all, one after the other, since they share the browser and the server.
await import("./keys.js");
await import("./queues.js");
await import("./live.js");
await import("./access.js");
