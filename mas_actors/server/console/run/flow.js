// A run's outline as a tree of nodes, and which node each event and span belongs to.

import { moreUrgent } from "./statuses.js";

// Past this many nodes, a child workflow is drawn as one box.
const MOST_UNFOLDED = 300;
const SEGMENT = /^([^[]*)(?:\[([^\]]*)\])?/;

class Lane {
  nodes = [];
  byId = new Map();
  isTaken = false;

  constructor(label) {
    this.label = label;
  }
}

class Node {
  lanes = [];
  isReached = false;
  /** The latest try at each of its paths: one, or one for each iteration. */
  spans = new Map();
  status = null;

  constructor({ id, kind, detail }, parent) {
    Object.assign(this, { id, kind, detail, parent });
  }

  isWithin(other) {
    return this === other || Boolean(this.parent?.isWithin(other));
  }
}

export class Flow {
  #nodes = [];
  #charts;
  #choices = new Map();
  #nodeOf = new WeakMap();

  constructor(outline) {
    this.#charts = new Map(outline.workflows.map((chart) => [chart.name, chart.shapes]));
    const [start, finish] = ["start", "finish"].map((kind) => ({ kind, lanes: [] }));
    this.root = this.#lane([start, ...this.#charts.get(outline.entry), finish], null);
  }

  nodeOf(span) {
    return this.#nodeOf.get(span);
  }

  add({ kind, path, data }, span) {
    if (kind === "execution.started") this.root.nodes[0].isReached = true;
    if (data.status === "completed") this.root.nodes.at(-1).isReached = true;
    if (kind === "branch.selected") this.#choices.set(path, data.cases[0]);
    const failed = data.error?.path && this.#find(data.error.path).node;
    if (failed?.kind === "fail") failed.status = "failed";
    const { node, isOwn } = this.#find(path);
    if (!node) return;
    if (span) this.#nodeOf.set(span, node);
    if (!isOwn) return;
    if (span && span.kind !== "note") node.spans.set(path, span);
    const taken = kind === "failure.caught" ? [1] : kind === "branch.selected" ? data.cases : [];
    for (const place of taken) if (node.lanes[place]) node.lanes[place].isTaken = true;
  }

  /** Gives each node the most urgent status among its spans. */
  colour(statusOf) {
    for (const node of this.#nodes) {
      let status = node.spans.size ? null : node.status;
      for (const span of node.spans.values()) status = moreUrgent(statusOf(span), status);
      node.status = status;
    }
  }

  /** The deepest node on a path. All that leads to it is marked as reached. */
  #find(path) {
    const segments = path.split("/");
    let [lane, found, walked] = [this.root, undefined, 0];
    for (const segment of segments) {
      const [, id, index] = SEGMENT.exec(segment);
      const node = lane?.byId.get(id);
      if (!node) break;
      for (let each = node; each && !each.isReached; each = each.parent) each.isReached = true;
      lane.isTaken = true;
      found = node;
      walked += 1;
      lane = node.lanes[this.#placeOfLane(node, index, segments.slice(0, walked))];
    }
    return { node: found, isOwn: walked === segments.length };
  }

  #placeOfLane(node, index, segments) {
    if (node.kind === "switch") return this.#choices.get(segments.join("/"));
    if (node.kind === "select" || node.kind === "race") return Number(index);
    return index === "catch" ? 1 : 0;
  }

  /** The lanes of a `parallel` add nothing to a path, so they share the ids of the one around. */
  #lane(shapes, parent, label, byId) {
    const lane = new Lane(label);
    lane.byId = byId ?? lane.byId;
    lane.nodes = shapes.map((shape) => {
      const node = new Node(shape, parent);
      const unfolds = shape.kind === "workflow" && this.#nodes.length < MOST_UNFOLDED;
      const lanes = unfolds ? [this.#charts.get(shape.detail)] : shape.lanes;
      const shared = shape.kind === "parallel" ? lane.byId : undefined;
      this.#nodes.push(node);
      node.lanes = lanes.map((inner, place) =>
        this.#lane(inner, node, shape.labels[place], shared),
      );
      if (shape.id) lane.byId.set(shape.id, node);
      return node;
    });
    return lane;
  }
}
