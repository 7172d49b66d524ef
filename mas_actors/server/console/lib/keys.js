// Keys that work on every page. None of them changes a run.

import { h } from "./dom.js";
import { inboxLink, runsLink } from "./routes.js";
import { dialog } from "./widgets.js";

const KEYS = {
  r: ["Go to the runs", () => location.assign(runsLink())],
  i: ["Go to the inbox", () => location.assign(inboxLink())],
  j: ["Next run, request or step", () => move(1)],
  k: ["Previous run, request or step", () => move(-1)],
  "/": ["Search the runs", () => document.querySelector("[type=search]")?.focus()],
  "?": ["Show these keys", showKeys],
};

export function listenForKeys() {
  addEventListener("keydown", (event) => {
    const isTyping = event.target.closest("input, textarea, select, dialog");
    const isChord = event.ctrlKey || event.metaKey || event.altKey;
    if (isTyping || isChord || event.defaultPrevented || !Object.hasOwn(KEYS, event.key)) return;
    event.preventDefault();
    KEYS[event.key][1]();
  });
}

export function showKeys() {
  const rows = Object.entries(KEYS).map(([key, [meaning]]) => [
    h("dt", {}, h("kbd", {}, key)),
    h("dd", {}, meaning),
  ]);
  dialog({ title: "Keys", fields: h("dl.keys", {}, rows) });
}

function move(by) {
  const stops = [...document.querySelectorAll("[data-stop]")];
  const place = stops.findIndex((stop) => stop.contains(document.activeElement));
  stops[Math.max(place + by, 0)]?.focus();
}
