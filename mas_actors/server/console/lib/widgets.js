// Small pieces that several pages use.

import { Refusal } from "./api.js";
import { fill, h, newId } from "./dom.js";
import { sentence } from "./format.js";
import { runsLink } from "./routes.js";

export const STATUS_NAMES = {
  running: "Running",
  waiting_for_input: "Waiting",
  needs_resolution: "Uncertain",
  failed: "Failed",
  completed: "Completed",
  queued: "Queued",
  sleeping: "Sleeping",
  cancelling: "Cancelling",
  cancelled: "Cancelled",
};

export const hasEnded = (run) => ["completed", "failed", "cancelled"].includes(run.status);

export function statusBadge(status) {
  return h(
    "span.status",
    { "data-status": status },
    STATUS_NAMES[status] ?? sentence(status).slice(0, -1),
  );
}

export function labelChips(labels) {
  return Object.entries(labels).map(([name, value]) => {
    const href = runsLink({ label: `${name}=${value}` });
    return h("a.chip", { href }, h("span.muted", {}, name), h("bdi", {}, value));
  });
}

export function notice(title, ...explanation) {
  return h("div.notice", {}, h("h2", {}, title), h("p", {}, explanation));
}

export function badFilterNotice(refusal) {
  return notice("This filter cannot be used", sentence(refusal.message));
}

export function tabBar(label, ...tabs) {
  return h("div.tabs", { role: "navigation", "aria-label": label }, tabs);
}

export function tab(href, isCurrent, ...content) {
  return h("a.tab", { href, "aria-current": isCurrent && "true" }, content);
}

export function pager(first, next) {
  return [first, next].map(([text, href]) => href && h("a.button", { href }, text));
}

export function labelled(text, control, hint) {
  control.id = newId();
  const label = h("label", { for: control.id }, text);
  return h("div.field", {}, label, control, hint && h("p.hint", {}, hint));
}

export function button(text, onclick, look = "plain") {
  return h(`button.${look}`, { type: "button", onclick }, text);
}

/** Thrown by a form whose control has already shown the person what is wrong. */
export class Incomplete extends Error {}

/**
 * A form that runs `submit(button)` once at a time, and shows why it failed. Enter in a field
 * presses the first of `buttons`, unless `needsClick`.
 */
export function actionForm({ fields, buttons, submit, needsClick = false }) {
  const problem = h("p.problem", { role: "alert" });
  const controls = h("fieldset", {}, fields, problem, h("div.buttons", {}, buttons));
  const onkeydown = (event) => {
    if (needsClick && event.key === "Enter" && event.target.matches("input"))
      event.preventDefault();
  };
  const onsubmit = async (event) => {
    event.preventDefault();
    if (form.ariaBusy) return;
    form.ariaBusy = "true";
    fill(problem);
    try {
      await submit(event.submitter);
    } catch (error) {
      if (!(error instanceof Incomplete)) fill(problem, explain(error));
    }
    form.ariaBusy = null;
  };
  const form = h("form", { onsubmit, onkeydown }, controls);
  return form;
}

/** A modal form. It closes once `submit` has succeeded. */
export function dialog({ title, fields, action, look = "primary", submit }) {
  const form = actionForm({
    fields,
    buttons: [
      action && h(`button.${look}`, {}, action),
      h("button", { type: "button", autofocus: look === "danger", onclick: close }, "Close"),
    ],
    submit: () => submit().then(close),
  });
  const onclose = () => element.remove();
  const element = h("dialog", { "aria-label": title, onclose }, h("h2", {}, title), form);
  document.body.append(element);
  element.showModal();

  function close() {
    element.close();
  }
}

function explain(error) {
  if (error instanceof Refusal) return sentence(error.message);
  return "The server did not answer, so this may not have reached it. It is safe to send again.";
}
