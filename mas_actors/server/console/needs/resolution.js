// Settling a call that may or may not have taken effect. A wrong choice can pay twice, so none is
// made for the operator, and each says what it leads to before it can be sent.

import { fill, h } from "../lib/dom.js";
import { session } from "../lib/session.js";
import { explanation, payload } from "../lib/values.js";
import { actionForm } from "../lib/widgets.js";
import { formFor } from "./forms.js";
import { choice } from "./scalars.js";

const MAY_BE_RUNNING = "TMAS2006";
const ACTIONS = {
  output: {
    label: "It took effect",
    consequence: "The call is not made again. The run takes this as its result:",
    button: "Record the result",
    outcome: "Result recorded",
  },
  retry: {
    label: "It did not",
    consequence: "The call is made again. If the first did take effect, it happens twice.",
    promise: "I have checked that it did not take effect",
    button: "Call it again",
    outcome: "Released for another call",
  },
  fail: {
    label: "Give up",
    consequence: "The step fails, and is never called again. Whatever the call did is not undone.",
    promise: "I understand that this is final",
    button: "Fail the step",
    outcome: "Given up",
  },
};

export function resolution(item, send, run) {
  const result = formFor(item.schema, "result");
  const details = h("div.consequence");
  const sender = h("button", { disabled: true }, "Resolve");
  const options = Object.entries(ACTIONS).map(([action, { label }]) => [label, action]);
  const chosen = choice(options, { onchange: showConsequence });
  chosen.element.ariaLabel = "What happened";
  let force;

  function showConsequence() {
    const { consequence, promise, button } = ACTIONS[chosen.read()];
    force = undefined;
    fill(details, h("p", {}, consequence), promise ? confirmation(promise) : result.element);
    fill(sender, button);
    sender.className = promise ? "danger" : "primary";
    sender.disabled = false;
  }

  async function submit() {
    const action = chosen.read();
    const output = action === "output" ? result.read() : undefined;
    const body = { action, output, force, path: item.path, seq: item.seq, by: session.name };
    const next = run.status === "failed" ? ". Resume the run to go on." : "";
    try {
      await send("resolutions", body, ACTIONS[action].outcome + next);
    } catch (error) {
      if (error.code === MAY_BE_RUNNING && !force) {
        force = true;
        details.append(confirmation("Force it, though the first call may still be running"));
      }
      throw error;
    }
  }

  const fields = [
    h("p", {}, "Find out what happened in the other system, then say so here."),
    chosen.element,
    details,
  ];
  return {
    title: ["Did ", h("code", {}, item.tool), " take effect?"],
    shown: [
      h("div.muted", {}, explanation(item, "reason")),
      payload(item, "args", { isWhole: true }),
    ],
    form: actionForm({ fields, buttons: sender, submit, needsClick: true }),
  };
}

function confirmation(text) {
  return h("label.check", {}, h("input", { type: "checkbox", required: true }), text);
}
