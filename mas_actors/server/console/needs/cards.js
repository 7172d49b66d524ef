// A card for one thing that a run needs from a person.

import { Refusal, newKey, tell } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { duration, moment, secondsBetween } from "../lib/format.js";
import { runLink } from "../lib/routes.js";
import { session } from "../lib/session.js";
import { explanation, payload } from "../lib/values.js";
import { actionForm, labelChips } from "../lib/widgets.js";
import { formFor } from "./forms.js";
import { resolution } from "./resolution.js";

const WHOLE = { isWhole: true };
const KINDS = {
  resolution: ["Uncertain call", resolution],
  approval: ["Approval", approval],
  input: ["Question", question],
  signal: ["Signal", signal],
};

export const needsAPerson = (item) => item.kind in KINDS;

/** It differs for a question that is asked again, or a call that is uncertain again. */
export function identityOf(run, item) {
  return JSON.stringify([run.id, item.path, item.kind, item.seq, item.expires_at]);
}

export class Card {
  isSettled = false;
  #isSending = false;
  #outcome = h("p.outcome", { role: "status" });
  #expiry = h("span");

  constructor(run, item, { namesRun, onAnswer }) {
    this.run = run;
    this.item = item;
    const [kind, contents] = KINDS[item.kind];
    const send = async (what, body, outcome) => {
      this.#isSending = true;
      await tell(run.id, what, body).finally(() => (this.#isSending = false));
      this.element.focus({ preventScroll: true });
      this.settle(outcome);
      onAnswer();
    };
    const { title, shown, form } = contents(item, send, run);
    this.element = h(
      "article.card",
      {
        "data-kind": item.kind,
        "data-stop": true,
        tabindex: -1,
        "aria-label": `${kind} in ${run.id}`,
      },
      h(
        "header",
        {},
        h("strong.kind", {}, kind),
        namesRun && [h("a.mono", { href: runLink(run.id) }, run.id), h("span", {}, run.workflow)],
        h("span.mono", {}, item.path),
        namesRun && h("span.chips", {}, labelChips(run.labels)),
        this.#expiry,
      ),
      h("div.shown", {}, h("h3", {}, title), shown),
      h("div.answer", {}, form, this.#outcome),
    );
    this.showExpiry();
  }

  showExpiry() {
    const { expires_at: expiry } = this.item;
    if (!expiry) return;
    const left = secondsBetween(Date.now(), expiry);
    this.#expiry.className = "expiry";
    this.#expiry.title = moment(expiry);
    this.#expiry.textContent = left > 0 ? `Expires in ${duration(Math.ceil(left))}` : "Expired";
  }

  /** The server no longer lists it. If our own answer is the cause, that will say so. */
  withdraw() {
    if (!this.isSettled && !this.#isSending) this.settle("No longer waiting");
  }

  /** It keeps its size, so that no other card's button moves under a second click. */
  settle(outcome) {
    this.isSettled = true;
    this.element.classList.add("settled");
    this.element.querySelector("fieldset").disabled = true;
    fill(this.#outcome, outcome);
  }
}

function approval(item, send) {
  const key = newKey();
  const reason = formFor({
    properties: { reason: { type: "string" } },
    required: [],
    type: "object",
  });
  const approve = h("button.primary", {}, "Approve");
  const submit = (pressed) => {
    const value = { approved: pressed === approve, ...reason.read() };
    const body = { value, path: item.path, key, by: session.name };
    return send("responses", body, value.approved ? "Approved" : "Refused");
  };
  const isRepeat = "reason" in item;
  const buttons = [approve, h("button", {}, "Refuse")];
  return {
    title: [isRepeat ? "A fork asks to call " : "An agent asks to call ", h("code", {}, item.tool)],
    shown: [isRepeat && explanation(item, "reason"), payload(item, "args", WHOLE)],
    form: actionForm({ fields: reason.element, buttons, submit, needsClick: true }),
  };
}

function question(item, send) {
  const key = newKey();
  const answer = formFor(item.schema, "answer");
  const submit = () =>
    send("responses", { value: answer.read(), path: item.path, key, by: session.name }, "Answered");
  const hasContext = item.absent?.context || Object.keys(item.context ?? {}).length > 0;
  const buttons = h("button.primary", {}, "Send the answer");
  return {
    title: payload(item, "prompt", WHOLE),
    shown: hasContext && payload(item, "context", WHOLE),
    form: actionForm({ fields: answer.element, buttons, submit }),
  };
}

function signal(item, send) {
  // Every console uses this key for this wait. A second signal would be kept for the next one.
  const key = `console-wait-${item.seq}`;
  const value = formFor(item.schema, "value");
  async function submit() {
    try {
      await send("signals", { name: item.signal, value: value.read(), key }, "Sent");
    } catch (error) {
      const isUsed = error.status === 409 && error.message.includes(key);
      throw isUsed ? new Refusal(409, { message: "it has been sent, with another value" }) : error;
    }
  }
  const buttons = h("button.primary", {}, "Send the signal");
  return {
    title: ["Waiting for the signal ", h("code", {}, item.signal)],
    shown: h("p.muted", {}, "If another system sends it, nothing is needed from you."),
    form: actionForm({ fields: value.element, buttons, submit }),
  };
}
