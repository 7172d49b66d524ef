// One run. Its events are read once and then followed; the rest comes from a view without attempts.

import { get, runPath } from "../lib/api.js";
import { fill, h, slot } from "../lib/dom.js";
import { sentence, whole } from "../lib/format.js";
import { poll } from "../lib/poll.js";
import { runsLink } from "../lib/routes.js";
import { payload } from "../lib/values.js";
import { notice } from "../lib/widgets.js";
import { needsAPerson } from "../needs/cards.js";
import { Deck, dealt } from "../needs/deck.js";
import { runActions } from "../run/actions.js";
import { follow } from "../run/follow.js";
import { meters } from "../run/meters.js";
import { banners, facts, title } from "../run/summary.js";
import { Workbench, panel } from "../run/workbench.js";

const LINGER = 1500;

export function runPage(id, leaving) {
  const pruned = new AbortController();
  const signal = AbortSignal.any([leaving, pruned.signal]);
  const element = h("section.page.run");
  let page;

  async function refresh() {
    const run = await get(runPath(id), { attempts: false }, signal);
    if (run.absent.attempts === "expired") {
      fill(
        element,
        h("header.heading", {}, title(run)),
        notice("This run has been pruned", "Its events, input and output are gone."),
      );
      return pruned.abort();
    }
    page ??= await open(id, element, signal, () => hurry());
    page.show(run);
  }

  const hurry = poll(signal, refresh, (refusal) => {
    const back = h("a", { href: runsLink() }, "Show all runs");
    fill(element, notice("This run cannot be shown", sentence(refusal.message), " ", back));
  });
  return { title: id, element };
}

async function open(id, element, signal, hurry) {
  const outline = await get(runPath(id, "outline"), {}, signal);
  const bench = new Workbench(outline, signal);
  const deck = new Deck({ namesRun: false, onAnswer: hurry, linger: LINGER });
  const parts = {
    title: part("div.title", title),
    facts: part("div.facts", facts),
    meters: part("div.meters", meters),
    banners: part("div.banners", banners),
    more: part("p.more", (count) => count > 0 && `${whole(count)} more will appear as you answer.`),
    input: part("div.body", (created) => payload(created, "input")),
    output: part("div.body", (run) => payload(run, "output")),
  };
  const buttons = h("div.buttons");
  const showActions = runActions(buttons, { outline, history: bench.history, onChange: hurry });
  fill(
    element,
    h("header.heading", {}, parts.title.element, buttons),
    [parts.facts, parts.meters, parts.banners, deck, parts.more, bench].map((each) => each.element),
    h(
      "div.payloads",
      {},
      panel("Input", parts.input.element),
      panel("Output", parts.output.element),
    ),
  );
  const reconnect = follow(id, bench.history, signal, (events) => {
    bench.redraw();
    if (events[0]?.seq === 1) parts.input.show(bench.history.created);
    if (events.some((event) => event.kind !== "model.delta")) hurry();
  });

  let lastStatus;
  function show(run) {
    const { status, spend, caps, absent, error, pending, output } = run;
    const needs = pending.filter(needsAPerson);
    parts.title.show({ id, status });
    showActions(run);
    parts.facts.show({ ...run, spend: null, pending: null, output: null });
    parts.meters.show({ spend, caps, absent, status });
    parts.banners.show({
      status,
      error,
      absent,
      pending: pending.filter((item) => !needsAPerson(item)),
      source: run.labels.forked_from,
      saved: spend.saved,
    });
    deck.show([{ run, pending: needs }]);
    parts.more.show(needs.length - dealt(needs).length);
    parts.output.show({ output, absent });
    bench.showRun(run);
    if (status !== lastStatus) reconnect();
    lastStatus = status;
  }
  return { show };
}

function part(selector, draw) {
  const element = h(selector);
  return { element, show: slot(element, draw) };
}
