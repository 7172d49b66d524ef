// Shows payloads: inputs, outputs, arguments and the text of models.

import { h } from "./dom.js";
import { whole } from "./format.js";
import { asText } from "./json.js";
import { button } from "./widgets.js";

const MOST_MEMBERS = 40;
const MOST_CHARACTERS = 4000;
// Characters that would hide or reorder the text that a person is asked to judge. The two joiners
// are spared, as emoji and several scripts are spelt with them.
const UNSEEN = /(?![\t\n\r\u200c\u200d])[\p{Cc}\p{Cf}]/gu;
const ABSENCES = {
  redacted: "Withheld by redaction",
  truncated: "Too large to show here",
  expired: "Pruned",
  "not-run": "No output",
};

/** The member `name` of an event's data, a pending item or a run, or else why it is absent. */
export function payload(holder, name, options) {
  const absence = holder.absent?.[name];
  return absence ? h("span.absent", {}, ABSENCES[absence]) : value(holder[name], options);
}

/** With `isWhole`, nothing is folded away: a person must see all that they decide on. */
export function value(given, { isWhole = false } = {}) {
  const showAll = (text) =>
    !isWhole && button(text, () => element.replaceWith(value(given, { isWhole: true })), "link");
  const isScalar = given === null || typeof given !== "object" || JSON.isRawJSON(given);
  const element = isScalar ? scalar(given, showAll) : members(given, isWhole, showAll);
  return element;
}

/** As `payload`, for a message of the engine's, which sets names in backticks. */
export function explanation(holder, name) {
  if (typeof holder[name] !== "string") return payload(holder, name);
  const parts = visible(holder[name]).split(/`([^`\n]+)`/);
  return h(
    "div.text",
    {},
    parts.map((part, place) => (place % 2 ? h("code", {}, part) : part)),
  );
}

export function visible(text) {
  return text.replace(UNSEEN, (character) => {
    const digits = character.codePointAt(0).toString(16).padStart(4, "0");
    return digits.length > 4 ? `\\u{${digits}}` : `\\u${digits}`;
  });
}

function scalar(given, showAll) {
  if (typeof given !== "string" || given === "") {
    return h("span.literal", {}, JSON.stringify(given ?? null));
  }
  const more =
    given.length > MOST_CHARACTERS && showAll(`Show all ${whole(given.length)} characters`);
  return h("div.text", {}, visible(more ? `${given.slice(0, MOST_CHARACTERS)}… ` : given), more);
}

function members(given, isWhole, showAll) {
  const entries = Object.entries(given);
  if (!entries.length) return h("span.literal", {}, asText(given));
  const more = entries.length > MOST_MEMBERS && showAll(`Show all ${whole(entries.length)}`);
  const rows = (more ? entries.slice(0, MOST_MEMBERS) : entries).map(([name, member]) => [
    h("dt", {}, visible(name)),
    h("dd", {}, value(member, { isWhole })),
  ]);
  return h("dl.members", {}, rows, more && [h("dt"), h("dd", {}, more)]);
}
