// Makes a form from the JSON Schema of a type.

import { fill, h, newId } from "../lib/dom.js";
import { button } from "../lib/widgets.js";
import { choice, scalarControl } from "./scalars.js";

/** Gives an `element`, and a `read` for the value. `name` labels a value that is not a record. */
export function formFor(schema, name) {
  const control = controlFor(schema, schema.$defs, false);
  const element = schema.properties ? control.element : row(name, schema, false, control);
  return { element, read: control.read };
}

function controlFor(given, definitions, isOptional) {
  const schema = given.$ref ? definitions[given.$ref.split("/").at(-1)] : given;
  if (schema.anyOf) return maybe(schema.anyOf[0], definitions, { isOptional, isNullable: true });
  if (schema.type !== "object" && schema.type !== "array") return scalarControl(schema, isOptional);
  if (isOptional) return maybe(schema, definitions, { isOptional });
  return schema.type === "object" ? record(schema, definitions) : list(schema, definitions);
}

function record(schema, definitions) {
  const fields = Object.entries(schema.properties).map(([name, field]) => {
    const isOptional = !schema.required.includes(name);
    const control = controlFor(field, definitions, isOptional);
    return { name, control, element: row(name, field, isOptional, control) };
  });
  return {
    element: h(
      "div.record",
      { role: "group" },
      fields.map((field) => field.element),
    ),
    read: () => Object.fromEntries(fields.map(({ name, control }) => [name, control.read()])),
  };
}

function list(schema, definitions) {
  const controls = new Set();
  const adder = button("Add an item", add, "link");
  function add() {
    const control = controlFor(schema.items, definitions, false);
    const remove = () => {
      controls.delete(control);
      item.remove();
      adder.focus();
    };
    const item = h("div.item", {}, control.element, button("Remove", remove, "link"));
    control.element.ariaLabel = "Item";
    controls.add(control);
    adder.before(item);
    item.querySelector("input, textarea, select, button").focus();
  }
  return {
    element: h("div.list", { role: "group" }, adder),
    read: () => [...controls].map((control) => control.read()),
  };
}

/** The value's own control is made only when it is asked for, so a type may hold itself. */
function maybe(schema, definitions, { isOptional, isNullable }) {
  const options = [...(isNullable ? [["Null", null]] : []), ["Give a value", true]];
  const place = h("div");
  let control;
  const onchange = () => {
    if (presence.read()) {
      control ??= controlFor(schema, definitions, false);
      control.element.ariaLabel = "Value";
    }
    fill(place, presence.read() && control.element);
  };
  const presence = choice(options, { isOptional, onchange });
  return {
    element: h("div.maybe", { role: "group" }, presence.element, place),
    read: () => presence.read() && control.read(),
  };
}

function row(name, schema, isOptional, { element }) {
  element.id = newId();
  element.ariaLabel = name;
  const label = h("label", { for: element.id }, name, isOptional && h("small", {}, "optional"));
  const hint = schema.description && h("p.hint", {}, schema.description);
  return h("div.row", {}, label, h("div", {}, element, hint));
}
