// Keeps a page fresh for as long as it is shown, through outages.

import { Refusal } from "./api.js";

const EVERY = 2500;
const AT_MOST_EVERY = 200;

/**
 * Calls `refresh` until `signal` aborts. A refusal that trying again would not change goes to
 * `onRefusal`. Returns a function that asks for the next call to come soon.
 */
export function poll(signal, refresh, onRefusal) {
  let hurry = new AbortController();
  (async () => {
    while (await isShown(signal)) {
      hurry = new AbortController();
      try {
        await refresh();
        showConnection("");
      } catch (error) {
        if (signal.aborted) return;
        if (onRefusal && error instanceof Refusal && error.status < 500) return onRefusal(error);
        showConnection(error instanceof Refusal ? error.message : "the server cannot be reached");
      }
      await sleep(AT_MOST_EVERY, signal);
      await sleep(EVERY, AbortSignal.any([signal, hurry.signal]));
    }
  })();
  return () => hurry.abort();
}

/** Waits while the tab is hidden. False once the page has been left. */
export async function isShown(signal) {
  while (document.hidden && !signal.aborted) {
    await new Promise((wake) =>
      document.addEventListener("visibilitychange", wake, { once: true }),
    );
  }
  return !signal.aborted;
}

/** It ends early if `signal` aborts. */
export function sleep(milliseconds, signal) {
  return new Promise((resolve) => {
    const timer = setTimeout(wake, signal.aborted ? 0 : milliseconds);
    signal.addEventListener("abort", wake);
    function wake() {
      clearTimeout(timer);
      signal.removeEventListener("abort", wake);
      resolve();
    }
  });
}

function showConnection(problem) {
  document.getElementById("connection").textContent = problem && `Reconnecting: ${problem}`;
}
