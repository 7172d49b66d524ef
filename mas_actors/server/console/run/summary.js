// What a run is, and why it stands still if it does.

import { h } from "../lib/dom.js";
import { count, duration, moment, money, plural, secondsBetween, sentence } from "../lib/format.js";
import { runLink, runsLink } from "../lib/routes.js";
import { explanation } from "../lib/values.js";
import { hasEnded, labelChips, statusBadge } from "../lib/widgets.js";

export function title({ id, status }) {
  return [h("h1.mono", {}, id), statusBadge(status)];
}

export function facts(run) {
  const took = duration(secondsBetween(run.created_at, run.updated_at));
  return [
    h("a", { href: runsLink({ workflow: run.workflow }) }, run.workflow),
    h("span.mono", { title: `Version ${run.version}` }, run.version.slice(0, 8)),
    h("span", {}, `Started ${moment(run.created_at)}`),
    hasEnded(run) && h("span", {}, `Took ${took}`),
    h("span.chips", {}, labelChips(run.labels)),
  ];
}

export function banners({ status, error, absent, pending, source, saved }) {
  const idle = pending.find((item) => item.kind === "worker");
  const [wakesAt] = pending.flatMap((item) => item.expires_at ?? []).sort();
  return [
    status === "failed" && error && failure(error, absent),
    idle && h("p.banner", {}, h("strong", {}, "Waiting for a worker"), sentence(idle.reason)),
    status === "sleeping" && wakesAt && h("p.banner", {}, `Asleep until ${moment(wakesAt)}`),
    source && saved && reuse(source, saved),
  ];
}

function reuse(source, { model_calls, tool_calls, waits, tokens, cost }) {
  const counts = { "model call": model_calls, "tool call": tool_calls, wait: waits };
  const reused = Object.entries(counts).flatMap(([noun, n]) => (n ? plural(n, noun) : []));
  const savings = [tokens > 0 && `${count(tokens)} tokens`, cost > 0 && money(cost)];
  const saved = savings.filter(Boolean).join(" and ");
  return h(
    "p.banner",
    {},
    h("strong", {}, "Reused from ", h("a.mono", { href: runLink(source) }, source)),
    reused.join(", ") + (saved && `, which saved ${saved}`),
  );
}

function failure({ code, message, path }, absent) {
  return h(
    "div.banner",
    { "data-status": "failed" },
    h("strong", {}, path ? ["Failed at ", h("span.mono", {}, path)] : "Failed"),
    explanation({ message, absent: { message: absent.error } }, "message"),
    h("span.mono.muted", {}, code),
  );
}
