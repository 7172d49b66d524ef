// What a run has spent, against its caps.

import { h } from "../lib/dom.js";
import { count, duration, money } from "../lib/format.js";

const NEARLY_SPENT = 0.8;
const RESERVED = ["cost", "tokens"];
const COUNTED_IF_REUSED = ["model_calls", "tool_calls"];
const METERS = [
  ["cost", "Cost", money],
  ["tokens", "Tokens", count],
  ["model_calls", "Model calls", count],
  ["tool_calls", "Tool calls", count],
  ["activations", "Steps", count],
  ["time", "Active time", duration],
];

export function meters({ spend, caps, absent, status }) {
  return METERS.map(([cap, name, format]) => {
    const isUnknown = cap in absent;
    const reserves = status === "running" && cap in caps && RESERVED.includes(cap);
    const reused = COUNTED_IF_REUSED.includes(cap) ? (spend.saved?.[cap] ?? 0) : 0;
    const share = cap in caps ? Math.min((Number(spend[cap]) + reused) / caps[cap] || 0, 1) : 0;
    const limit = cap in caps ? `of ${format(caps[cap])}` : isUnknown ? "no price known" : "no cap";
    const level = share === 1 ? "spent" : share >= NEARLY_SPENT ? "high" : "low";
    return h(
      "div.meter",
      { role: "group", "aria-label": name, "data-level": level, title: !isUnknown && spend[cap] },
      h("span.name", {}, name, reserves && ", used or reserved"),
      h(
        "p",
        {},
        h("strong", {}, isUnknown ? "–" : format(spend[cap])),
        " ",
        h("span.muted", {}, reused > 0 && `+ ${format(reused)} reused `, limit),
      ),
      cap in caps && h("div.track", {}, h("div", { style: { width: `${100 * share}%` } })),
    );
  });
}
