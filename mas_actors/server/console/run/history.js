// Folds a run's events into a tree of spans: activations, calls, waits and notes.

const ENDINGS = {
  confirmed: "completed",
  completed: "completed",
  responded: "completed",
  answered: "completed",
  failed: "failed",
  expired: "failed",
  aborted: "aborted",
  released: "aborted",
  withdrawn: "aborted",
  uncertain: "uncertain",
};
const WAITS = { input: "Question", approval: "Approval", signal: "Signal", timer: "Sleep" };
const NOTES = {
  "tool.denied": "Call denied",
  "contract.rejected": "Rejected as invalid",
  "failure.caught": "Failure caught",
  "restart.scheduled": "Retrying",
  "model.fallback": "Fell back",
  "memory.recalled": "Memory recalled",
  warning: "Warning",
};

/** `opening` and `closing` are its events' data. `version` grows whenever it changes. */
class Span {
  children = [];
  closing = null;
  end = null;
  draft = "";
  tokens = 0;
  cost = 0;
  version = 0;

  constructor(event, kind, name, parent) {
    Object.assign(this, { kind, name, parent, path: event.path, seq: event.seq });
    this.start = event.time;
    this.opening = event.data;
    this.status = kind === "wait" ? "waiting" : "running";
    this.depth = parent ? parent.depth + 1 : 0;
  }

  get isActivation() {
    return this.kind === "agent" || this.kind === "workflow";
  }

  /** From this span up to the top. */
  *lineage() {
    for (let span = this; span; span = span.parent) yield span;
  }

  close(status, time, data) {
    Object.assign(this, { status, end: time, closing: data });
    this.version += 1;
  }
}

export class History {
  seq = 0;
  spans = [];
  roots = [];
  /** Times in which no process had the run, as `[from, to]`. The last may have no `to` yet. */
  pauses = [];
  created = null;
  ending = null;
  start = 0;
  end = 0;
  #open = new Set();
  #latest = new Map();
  #onEvent;

  /** `onEvent` gets each committed event, and the span that it began, if any. */
  constructor(onEvent) {
    this.#onEvent = onEvent;
  }

  get isFinal() {
    return ["completed", "cancelled"].includes(this.ending?.status);
  }

  /** Spans that are running, waiting or uncertain. */
  get open() {
    return this.#open;
  }

  add(event) {
    if (event.kind === "model.delta") return this.#extendDraft(event);
    this.seq = event.seq;
    this.start ||= event.time;
    this.end = event.time;
    this.#onEvent(event, this.#fold(event));
  }

  /** A new stream sends each unfinished reply from its start. */
  forgetDrafts() {
    for (const span of this.#open) span.draft = "";
  }

  #fold(event) {
    const { kind, data } = event;
    const [subject, verb] = kind.split(".");
    if (subject === "execution") return this.#mark(verb, event);
    if (kind === "activation.started") return this.#begin(subject, event, data.kind, data.name);
    if (kind === "tool.started") return this.#beginCall(event);
    if (kind === "model.requested") return this.#begin(subject, event, "model", data.model);
    if (kind === "wait.opened") return this.#begin(subject, event, "wait", WAITS[data.kind]);
    if (verb === "reused") return this.#reuse(subject, event);
    if (kind in NOTES) return this.#note(event);
    const span = this.#latest.get(`${subject} ${event.path}`);
    if (span && verb in ENDINGS) this.#end(span, subject, ENDINGS[verb], event);
  }

  #mark(verb, { time, data }) {
    if (verb === "created") this.created = data;
    if (verb === "started" || verb === "resumed") this.pauses.at(-1)?.push(time);
    if (["created", "suspended", "ended"].includes(verb)) this.pauses.push([time]);
    this.ending = verb === "ended" ? data : null;
    // No call outlives its owner. One that had an effect is called uncertain by the next event.
    for (const span of this.#open) {
      if (span.status === "running" && (this.ending || !span.isActivation)) {
        span.close("aborted", this.ending ? time : span.start, null);
        this.#open.delete(span);
      }
    }
  }

  #begin(subject, event, kind, name) {
    const span = new Span(event, kind, name, this.#activationAround(event.path));
    this.#latest.set(`${subject} ${event.path}`, span);
    this.spans.push(span);
    (span.parent?.children ?? this.roots).push(span);
    // A resumed run goes on inside the activations that had failed.
    for (const each of kind === "note" ? [] : span.lineage()) {
      if (each !== span && each.end !== null) each.close("running", null, null);
      this.#open.add(each);
    }
    return span;
  }

  /** A tool's step and its first call are one span. */
  #beginCall(event) {
    const step = this.#latest.get(`activation ${event.path}`);
    if (step?.kind === "tool" && !step.opening.tool) {
      step.opening = event.data;
      step.start = event.time;
      step.close("running", null, null);
      this.#open.add(step);
      this.#latest.set(`tool ${event.path}`, step);
      return undefined;
    }
    return this.#begin("tool", event, "tool", event.data.tool);
  }

  /** A fork took this call from its source, so it took no time and cost nothing. */
  #reuse(subject, event) {
    const { data, path, time } = event;
    const begun =
      subject === "tool"
        ? this.#beginCall(event)
        : this.#begin(subject, event, subject, data.model);
    const span = this.#latest.get(`${subject} ${path}`);
    span.close(data.error ? "failed" : "completed", time, data);
    this.#open.delete(span);
    return begun;
  }

  #note(event) {
    const span = this.#begin("note", event, "note", NOTES[event.kind]);
    span.close("note", event.time, null);
    return span;
  }

  #end(span, subject, status, { time, data }) {
    if (subject === "activation" && span.opening.tool) return; // Its call has told more.
    const isTimer = span.opening.kind === "timer" && status === "failed";
    span.close(isTimer ? "completed" : status, data.resolved ? span.end : time, data);
    if (status === "uncertain") this.#open.add(span);
    else this.#open.delete(span);
    if (subject !== "model") return;
    for (const payer of span.lineage()) {
      payer.tokens += data.usage
        ? data.usage.input + data.usage.output
        : (data.estimated_tokens ?? 0);
      payer.cost += Number(data.cost ?? 0);
      payer.version += 1;
    }
  }

  #extendDraft({ path, data }) {
    const span = this.#latest.get(`model ${path}`);
    if (span?.status !== "running") return;
    span.draft += data.text;
    span.version += 1;
  }

  #activationAround(path) {
    for (let end = path.lastIndexOf("/"); end > 0; end = path.lastIndexOf("/", end - 1)) {
      const span = this.#latest.get(`activation ${path.slice(0, end)}`);
      if (span) return span;
    }
    return null;
  }
}
