// Chooses the page from the address, and keeps the bar above it up to date.

import { get } from "./lib/api.js";
import { fill } from "./lib/dom.js";
import { countOfWaits } from "./lib/format.js";
import { isExact } from "./lib/json.js";
import { listenForKeys, showKeys } from "./lib/keys.js";
import { poll } from "./lib/poll.js";
import { currentRoute } from "./lib/routes.js";
import { session } from "./lib/session.js";
import { notice } from "./lib/widgets.js";
import { inboxPage } from "./pages/inbox.js";
import { runPage } from "./pages/run.js";
import { runsPage } from "./pages/runs.js";
import { signInPage } from "./pages/sign-in.js";

const main = document.querySelector("main");
const byId = (id) => document.getElementById(id);
let leaving = new AbortController();

function showPage() {
  leaving.abort();
  leaving = new AbortController();
  const { signal } = leaving;
  document.querySelector("dialog")?.close();
  document.querySelector("nav").hidden = session.isRefused;
  byId("sign-out").hidden = !session.token;
  const { title, element } = session.isRefused ? signInPage() : pageAtAddress(signal);
  document.title = `${title} · mas-actors`;
  fill(main, element);
  (main.querySelector("[autofocus]") ?? main).focus({ preventScroll: true });
  scrollTo(0, 0);
}

function pageAtAddress(signal) {
  const { section, id, query } = currentRoute();
  const isInbox = section === "inbox";
  byId("to-runs").ariaCurrent = isInbox ? null : "page";
  byId("to-inbox").ariaCurrent = isInbox ? "page" : null;
  let page;
  if (isInbox) page = inboxPage(query, signal);
  else page = id ? runPage(id, signal) : runsPage(query, signal);
  poll(signal, async () => {
    const counts = await get("v1/inbox/counts", {}, signal);
    byId("inbox-count").textContent = countOfWaits(...Object.values(counts));
    page.showCounts?.(counts);
  });
  return page;
}

if (isExact) {
  addEventListener("hashchange", showPage);
  session.addEventListener("change", showPage);
  byId("sign-out").addEventListener("click", () => session.signOut());
  byId("keys").addEventListener("click", showKeys);
  listenForKeys();
  showPage();
} else {
  fill(main, notice("This browser is too old", "It would round large numbers. Use a newer one."));
}
