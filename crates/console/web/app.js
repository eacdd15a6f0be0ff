// Logging in, and the frame around the pages.

import { fromText, toText } from "./bytes.js";
import { Connection } from "./connection.js";
import { button, explain, fill, form, h, perform } from "./dom.js";
import { keysPage } from "./keys.js";
import { overviewPage } from "./overview.js";
import { pubsubPage } from "./pubsub.js";
import { queuesPage } from "./queues.js";
import { terminalPage } from "./terminal.js";

/** @import { Bytes } from "./bytes.js" */
/**
 * @typedef {object} Context what a page is given
 * @property {Connection} server
 * @property {AbortSignal} signal aborts when the user leaves the page
 * @property {() => Connection} connect gives another connection, which closes with the page
 */

/** @type {{ id: string, title: string, build: (context: Context) => HTMLElement }[]} */
const PAGES = [
  { id: "keys", title: "Keys", build: keysPage },
  { id: "overview", title: "Overview", build: overviewPage },
  { id: "queues", title: "Queues", build: queuesPage },
  { id: "pubsub", title: "Pub/sub", build: pubsubPage },
  { id: "command", title: "Command line", build: terminalPage },
];

const brand = () => h("div", "brand", h("img", { src: "icon.svg", alt: "" }), "Minium");

/** The password stays in this page's memory, and is stored nowhere. @param {Bytes[]} credentials */
async function logIn(credentials) {
  const server = new Connection({ credentials, database: 0 });
  await server.open();
  showConsole(server);
}

function showLogin(reason = "") {
  const user = h("input", { value: "default", autocomplete: "username", required: true });
  const password = h("input", { type: "password", autocomplete: "current-password" });
  const problem = h("p", { className: "error", role: "alert" }, reason);
  const submit = () =>
    logIn([user.value, password.value].map(fromText)).catch((error) =>
      fill(problem, explain(error)),
    );
  const fields = [h("label", "field", "User", user), h("label", "field", "Password", password)];
  const box = form(submit, brand(), ...fields, problem, h("button", "primary", "Log in"));
  box.className = "card stack login";
  fill(document.body, box);
  password.focus();
}

function switchTheme() {
  const { dataset } = document.documentElement;
  const preferred = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  dataset.theme = (dataset.theme ?? preferred) === "dark" ? "light" : "dark";
  localStorage.setItem("theme", dataset.theme);
}

/** @param {Connection} server */
function showConsole(server) {
  const [session, main, links] = [new AbortController(), h("main"), h("nav")];
  let visit = new AbortController();

  const showPage = () => {
    visit.abort();
    visit = new AbortController();
    const signal = AbortSignal.any([visit.signal, session.signal]);
    const connect = () => {
      const connection = new Connection(server.login);
      signal.addEventListener("abort", () => connection.close());
      return connection;
    };
    const page = PAGES.find(({ id }) => location.hash === `#${id}`) ?? PAGES[0];
    document.title = `${page.title} · Minium`;
    for (const link of links.querySelectorAll("a")) {
      link.ariaCurrent = link.hash === `#${page.id}` ? "page" : null;
    }
    fill(main, page.build({ server, signal, connect }));
  };

  const database = h("input", { type: "number", min: "0", value: "0", className: "database" });
  database.ariaLabel = "Database";
  const selectDatabase = async () => {
    try {
      // A connection keeps its database, so work that is under way cannot spill into the new one.
      const next = new Connection({ ...server.login, database: Number(database.value) });
      await next.open();
      server.close();
      server = next;
      showPage();
    } finally {
      database.value = String(server.login.database);
    }
  };
  database.addEventListener("change", () => perform(selectDatabase));
  const logOut = () => {
    session.abort();
    server.close();
    showLogin();
  };

  /** @param {KeyboardEvent} event */
  const shortcut = (event) => {
    const isBusy = document.querySelector("dialog, :is(input, textarea, select):focus");
    if (isBusy || event.ctrlKey || event.metaKey || event.altKey) return;
    const page = PAGES[Number(event.key) - 1];
    if (page) location.hash = page.id;
    else if (event.key === "/") main.querySelector("input")?.focus();
    else return;
    event.preventDefault();
  };
  addEventListener("keydown", shortcut, { signal: session.signal });
  addEventListener("hashchange", showPage, { signal: session.signal });

  const [user] = server.login.credentials;
  fill(links, ...PAGES.map(({ id, title }) => h("a", { href: `#${id}` }, title)));
  const tools = h(
    "div",
    "toolbar",
    h("label", "muted", "DB ", database),
    button("Theme", switchTheme),
    button(user ? `Log out ${toText(user)}` : "Log in", logOut),
  );
  fill(document.body, h("header", {}, brand(), links, tools), main);
  showPage();
}

const theme = localStorage.getItem("theme");
if (theme) document.documentElement.dataset.theme = theme;
logIn([]).catch((error) => showLogin(explain(error).startsWith("NOAUTH") ? "" : explain(error)));
