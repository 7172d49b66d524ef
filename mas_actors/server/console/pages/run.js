// One run. Its events are read once and then followed; the rest comes from a view without attempts.

import { get, runPath } from "../lib/api.js";
import { fill, h, slot } from "../lib/dom.js";
import { sentence, whole } from "../lib/format.js";
import { poll } from "../lib/poll.js";
import { runsLink } from "../lib/routes.js";
import { payload } from "../lib/values.js";
import { notice } from "../lib/widgets.js";
import { needsAPerson } from "../needs/cards.js";
import { Deck } from "../needs/deck.js";
import { runActions } from "../run/actions.js";
import { follow } from "../run/follow.js";
import { meters } from "../run/meters.js";
import { banners, facts, title } from "../run/summary.js";
import { Workbench, panel } from "../run/workbench.js";

const MOST_CARDS = 10;
const LINGER = 1500;

export function runPage(id, signal) {
  const element = h("section.page.run");
  let page;

  async function refresh() {
    const run = await get(runPath(id), { attempts: false }, signal);
    if (run.absent.attempts === "expired") {
      fill(
        element,
        h("header.heading", {}, title(run)),
        notice("This run has been pruned", "Only its id, workflow and status are kept."),
      );
      return;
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
  const [head, buttons, about, spend, trouble] = [
    "title",
    "buttons",
    "facts",
    "meters",
    "banners",
  ].map((name) => h(`div.${name}`));
  const [more, input, output] = [h("p.more"), h("div.body"), h("div.body")];
  const showTitle = slot(head, title);
  const showFacts = slot(about, facts);
  const showSpend = slot(spend, meters);
  const showBanners = slot(trouble, banners);
  const showInput = slot(input, (created) => created && payload(created, "input"));
  const showOutput = slot(output, (run) => payload(run, "output"));
  const showActions = runActions(buttons, { outline, history: bench.history, onChange: hurry });
  fill(
    element,
    h("header.heading", {}, head, buttons),
    about,
    spend,
    trouble,
    deck.element,
    more,
    bench.element,
    h("div.payloads", {}, panel("Input", input), panel("Output", output)),
  );
  const reconnect = follow(id, bench.history, signal, (events) => {
    bench.redraw();
    if (events[0]?.seq === 1) showInput(bench.history.created);
    if (events.some((event) => event.kind !== "model.delta")) hurry();
  });

  let lastStatus;
  function show(run) {
    const { status, spend, caps, absent, error, pending, output } = run;
    const needs = pending.filter(needsAPerson);
    showTitle({ id, status });
    showActions(run);
    showFacts({ ...run, spend: null, pending: null, output: null });
    showSpend({ spend, caps, absent, status });
    showBanners({ status, error, absent, pending: pending.filter((item) => !needsAPerson(item)) });
    deck.show([{ run, pending: needs }], { mostPerRun: MOST_CARDS });
    fill(
      more,
      needs.length > MOST_CARDS &&
        `${whole(needs.length - MOST_CARDS)} more will appear as you answer.`,
    );
    showOutput({ output, absent });
    bench.showRun(run);
    if (status !== lastStatus) reconnect();
    lastStatus = status;
  }
  return { show };
}
