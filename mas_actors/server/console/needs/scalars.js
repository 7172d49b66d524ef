// Controls for single values. Each has an `element`, and a `read` that gives `undefined` if blank.

import { h, newId } from "../lib/dom.js";
import { parseVerbatim } from "../lib/json.js";
import { Incomplete } from "../lib/widgets.js";

const MOST_RADIOS = 4;

export function scalarControl(schema, isOptional) {
  const blank = "default" in schema ? `Default: ${JSON.stringify(schema.default)}` : null;
  if (schema.type === "boolean")
    return choice(
      [
        ["Yes", true],
        ["No", false],
      ],
      { isOptional },
    );
  if (schema.enum)
    return choice(
      schema.enum.map((symbol) => [symbol, symbol]),
      { isOptional },
    );
  if (schema.type === "integer")
    return typed("input.number", blank ?? "Whole number", readInt, isOptional);
  if (schema.type === "number")
    return typed("input.number", blank ?? "Number", readFloat, isOptional);
  if (schema.pattern) return typed("input.number", blank ?? "Decimal", readDecimal, isOptional);
  if (schema.type !== "string")
    return typed("textarea.mono", blank ?? "JSON", readJson, isOptional);
  const element = h("textarea", { rows: 1, placeholder: blank });
  return { element, read: () => (isOptional && !element.value ? undefined : element.value) };
}

/** `options` are pairs of a label and a value. None is chosen for the person, unless optional. */
export function choice(options, { isOptional = false, onchange } = {}) {
  const all = isOptional ? [["Leave out", undefined], ...options] : options;
  if (all.length > MOST_RADIOS) {
    const items = all.map(([label], place) => h("option", { value: place }, label));
    const prompt = !isOptional && h("option", { value: "" }, "Choose…");
    const element = h("select", { required: !isOptional, onchange }, prompt, items);
    return { element, read: () => all[element.value]?.[1] };
  }
  const name = newId();
  const radios = all.map((_, place) =>
    h("input", { type: "radio", name, required: true, checked: isOptional && place === 0 }),
  );
  const labels = all.map(([label], place) => h("label", {}, radios[place], label));
  return {
    element: h("div.choices", { role: "radiogroup", onchange }, labels),
    read: () => all[radios.findIndex((radio) => radio.checked)]?.[1],
  };
}

function typed(selector, placeholder, convert, isOptional) {
  const oninput = () => element.setCustomValidity("");
  const attributes = { placeholder, required: !isOptional, autocomplete: "off", oninput };
  const element = h(selector, { ...attributes, spellcheck: "false" });
  function read() {
    const text = element.value.trim();
    try {
      return isOptional && !text ? undefined : convert(text);
    } catch (error) {
      element.setCustomValidity(error.message);
      element.reportValidity();
      throw new Incomplete();
    }
  }
  return { element, read };
}

function readInt(text) {
  if (!/^-?\d+$/.test(text)) throw new Error("Write a whole number, such as 42.");
  const number = BigInt(text);
  if (BigInt.asIntN(64, number) !== number) throw new Error("This does not fit in 64 bits.");
  return JSON.rawJSON(String(number));
}

function readDecimal(text) {
  if (/^-?\d+(\.\d+)?$/.test(text)) return text;
  throw new Error("Write digits with at most one point, such as 1250.50.");
}

function readFloat(text) {
  if (/^-?[\d.]+(e[-+]?\d+)?$/i.test(text) && Number.isFinite(Number(text))) return Number(text);
  throw new Error("Write a number, such as 0.75.");
}

function readJson(text) {
  try {
    return parseVerbatim(text);
  } catch {
    throw new Error('Write JSON, such as {"a": 1} or "text".');
  }
}
