"""Our JSON Schemas, rewritten within what each API can enforce."""

from collections import Counter
from collections.abc import Mapping

from attrs import Factory, frozen

from mas_compiler.json_schema import JsonSchema
from mas_compiler.jsontext import json_text

_DEEPEST = 10
_MOST = {"properties": 5000, "symbols": 250, "characters": 100_000}
_NULL = {"type": "null"}


@frozen
class Rules:
    """all_required: an optional field is sent as nullable; the value checker reads null as absent
    open_ended:   a `Json` value, and a type inside itself, may go undescribed
    most:         limits on `optionals` and `unions`
    """

    all_required: bool = False
    open_ended: bool = False
    most: Mapping[str, int] = Factory(dict)


def native_schema(schema: JsonSchema, rules: Rules) -> JsonSchema | None:
    """`None` for one that the API would refuse."""
    if schema.get("type") != "object":
        return None
    try:
        return _Rewriter(schema.get("$defs", {}), rules).rewrite(schema, (), 0)
    except _Unfit:
        return None


class _Unfit(Exception):
    pass


class _Rewriter:
    """References are written out, because the APIs differ in what may stand beside one."""

    def __init__(self, definitions: JsonSchema, rules: Rules) -> None:
        self._definitions = definitions
        self._rules = rules
        self._most = {**_MOST, **rules.most}
        self._counts: Counter[str] = Counter()

    def rewrite(self, schema: JsonSchema, within: tuple[str, ...], depth: int) -> JsonSchema:
        shape = self._shape(schema, within, depth)
        # What the API cannot enforce, the model can still read.
        notes = [
            f"{key}: {json_text(schema[key])}" for key in ("pattern", "default") if key in schema
        ]
        description = "\n".join(filter(None, [schema.get("description"), *notes]))
        return shape | {"description": description} if description else shape

    def _shape(self, schema: JsonSchema, within: tuple[str, ...], depth: int) -> JsonSchema:
        match schema:
            case {"$ref": reference} if reference not in within:
                definition = self._definitions[reference.removeprefix("#/$defs/")]
                return self.rewrite(definition, (*within, reference), depth)
            case {"anyOf": choices}:
                self._count("unions", 1)
                return {"anyOf": [self.rewrite(choice, within, depth) for choice in choices]}
            case {"type": "object" | "array"} if depth >= _DEEPEST:
                raise _Unfit
            case {"type": "object"}:
                return self._object(schema, within, depth + 1)
            case {"type": "array", "items": items}:
                return {"type": "array", "items": self.rewrite(items, within, depth + 1)}
            case {"type": kind, "enum": symbols}:
                self._count("symbols", len(symbols))
                self._count("characters", sum(map(len, symbols)))
                return {"type": kind, "enum": symbols}
            case {"type": kind}:
                return {"type": kind}
            case _ if self._rules.open_ended:
                return {"type": "object"} if "$ref" in schema else {}
            case _:
                raise _Unfit

    def _object(self, schema: JsonSchema, within: tuple[str, ...], depth: int) -> JsonSchema:
        fields, required = schema.get("properties", {}), schema.get("required", [])
        self._count("properties", len(fields))
        self._count("characters", sum(map(len, fields)))
        self._count("optionals", len(fields) - len(required))
        properties = {name: self.rewrite(field, within, depth) for name, field in fields.items()}
        if self._rules.all_required:
            for name in properties.keys() - set(required):
                if _NULL not in properties[name].get("anyOf", ()):
                    properties[name] = {"anyOf": [properties[name], _NULL]}
            required = list(properties)
        return {
            "type": "object",
            "properties": properties,
            "required": required,
            "additionalProperties": False,
        }

    def _count(self, what: str, more: int) -> None:
        self._counts[what] += more
        if what in self._most and self._counts[what] > self._most[what]:
            raise _Unfit
