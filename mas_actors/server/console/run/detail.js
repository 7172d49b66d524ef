// All that is recorded of one span. For an agent, that is its conversation.

import { fill, h, isScrolledToEnd, sync } from "../lib/dom.js";
import { clip, count, duration, moment, money, plural, whole } from "../lib/format.js";
import { asText } from "../lib/json.js";
import { explanation, payload, value, visible } from "../lib/values.js";
import { button, statusBadge } from "../lib/widgets.js";

const OPENING = {
  args: "Arguments",
  prompt: "Question",
  context: "Context",
  signal: "Signal",
  tool: "Tool",
  message: "Message",
};
const CLOSING = { output: "Result", value: "Answer", reason: "Reason", by: "By" };

export class Detail {
  element = h("div.body.detail", { tabindex: 0 });
  heading = h("div.about");
  #entries = h("div");
  #subject = null;
  #selected = null;
  #onSelect;

  constructor({ onSelect }) {
    this.#onSelect = onSelect;
    fill(this.element, this.#entries);
  }

  draw(selected, statusOf) {
    // A model's turn makes sense only within its conversation.
    const subject = selected?.kind === "model" ? (selected.parent ?? selected) : selected;
    const isNew = subject !== this.#subject;
    const isFollowing = isNew ? subject?.end === null : isScrolledToEnd(this.element);
    const version = (span) => `${span.version} ${statusOf(span)}`;
    sync(this.heading, subject ? [subject] : [], {
      version,
      draw: (span) => about(span, statusOf(span)),
    });
    if (isNew) this.element.replaceChildren((this.#entries = h("div")));
    if (subject?.kind === "agent") {
      const entries = [...subject.children, ...(subject.closing?.error ? [subject] : [])];
      const draw = (span, old) =>
        span === subject ? record(span) : this.#entry(span, statusOf(span), old);
      sync(this.#entries, entries, { version, draw });
    } else {
      sync(this.#entries, subject ? [subject] : [], { version, draw: record });
    }
    if (selected !== this.#selected && selected !== subject) {
      this.element.scrollTop = this.#entries.children[subject.children.indexOf(selected)].offsetTop;
    } else if (isFollowing || isNew) {
      this.element.scrollTop =
        isFollowing && subject?.kind === "agent" ? this.element.scrollHeight : 0;
    }
    [this.#subject, this.#selected] = [subject, selected];
  }

  #entry(span, status, old) {
    if (span.kind === "model") return turn(span);
    const gist = span.opening.args ?? span.opening.message;
    const contents = h("div");
    const open =
      span.isActivation && button(`Open this ${span.kind}`, () => this.#onSelect(span), "link");
    const ontoggle = () => contents.hasChildNodes() || fill(contents, record(span), open);
    const summary = h(
      "summary",
      {},
      h("span.status", { "data-status": status }, span.name),
      gist && h("span.mono.muted", {}, visible(clip(asText(gist), 200))),
    );
    return h("details.call", { open: old?.open, ontoggle }, summary, contents);
  }
}

function about(span, status) {
  const figures = [
    span.opening.reused && "reused",
    span.tokens > 0 && `${count(span.tokens)} tokens`,
    span.cost > 0 && money(span.cost),
    span.end !== null && span.kind !== "note" && duration(span.end - span.start),
  ];
  return h(
    "div",
    {},
    h("strong", {}, span.name),
    h("span.mono.muted", { title: span.path }, span.path),
    h("span.figures", {}, figures.filter(Boolean).join(" · ")),
    span.kind !== "note" && statusBadge(status),
  );
}

function record(span) {
  const { opening, closing, kind } = span;
  const error = closing?.error ?? opening.error;
  const rows = [
    ...members(opening, OPENING).filter(([name]) => name !== "Tool" || kind !== "tool"),
    ...members(closing ?? {}, CLOSING),
    opening.told && ["Arguments", value(argumentsAskedFor(span))],
    opening.deadline && ["Until", moment(1000 * opening.deadline)],
    opening.attempt > 1 && ["Attempt", value(opening.attempt)],
    kind === "note" && opening.model && ["Model", value(opening.model)],
    closing?.resolved && ["Resolved", "By an operator, after it was uncertain"],
    error && ["Error", failure(error)],
  ].filter(Boolean);
  if (!rows.length) return h("p.absent", {}, "Nothing more is recorded.");
  return h(
    "dl.record-of",
    {},
    rows.map(([name, content]) => [h("dt", {}, name), h("dd", {}, content)]),
  );
}

/** A call that was never made has its arguments only in the model's reply. */
function argumentsAskedFor({ path, parent }) {
  const [, turnPath, number] = /^(.*)\/call\[(\d+)\]$/.exec(path) ?? [];
  const reply = parent?.children.findLast(
    (span) => span.kind === "model" && span.path === turnPath,
  );
  return reply?.closing?.tool_calls?.[number - 1]?.arguments;
}

function members(data, titles) {
  const isExplanation = (name) => name === "message" || name === "reason";
  const present = Object.keys(titles).filter((name) => name in data);
  return present.map((name) => [
    titles[name],
    (isExplanation(name) ? explanation : payload)(data, name),
  ]);
}

function failure(error) {
  return h("div.problem", {}, explanation(error, "message"), h("span.mono.muted", {}, error.code));
}

function turn({ name, opening, closing, draft, status, cost }) {
  const { usage, tool_calls: calls } = closing ?? {};
  const figures = [
    opening.reused && "reused",
    usage && `${count(usage.input)} in${usage.cached ? ` (${count(usage.cached)} cached)` : ""}`,
    usage && `${count(usage.output)} out`,
    cost > 0 && money(cost),
    Array.isArray(calls) && `asks for ${plural(calls.length, "call")}`,
    closing?.incomplete && "cut short",
    status === "aborted" && "aborted",
  ];
  const hasText = closing && (closing.text || closing.absent?.text);
  return h(
    "div",
    {},
    "prompt" in opening && prompt(opening),
    message(
      name,
      figures.filter(Boolean).join(" · "),
      status === "running" && h("div.text.streaming", {}, visible(draft)),
      hasText && payload(closing, "text", { isWhole: true }),
      closing?.error && failure(closing.error),
    ),
  );
}

function prompt(opening) {
  const isPart = typeof opening.prompt === "string" && opening.prompt_chars > opening.prompt.length;
  const note = isPart && `the start of ${whole(opening.prompt_chars)} characters`;
  return message("Prompt", note, h("div.prompt", {}, payload(opening, "prompt")));
}

function message(speaker, note, ...content) {
  return h("div.message", {}, h("p.speaker", {}, h("strong", {}, speaker), note), content);
}
