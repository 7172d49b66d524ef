// What an operator can do to a whole run: resume it, signal it, cancel it.

import { newKey, tell } from "../lib/api.js";
import { fill, h, slot } from "../lib/dom.js";
import { button, dialog, hasEnded, labelled } from "../lib/widgets.js";
import { formFor } from "../needs/forms.js";
import { choice, scalarControl } from "../needs/scalars.js";

const isHeld = (run) => run.error?.code === "TMAS2014";

/** Returns a function that shows the buttons which suit a run. */
export function runActions(parent, { outline, history, onChange }) {
  let run;
  const send = (what, body) => tell(run.id, what, body).then(onChange);
  const show = slot(parent, ({ isListening, canCancel, hasFailed, isUncertain }) => [
    isListening &&
      outline.signals.length > 0 &&
      button("Send a signal", () => signal(outline.signals, send)),
    canCancel && button("Cancel run", () => cancel(send)),
    hasFailed &&
      h(
        "button.primary",
        {
          type: "button",
          disabled: isUncertain,
          title: isUncertain && "Resolve its uncertain calls first",
          onclick: () => resume(run, history.ending?.cap, send),
        },
        "Resume",
      ),
  ]);
  return (latest) => {
    run = latest;
    const isListening = !hasEnded(run) && run.status !== "cancelling";
    show({
      isListening,
      canCancel: isListening || isHeld(run),
      // Which cap ran out, if any, is in the last event.
      hasFailed: isHeld(run) || (run.status === "failed" && history.ending !== null),
      isUncertain: run.pending.some((item) => item.kind === "resolution"),
    });
  };
}

function cancel(send) {
  dialog({
    title: "Cancel this run?",
    fields: h("p", {}, "It cannot be resumed. What it has done so far is not undone."),
    action: "Cancel the run",
    look: "danger",
    submit: () => send("cancel"),
  });
}

function resume(run, spentCap, send) {
  const topUp = spentCap && topUpFor(run, ...spentCap);
  const outlook = isHeld(run)
    ? "It makes every call that is not shown here, even one that was made after the backup."
    : "It keeps the work that succeeded, and tries what failed again.";
  dialog({
    title: "Resume this run",
    fields: [h("p", {}, outlook), topUp?.element],
    action: topUp ? "Top up and resume" : "Resume",
    submit: async () => send("resume", { limits: topUp?.read() }),
  });
}

function topUpFor(run, cap, scope) {
  const isDecimal = cap === "cost" || cap === "time";
  const { element, read } = scalarControl(
    isDecimal ? { pattern: true } : { type: "integer" },
    false,
  );
  const unit = { cost: ", in dollars", time: ", in seconds" }[cap] ?? "";
  // Only the run's own caps are known here. An inner one's value is in the error above.
  if (!scope && cap in run.caps) element.value = 2 * run.caps[cap] || 1;
  const whose = scope ? `The cap of ${scope}` : "The run's cap";
  const hint = `${whose} ran out. Give the new total, not the amount to add.`;
  return {
    element: labelled(`New cap on ${cap}${unit}`, element, hint),
    read: () => ({ [cap]: cap === "time" ? `${read()}s` : read() }),
  };
}

function signal(signals, send) {
  const key = newKey();
  const place = h("div");
  let form;
  const chosen = choice(
    signals.map((each) => [each.name, each]),
    { onchange: showForm },
  );
  const read = signals.length === 1 ? () => signals[0] : chosen.read;
  function showForm() {
    form = read() && formFor(read().schema, "value");
    fill(place, form?.element);
  }
  showForm();
  dialog({
    title: signals.length === 1 ? `Send the signal “${signals[0].name}”` : "Send a signal",
    fields: [
      h("p", {}, "It is kept until the run reads it."),
      signals.length > 1 && chosen.element,
      place,
    ],
    action: "Send",
    submit: async () => send("signals", { name: read().name, value: form.read(), key }),
  });
}
