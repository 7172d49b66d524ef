// Numbers and times, for reading. Amounts in payloads never come here: they are shown as they are.

const MOST_COUNTED = 1000;
const WHOLE = new Intl.NumberFormat("en");
const SHORT = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const DOLLARS = new Intl.NumberFormat("en", { style: "currency", currency: "USD" });
const MOMENT = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" });

export const whole = (number) => WHOLE.format(number);
export const count = (number) => (number < 10_000 ? whole(number) : SHORT.format(number));
export const plural = (number, noun) => `${whole(number)} ${noun}${number === 1 ? "" : "s"}`;
export const moment = (date) => MOMENT.format(new Date(date));
export const secondsBetween = (from, to) => (new Date(to) - new Date(from)) / 1000;

export function money(amount) {
  const dollars = Number(amount);
  if (dollars === 0 || dollars >= 0.1) return DOLLARS.format(dollars);
  return dollars < 0.0001 ? "<$0.0001" : `$${dollars.toFixed(4)}`;
}

export function duration(seconds) {
  if (seconds < 0.9995) return `${Math.round(Math.max(seconds, 0) * 1000)} ms`;
  if (seconds < 59.95) return `${Number(seconds.toFixed(1))} s`;
  const total = Math.round(seconds);
  if (total < 3600) return inTwoUnits(total, 60, "min", "s");
  if (total < 86_400) return inTwoUnits(Math.floor(total / 60), 60, "h", "min");
  return inTwoUnits(Math.floor(total / 3600), 24, "d", "h");
}

export function ago(date) {
  const seconds = secondsBetween(date, Date.now());
  if (seconds < 60) return "just now";
  return `${duration(seconds).split(" ", 2).join(" ")} ago`;
}

/** The server stops counting each kind at a thousand. */
export function countOfWaits(...counts) {
  const total = counts.reduce((sum, each) => sum + each, 0);
  return total ? whole(total) + (counts.includes(MOST_COUNTED) ? "+" : "") : "";
}

export function sentence(text) {
  return text[0].toUpperCase() + text.slice(1) + (text.endsWith(".") ? "" : ".");
}

export function clip(text, length) {
  return text.length > length ? `${text.slice(0, length - 1)}…` : text;
}

function inTwoUnits(amount, base, large, small) {
  const rest = amount % base;
  return `${Math.floor(amount / base)} ${large}${rest ? ` ${rest} ${small}` : ""}`;
}
