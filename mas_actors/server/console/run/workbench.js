// The graph, the timeline and the detail of one run, and what is chosen in them.

import { fill, h, oncePerFrame } from "../lib/dom.js";
import { whole } from "../lib/format.js";
import { button, hasEnded } from "../lib/widgets.js";
import { Detail } from "./detail.js";
import { Flow } from "./flow.js";
import { Graph } from "./graph.js";
import { History } from "./history.js";
import { statusesOf } from "./statuses.js";
import { Timeline } from "./timeline.js";

const TICK = 500;

export function panel(name, body, ...extras) {
  return h(
    "section.panel",
    { "aria-label": name },
    h("header", {}, h("h2", {}, name), extras),
    body,
  );
}

export class Workbench {
  redraw = oncePerFrame(() => this.#draw());
  #run = null;
  /** The node that the timeline is narrowed to. */
  #picked = null;
  /** Until the operator selects a span, the detail follows the action. */
  #selected = null;
  #followed = null;
  #revealed = null;
  #rowCount = h("span.count");
  #narrowing = h("span.narrowing");
  #flow;
  #graph;
  #timeline;
  #detail;

  constructor(outline, signal) {
    const onSelect = (span) => {
      this.#selected = span;
      this.redraw();
    };
    this.#flow = new Flow(outline);
    this.history = new History((event, span) => this.#flow.add(event, span));
    this.#graph = new Graph(this.#flow, { onPick: (node) => this.#pick(node), signal });
    this.#timeline = new Timeline({ onSelect, signal });
    this.#detail = new Detail({ onSelect });
    this.element = h(
      "div.workbench",
      {},
      panel("Workflow", this.#graph.element),
      panel("Timeline", this.#timeline.element, this.#rowCount, this.#narrowing),
      panel("Detail", this.#detail.element, this.#detail.heading),
    );
    const clock = setInterval(() => this.#run && !hasEnded(this.#run) && this.redraw(), TICK);
    signal.addEventListener("abort", () => clearInterval(clock));
  }

  showRun(run) {
    this.#run = run;
    this.redraw();
  }

  #pick(node) {
    this.#picked = node === this.#picked ? null : node;
    const picked = this.#picked;
    this.#selected = picked && ([...picked.spans.values()].at(-1) ?? this.#rows().at(-1));
    fill(
      this.#narrowing,
      picked && [`Only ${picked.id}`, button("Show all", () => this.#pick(null), "link")],
    );
    this.#draw();
    if (this.#selected) this.#timeline.reveal(this.#selected);
  }

  #draw() {
    const { history } = this;
    const statusOf = statusesOf(history, this.#run);
    const isLive = !hasEnded(this.#run);
    const now = isLive ? Math.max(Date.now() / 1000, history.end) : history.end;
    const spans = this.#rows();
    const selected = this.#selected ?? this.#mostTelling(statusOf);
    this.#flow.colour(statusOf);
    this.#graph.draw(this.#picked);
    this.#timeline.draw({ history, spans, selected, statusOf, now, isLive });
    if (history.ending?.error && selected && selected !== this.#revealed)
      this.#timeline.reveal(selected);
    this.#revealed = history.ending && selected;
    this.#detail.draw(selected, statusOf);
    this.#rowCount.textContent = whole(spans.length);
  }

  /** Each span, followed by those within it. */
  #rows() {
    const rows = [];
    const visit = (span) => {
      if (!this.#picked || this.#flow.nodeOf(span)?.isWithin(this.#picked)) rows.push(span);
      span.children.forEach(visit);
    };
    this.history.roots.forEach(visit);
    return rows;
  }

  /** An agent at work, for as long as it is; else what failed; else the last agent, or span. */
  #mostTelling(statusOf) {
    const { spans, open, ending } = this.history;
    const isAgent = (span) => span.kind === "agent";
    const isOutermostAgent = (span) => isAgent(span) && span.parent?.kind !== "agent";
    const isSpeaking = (span) =>
      isAgent(span) && statusOf(span) === "running" && !span.children.at(-1)?.isActivation;
    if (this.#followed && isSpeaking(this.#followed)) return this.#followed;
    this.#followed = [...open].findLast(isSpeaking);
    const failed = ending?.error && spans.findLast((span) => span.path === ending.error.path);
    return this.#followed ?? (failed || spans.findLast(isOutermostAgent) || spans.at(-1));
  }
}
