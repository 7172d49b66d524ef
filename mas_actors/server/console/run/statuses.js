// How each span stands now. The journal alone cannot say: it does not know of a dead process, or
// of an answer that no owner has read yet.

const URGENCY = ["completed", "aborted", "failed", "sleeping", "running", "waiting", "uncertain"];

export function moreUrgent(first, second) {
  return URGENCY.indexOf(first) >= URGENCY.indexOf(second) ? first : second;
}

/** Returns a function from a span to its status. */
export function statusesOf(history, run) {
  const isIdle = run.pending.some((item) => item.kind === "worker");
  const hasStopped = run.status === "failed" || run.status === "cancelled";
  const unresolved = new Set(run.pending.map((item) => item.path));
  const statuses = new Map();
  for (const span of history.open) {
    let { status } = span;
    if (status === "running" && isIdle) status = "aborted";
    if (status === "waiting" && span.opening.kind === "timer") status = "sleeping";
    if (span.kind === "wait" && hasStopped) status = "aborted";
    if (status === "uncertain" && hasStopped && !unresolved.has(span.path)) status = "resolved";
    if (span.isActivation && status === "running") continue;
    // An activation stands as the most urgent thing within it does.
    for (const each of span.lineage()) {
      if (each === span || each.status === "running")
        statuses.set(each, moreUrgent(status, statuses.get(each)));
    }
  }
  return (span) => statuses.get(span) ?? span.status;
}
