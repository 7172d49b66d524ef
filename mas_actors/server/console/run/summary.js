// What a run is, and why it stands still if it does.

import { h } from "../lib/dom.js";
import { duration, moment, secondsBetween, sentence } from "../lib/format.js";
import { runsLink } from "../lib/routes.js";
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

export function banners({ status, error, absent, pending }) {
  const idle = pending.find((item) => item.kind === "worker");
  const [wakesAt] = pending.flatMap((item) => item.expires_at ?? []).sort();
  return [
    status === "failed" && error && failure(error, absent),
    idle && h("p.banner", {}, h("strong", {}, "Waiting for a worker"), sentence(idle.reason)),
    status === "sleeping" && wakesAt && h("p.banner", {}, `Asleep until ${moment(wakesAt)}`),
  ];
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
