// Draws the visible part of a flow, coloured by status.

import { h, onViewportChange, svg, sync } from "../lib/dom.js";
import { clip, count } from "../lib/format.js";
import { CHARACTER_WIDTH, layOut } from "./layout.js";

const SMALLEST_SCALE = 0.72;
const NEARLY_FITS = 0.85;
const OVERSCAN = 300;
const OPEN = ["running", "waiting", "sleeping", "uncertain"];
const PILL_NAMES = { switch: "if", select: "any of" };

export class Graph {
  #edges = svg("g");
  #shapes = svg("g");
  #canvas = svg("svg", {}, this.#edges, this.#shapes);
  element = h("div.body.graph", {}, this.#canvas);
  #layout;
  #onPick;
  #picked = null;
  #isFollowing = true;

  constructor(flow, { onPick, signal }) {
    this.#layout = layOut(flow);
    this.#onPick = onPick;
    this.#canvas.setAttribute("viewBox", `0 0 ${this.#layout.width} ${this.#layout.height}`);
    for (const type of ["wheel", "pointerdown", "keydown"]) {
      this.element.addEventListener(type, () => (this.#isFollowing = false), { passive: true });
    }
    onViewportChange(this.element, signal, () => this.draw(this.#picked));
  }

  draw(picked) {
    this.#picked = picked;
    const { items, width, height } = this.#layout;
    const pane = this.element;
    const scale = this.#scale();
    this.#canvas.setAttribute("width", Math.floor(width * scale));
    this.#canvas.setAttribute("height", Math.floor(height * scale));
    if (this.#isFollowing) this.#follow(scale);
    const top = (pane.scrollTop - OVERSCAN) / scale;
    const bottom = (pane.scrollTop + pane.clientHeight + OVERSCAN) / scale;
    const visible = items.filter((item) => item.bottom >= top && item.top <= bottom);
    // Edges that were taken come last, to lie over the others where they share a stretch.
    const edges = visible
      .filter((item) => item.type === "edge")
      .sort((a, b) => a.isTaken() - b.isTaken());
    sync(this.#edges, edges, {
      version: (edge) => edge.isTaken(),
      draw: (edge) => svg("path.edge", { d: edge.path, "data-taken": edge.isTaken() }),
    });
    sync(
      this.#shapes,
      visible.filter((item) => item.type !== "edge"),
      {
        version: ({ node, isTaken }) =>
          [node.status, node.isReached, node.spans.size, node === picked, isTaken?.()].join(),
        draw: (item) => (item.type === "label" ? label(item) : this.#node(item)),
      },
    );
  }

  /** It shrinks to fit the pane's width, and its height too if little is lacking. */
  #scale() {
    const across = this.element.clientWidth / this.#layout.width;
    const down = this.element.offsetHeight / this.#layout.height;
    const isPaneFixed = getComputedStyle(this.element).maxHeight === "none";
    return Math.min(
      Math.max(across, SMALLEST_SCALE),
      isPaneFixed && down > NEARLY_FITS ? down : 1,
      1,
    );
  }

  /** Keeps the action in view, until the operator takes over. */
  #follow(scale) {
    const pane = this.element;
    const { items, width } = this.#layout;
    const box =
      items.find((item) => item.type === "box" && OPEN.includes(item.node.status)) ??
      items.findLast((item) => item.node?.status === "failed");
    pane.scrollLeft = (box ? box.left + box.width / 2 : width / 2) * scale - pane.clientWidth / 2;
    if (!box) return;
    const isInView =
      box.top * scale >= pane.scrollTop && box.bottom * scale <= pane.scrollTop + pane.clientHeight;
    if (!isInView) pane.scrollTop = box.top * scale - pane.clientHeight / 2;
  }

  #node(item) {
    const { node, left, top, width, height, type } = item;
    const description = [node.id, node.kind, node.detail, node.status].filter(Boolean).join(", ");
    const pick = () => this.#onPick(node);
    const onkeydown = (event) => {
      if (event.key !== "Enter" && event.key !== " ") return;
      event.preventDefault();
      pick();
    };
    const asButton = {
      role: "button",
      tabindex: 0,
      "aria-pressed": String(node === this.#picked),
      onclick: pick,
      onkeydown,
    };
    return svg(
      `g.node.${type}`,
      {
        transform: `translate(${left} ${top})`,
        "data-status": node.status,
        "data-reached": node.isReached,
        "aria-label": description,
        ...((type === "box" || type === "frame") && node.isReached && asButton),
      },
      svg("title", {}, description),
      svg("rect", { width, height, rx: type === "pill" ? height / 2 : 6 }),
      CONTENTS[type](item),
    );
  }
}

const CONTENTS = {
  end: () => null,
  box({ node, width }) {
    const times = node.spans.size > 1 ? `×${count(node.spans.size)}` : "";
    return [
      svg("circle", { cx: 14, cy: 15, r: 3.5 }),
      svg("text.name", { x: 25, y: 19 }, clip(node.id, 19 - times.length)),
      svg("text.detail", { x: 25, y: 33 }, clip(`${node.kind} ${node.detail}`, 23)),
      svg("text.detail", { x: width - 8, y: 19, "text-anchor": "end" }, times),
    ];
  },
  pill({ node, width }) {
    const name = PILL_NAMES[node.kind] ?? node.kind;
    return svg("text.detail", { x: width / 2, y: 14, "text-anchor": "middle" }, name);
  },
  frame({ node, width }) {
    const name = node.kind === "for" ? "for" : clip(node.id, 16);
    const detail = node.kind === "for" ? node.detail : `${node.kind} ${node.detail}`;
    const room = Math.floor((width - 28) / CHARACTER_WIDTH) - name.length;
    return svg(
      "text",
      { x: 12, y: 18 },
      svg("tspan.name", {}, name),
      svg("tspan.detail", { dx: 6 }, clip(detail, room)),
    );
  },
};

function label({ label: text, left, top, width, height, isTaken }) {
  const shown = clip(text, Math.floor(width / CHARACTER_WIDTH));
  return svg(
    "g.label",
    { transform: `translate(${left + width / 2} ${top})`, "data-taken": isTaken() },
    svg("title", {}, text),
    svg("rect", { x: -4, width: 8, height }),
    svg("text", { y: 11.5, "text-anchor": "middle" }, shown),
  );
}
