// The Pub/sub page: watch channels and patterns, and publish.

import { detached, fromText, preview } from "./bytes.js";
import { inspect } from "./dialog.js";
import { button, card, empty, explain, failure, fill, form, h, input } from "./dom.js";
import { keyed, poll, refill, table, toast } from "./dom.js";
import { count, counted, size } from "./format.js";
import { Push, Refusal, pairs } from "./resp.js";

/** @import { Context } from "./app.js" */
/** @import { Bytes } from "./bytes.js" */

const KEPT_MESSAGES = 200;
const KEPT_MESSAGE_BYTES = 256 * 1024;
const LISTED_CHANNELS = 50;
const REDRAW_MILLIS = 250;
const CHANNELS_MILLIS = 3000;

/** @param {Context} context */
export function pubsubPage({ server, signal, connect }) {
  const listener = connect();
  /** The command that ends each subscription, by its name. @type {Map<Bytes, string>} */
  const watched = new Map();
  /** Newest first. @type {{ number: number, at: Date, channel: Bytes, message: Bytes, bytes: number }[]} */
  let messages = [];
  let [received, drawn, isPaused] = [0, -1, false];
  const [chips, feed, channels, tally] = [
    h("div", "toolbar"),
    h("div"),
    h("div"),
    h("span", "muted grow"),
  ];

  const drawChips = () => {
    const buttons = [...watched].map(([name, command]) => {
      const chip = button(`${preview(name)} ✕`, () => listener.send([command, name]), "chip");
      return Object.assign(chip, { ariaLabel: `Stop watching ${preview(name)}` });
    });
    fill(chips, ...buttons);
  };
  listener.onLoss = () => {
    watched.clear();
    drawChips();
    toast("The connection was lost, so nothing is being watched.", "error");
  };
  listener.onMessage = (reply) => {
    if (reply instanceof Refusal) toast(explain(reply), "error");
    if (!(reply instanceof Push)) return;
    const [kind, name] = reply;
    if (kind.endsWith("message")) {
      const [channel, message] = reply.slice(-2);
      received++;
      messages.unshift({
        number: received,
        at: new Date(),
        channel,
        message: detached(message.slice(0, KEPT_MESSAGE_BYTES)),
        bytes: message.length,
      });
      messages.length = Math.min(messages.length, KEPT_MESSAGES);
      return;
    }
    if (kind.endsWith("unsubscribe")) watched.delete(name);
    else watched.set(name, kind.replace("subscribe", "unsubscribe"));
    drawChips();
  };

  const drawFeed = async () => {
    if (drawn === received) return;
    fill(tally, `${counted(received, "message")} received`);
    if (isPaused) return;
    drawn = received;
    const rows = messages.map(({ number, at, channel, message, bytes }) => {
      const label =
        bytes > message.length ? `The first ${size(message.length)} of ${size(bytes)}` : "Message";
      const view = button("View", () => inspect(preview(channel), [[label, message]]));
      const texts = [channel, message].map((bytes) => h("code", {}, preview(bytes)));
      return [at.toLocaleTimeString(), ...texts, h("div", "actions", keyed(String(number), view))];
    });
    const quiet = empty(
      "No messages yet",
      "Watch a channel, or a pattern such as news.*, and they appear here.",
    );
    refill(feed, [rows.length ? table(["Time", "Channel", "Message", ""], rows) : quiet]);
  };
  const drawChannels = async () => {
    /** @type {Bytes[]} */
    const names = (await server.call("PUBSUB", "CHANNELS")).toSorted().slice(0, LISTED_CHANNELS);
    const counts = await server.call("PUBSUB", "NUMSUB", ...names);
    const rows = [...(counts instanceof Map ? counts : pairs(counts))].map(
      ([name, subscribers]) => [
        keyed(
          name,
          button(preview(name), () => listener.send(["SUBSCRIBE", name]), "link"),
        ),
        count(subscribers),
      ],
    );
    refill(channels, [table(["Channel", "Subscribers"], rows, "No channel has a subscriber.")]);
  };
  poll(REDRAW_MILLIS, signal, drawFeed, (error) => fill(feed, failure(error)));
  poll(CHANNELS_MILLIS, signal, drawChannels, (error) => fill(channels, failure(error)));

  const topic = Object.assign(input("Channel or pattern"), { required: true });
  const watch = async () => {
    await listener.send([
      /[*?[]/.test(topic.value) ? "PSUBSCRIBE" : "SUBSCRIBE",
      fromText(topic.value),
    ]);
    topic.value = "";
  };
  const [target, text] = [Object.assign(input("Channel"), { required: true }), input("Message")];
  const publish = async () => {
    const receivers = await server.call("PUBLISH", fromText(target.value), fromText(text.value));
    toast(`Sent to ${counted(receivers, "subscriber")}.`);
  };
  const pause = button("Pause", () => {
    isPaused = !isPaused;
    fill(pause, isPaused ? "Resume" : "Pause");
  });
  const clear = button("Clear", () => ([messages, received, drawn] = [[], 0, -1]));

  const side = h(
    "div",
    "side",
    h("h2", {}, "Watch"),
    form(watch, topic, h("button", "primary", "Watch")),
    chips,
    h("h2", {}, "Publish"),
    form(publish, target, text, h("button", {}, "Publish")),
    h("h2", {}, "Active channels"),
    channels,
  );
  const detail = h(
    "div",
    "detail stack",
    h("div", "toolbar", tally, pause, clear),
    card("Messages", feed),
  );
  return h("div", "split", side, detail);
}
