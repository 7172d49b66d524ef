// Feeds a run's events to its history, and takes the stream up again wherever it broke off.

import { events } from "../lib/api.js";
import { isShown, sleep } from "../lib/poll.js";

const TRY_AGAIN_AFTER = 2000;
const LARGE_BATCH = 500;

/** Returns a function that cuts short the pause before the next try. */
export function follow(id, history, signal, onEvents) {
  let hurry = new AbortController();

  async function read() {
    // A browser has only six connections to a server, so a hidden tab gives its own up.
    const hidden = new AbortController();
    const until = AbortSignal.any([signal, hidden.signal]);
    document.addEventListener("visibilitychange", () => hidden.abort(), { signal: until });
    let isNew = true;
    try {
      for await (const batch of events(id, history.seq, until)) {
        if (isNew) history.forgetDrafts();
        isNew = false;
        for (const event of batch) history.add(event);
        onEvents(batch);
        if (batch.length > LARGE_BATCH) await sleep(0, until); // The page is drawn meanwhile.
      }
    } catch (error) {
      // The page's own polling reports an outage.
      if (!until.aborted) console.warn("the stream of events broke off", error);
    } finally {
      hidden.abort();
    }
  }

  (async () => {
    while (!history.isFinal && (await isShown(signal))) {
      await read();
      hurry = new AbortController();
      await sleep(TRY_AGAIN_AFTER, AbortSignal.any([signal, hurry.signal]));
    }
  })();
  return () => hurry.abort();
}
