// Everything that waits for a person, oldest first.

import { get } from "../lib/api.js";
import { fill, h, slot } from "../lib/dom.js";
import { countOfWaits, whole } from "../lib/format.js";
import { poll } from "../lib/poll.js";
import { inboxLink, runLink } from "../lib/routes.js";
import { badFilterNotice, notice, pager, tab, tabBar } from "../lib/widgets.js";
import { Deck, dealt } from "../needs/deck.js";

const PAGE_SIZE = 20;
const KINDS = {
  resolution: "Uncertain calls",
  approval: "Approvals",
  input: "Questions",
  signal: "Signals",
};

export function inboxPage(query, signal) {
  const kind = query.get("kind");
  const after = query.get("after");
  const deck = new Deck({ namesRun: true, onAnswer: () => hurry() });
  const message = h("div");
  const links = h("div.pager");
  const showMessage = slot(message, ({ isEmpty, crowded }) =>
    isEmpty ? emptyNotice(query) : crowded.map(overflow),
  );
  const showLinks = slot(links, (next) =>
    pager(
      ["Oldest", after && inboxLink({ kind })],
      ["Newer", next && inboxLink({ kind, after: next })],
    ),
  );

  async function refresh() {
    const { runs, next } = await get("v1/inbox", { kind, after, limit: PAGE_SIZE }, signal);
    const isCovered = (run) =>
      !next || run.id === next || run.created_at < runs.at(-1).run.created_at;
    deck.show(runs, isCovered);
    const crowded = runs
      .map(({ run, pending }) => ({ id: run.id, more: pending.length - dealt(pending).length }))
      .filter(({ more }) => more > 0);
    showMessage({ isEmpty: deck.isEmpty, crowded });
    showLinks(next);
  }

  const hurry = poll(signal, refresh, (refusal) => fill(message, badFilterNotice(refusal)));
  const { element: tabs, showCounts } = kindTabs(kind);
  const heading = h("header.heading", {}, h("h1", {}, "Inbox"));
  return {
    title: "Inbox",
    element: h("section.page", {}, heading, tabs, deck.element, message, links),
    showCounts,
  };
}

function kindTabs(current) {
  const badges = new Map(
    Object.keys(KINDS).map((kind) => [kind, h("span.count", { "data-kind": kind })]),
  );
  const tabs = [...badges].map(([kind, badge]) =>
    tab(inboxLink({ kind }), kind === current, KINDS[kind], badge),
  );
  return {
    element: tabBar("Kind", tab(inboxLink(), !current, "All"), tabs),
    showCounts: (counts) =>
      badges.forEach((badge, kind) => fill(badge, countOfWaits(counts[kind]))),
  };
}

function overflow({ id, more }) {
  return h(
    "p.more",
    {},
    `${whole(more)} more in `,
    h("a.mono", { href: runLink(id) }, id),
    " will appear as you answer.",
  );
}

function emptyNotice(query) {
  if (query.size)
    return notice("Nothing here waits", h("a", { href: inboxLink() }, "Show the whole inbox"));
  return notice("Nothing needs you", "Questions, approvals and uncertain calls appear here.");
}
