// A run's spans as rows of bars. Only the rows in view exist.

import { h, isScrolledToEnd, onViewportChange, sync } from "../lib/dom.js";
import { count, duration, money } from "../lib/format.js";

const ROW_HEIGHT = 26;
const OVERSCAN = 8;
// Two days of waiting would squeeze all work into a line, so pauses get this share of it at most.
const SHARE_OF_PAUSES = 0.25;
const STEPS = {
  ArrowDown: 1,
  j: 1,
  ArrowUp: -1,
  k: -1,
  PageDown: 10,
  PageUp: -10,
  End: Infinity,
  Home: -Infinity,
};

export class Timeline {
  #rows = h("div.rows");
  element = h(
    "div.body.timeline",
    {
      role: "listbox",
      tabindex: 0,
      "data-stop": true,
      "aria-label": "Timeline",
      onkeydown: (event) => this.#step(event),
    },
    this.#rows,
  );
  #shown = null;
  #onSelect;

  constructor({ onSelect, signal }) {
    this.#onSelect = onSelect;
    onViewportChange(this.element, signal, () => this.#shown && this.#drawRows());
  }

  /** `now` is where open spans end. While `isLive`, a view of the last row stays on the last. */
  draw({ history, spans, selected, statusOf, now, isLive }) {
    const isFollowing = isLive && isScrolledToEnd(this.element);
    this.#shown = { spans, selected, statusOf, now, shareAt: timeScale(history, now) };
    this.#rows.style.height = `${spans.length * ROW_HEIGHT}px`;
    if (isFollowing) this.element.scrollTop = this.element.scrollHeight;
    this.#drawRows();
  }

  reveal(span) {
    const pane = this.element;
    const top = this.#shown.spans.indexOf(span) * ROW_HEIGHT;
    pane.scrollTop = Math.min(top, Math.max(pane.scrollTop, top + ROW_HEIGHT - pane.clientHeight));
  }

  #drawRows() {
    const { spans, selected, statusOf, now, shareAt } = this.#shown;
    const { scrollTop, clientHeight } = this.element;
    const first = Math.max(Math.floor(scrollTop / ROW_HEIGHT) - OVERSCAN, 0);
    const visible = spans.slice(first, first + Math.ceil(clientHeight / ROW_HEIGHT) + 2 * OVERSCAN);
    sync(this.#rows, visible, {
      version: (span) => `${spent(span)} ${statusOf(span)}`,
      draw: (span) => this.#row(span),
    });
    // What changes with every tick of the clock is set in place, so that no click is lost.
    for (const [place, span] of visible.entries()) {
      const row = this.#rows.children[place];
      const [from, to] = [shareAt(span.start), shareAt(span.end ?? now)];
      row.style.top = `${(first + place) * ROW_HEIGHT}px`;
      row.ariaSelected = String(span === selected);
      Object.assign(row.querySelector(".bar").style, {
        left: `${100 * from}%`,
        width: `${100 * (to - from)}%`,
      });
      if (span.kind !== "note")
        row.querySelector(".took").textContent = duration((span.end ?? now) - span.start);
    }
    this.element.setAttribute("aria-activedescendant", selected ? `span-${selected.seq}` : "");
  }

  #row(span) {
    const status = this.#shown.statusOf(span);
    const place = span.parent ? span.path.slice(span.parent.path.length + 1) : span.path;
    return h(
      "div.span",
      {
        id: `span-${span.seq}`,
        role: "option",
        "data-status": status,
        "data-kind": span.kind,
        "aria-label": `${span.name}, ${span.path}, ${status}`,
        onclick: () => this.#onSelect(span),
      },
      h(
        "span.what",
        { style: { paddingLeft: `${14 * span.depth}px` } },
        h("span.status", {}, span.name),
        h("span.mono.muted", {}, place),
      ),
      h("span.lane", {}, h("span.bar")),
      h("span.spent", {}, spent(span)),
      h("span.took"),
    );
  }

  #step(event) {
    const { spans, selected } = this.#shown;
    if (!Object.hasOwn(STEPS, event.key) || event.ctrlKey || event.metaKey || !spans.length) return;
    event.preventDefault();
    const place = Math.min(
      Math.max(spans.indexOf(selected) + STEPS[event.key], 0),
      spans.length - 1,
    );
    this.#shown.selected = spans[place];
    this.#onSelect(spans[place]);
    this.reveal(spans[place]);
  }
}

/** A function from a time to its share of the width. */
function timeScale({ start, pauses }, now) {
  const gaps = pauses.map(([from, to = now]) => [from, Math.max(from, to)]);
  const pausedBefore = (time) =>
    gaps.reduce((total, [from, to]) => total + Math.max(Math.min(time, to) - from, 0), 0);
  const paused = pausedBefore(now);
  const kept = Math.min((SHARE_OF_PAUSES * (now - start - paused)) / paused || 0, 1);
  const squeezed = (time) => time - start - (1 - kept) * pausedBefore(time);
  const total = squeezed(now);
  return (time) => Math.min(squeezed(time) / total || 0, 1);
}

function spent({ opening, cost, tokens }) {
  if (opening.reused) return "reused";
  return cost ? money(cost) : tokens > 0 && `${count(tokens)} tok`;
}
