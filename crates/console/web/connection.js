// A client connection to the server, carried by a WebSocket.

import { fromArray, toArray } from "./bytes.js";
import { Push, Reader, Refusal, encode } from "./resp.js";

/** @import { Bytes } from "./bytes.js" */
/** @import { Command } from "./resp.js" */
/** @typedef {{ credentials: Bytes[], database: number }} Login */

/** The server's limit on one message. */
const MESSAGE_BYTES = 256 * 1024;

/** Opens when it is first used, and again when it is used after a loss. */
export class Connection {
  /** Gets pushes, and replies that no call waits for. @type {(reply: any) => void} */
  onMessage = () => {};
  onLoss = () => {};
  login;
  /** @type {WebSocket | undefined} */
  #socket;
  /** @type {Promise<void> | undefined} */
  #ready;
  /** @type {{ resolve: (reply: any) => void, reject: (error: Error) => void }[]} */
  #waiting = [];

  /** @param {Login} login */
  constructor(login) {
    this.login = login;
  }

  /** Connects and logs in, unless that is done. */
  open() {
    this.#ready ??= this.#connect().catch((error) => {
      this.close();
      throw error;
    });
    return this.#ready;
  }

  /** Gives the reply, or throws if it is an error. @param {Command} command */
  async call(...command) {
    const [reply] = await this.batch([command]);
    return reply;
  }

  /** Like `call`, but an error reply gives `undefined`. @param {Command} command */
  async attempt(...command) {
    await this.open();
    const [reply] = await this.#exchange([command]);
    return reply instanceof Refusal ? undefined : reply;
  }

  /** Sends commands together, and throws if any fails. @param {Command[]} commands */
  async batch(commands) {
    await this.open();
    return checked(await this.#exchange(commands));
  }

  /** Runs commands as one transaction. Gives null if a watched key changed. @param {Command[]} commands */
  async atomically(commands) {
    const replies = (await this.batch([["MULTI"], ...commands, ["EXEC"]])).at(-1);
    return replies && checked(replies);
  }

  /** Sends a command whose replies go to `onMessage`. @param {Command} command */
  async send(command) {
    await this.open();
    this.#write([command]);
  }

  close() {
    this.#socket?.close();
    this.#socket = this.#ready = undefined;
    for (const { reject } of this.#waiting.splice(0)) {
      reject(new Error("The server cannot be reached."));
    }
  }

  async #connect() {
    const socket = new WebSocket(new URL("resp", location.href.replace(/^http/, "ws")));
    this.#socket = socket;
    socket.binaryType = "arraybuffer";
    const reader = new Reader((reply) => {
      if (this.#socket !== socket) return;
      const caller = reply instanceof Push ? undefined : this.#waiting.shift();
      if (caller) caller.resolve(reply);
      else this.onMessage(reply);
    });
    socket.addEventListener("message", ({ data }) => reader.feed(fromArray(new Uint8Array(data))));
    socket.addEventListener("close", () => {
      if (this.#socket !== socket) return;
      this.close();
      this.onLoss();
    });

    const { credentials, database } = this.login;
    const auth = credentials.length ? ["AUTH", ...credentials] : [];
    const greeting = [["HELLO", 3, ...auth, "SETNAME", "minium-console"]];
    socket.addEventListener("open", () => this.#write(greeting));
    checked([await this.#nextReply()]);
    // Looking at a key must not save it from eviction. A user who may not ask for that goes without.
    await this.#exchange([["CLIENT", "NO-TOUCH", "ON"]]);
    if (database) checked(await this.#exchange([["SELECT", database]]));
  }

  /** @param {Command[]} commands */
  #exchange(commands) {
    this.#write(commands);
    return Promise.all(commands.map(() => this.#nextReply()));
  }

  /** @returns {Promise<any>} */
  #nextReply() {
    return new Promise((resolve, reject) => this.#waiting.push({ resolve, reject }));
  }

  /** @param {Command[]} commands */
  #write(commands) {
    if (!this.#socket) throw new Error("The connection is closed.");
    const bytes = toArray(commands.map(encode).join(""));
    for (let at = 0; at < bytes.length; at += MESSAGE_BYTES) {
      this.#socket.send(bytes.subarray(at, at + MESSAGE_BYTES));
    }
  }
}

/** @param {any[]} replies */
function checked(replies) {
  const refusal = replies.find((reply) => reply instanceof Refusal);
  if (refusal) throw refusal;
  return replies;
}
