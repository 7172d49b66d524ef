"""A server's JSON Schemas as our types. What those cannot say is `Json`."""

from collections.abc import Iterator
from itertools import count
from typing import Any
from urllib.parse import unquote

from mas_actors.mcp.names import identifiers, is_identifier, type_name
from mas_actors.mcp.results import spelt_as_json
from mas_compiler import ir
from mas_compiler.ir.types import BUILT_IN, definition, takes_null
from mas_compiler.json_schema import JsonSchema
from mas_compiler.validator.fitting import present

MAX_DEPTH = 16
LONGEST_TYPE_NAME = 100
LONGEST_NOTE = 500

_SCALARS = {"string": ir.STRING, "boolean": ir.BOOL, "integer": ir.INT, "number": ir.FLOAT}
_ANNOTATIONS = ("title", "description", "default")
_RESERVED = {*BUILT_IN, "List", "Nullable"}
_NULL = {"type": "null"}


class Translator:
    """Reads one root schema, trusting nothing of its shape. Named types are added to `types`."""

    def __init__(self, root: JsonSchema, name: str, types: dict[str, ir.Schema | ir.Enum]) -> None:
        self._root = root
        self._name = name
        self._types = types
        self._known: dict[int, tuple[JsonSchema, ir.Type]] = {}

    def arguments(self) -> tuple[ir.Schema, dict[str, str]]:
        """The fields, and the server's name for each."""
        properties: JsonSchema = {}
        required: list[str] = []
        for part, is_certain in self._parts(self._root, set(), is_certain=True):
            for name, schema in _member(part, "properties", dict).items():
                if properties.setdefault(name, schema) != schema and not is_certain:
                    properties[name] = {}
            required += _required(part) if is_certain else []
        properties |= {name: {} for name in required if name not in properties}
        # A tool's function is given its context under that name.
        spellings = identifiers(properties, taken=["ctx"])
        fields = {
            spelling: self._field(spelling, properties[name], name in required, self._name, 0)
            for name, spelling in spellings.items()
        }
        return ir.Schema(tuple(fields.values())), {ours: name for name, ours in spellings.items()}

    def result(self) -> ir.Type:
        schema = self._resolved(self._root)
        return self._record(schema, self._name, 0) if _is_record(schema) else ir.JSON

    def _parts(
        self, schema: Any, seen: set[int], *, is_certain: bool
    ) -> Iterator[tuple[JsonSchema, bool]]:
        """Arguments are always fields, so all that a root is made of is laid side by side."""
        if not isinstance(schema, dict) or id(schema) in seen or len(seen) > MAX_DEPTH**2:
            return
        seen.add(id(schema))
        yield schema, is_certain
        for part in (self._referent(schema), *_member(schema, "allOf", list)):
            yield from self._parts(part, seen, is_certain=is_certain)
        for part in _choices(schema):
            yield from self._parts(part, seen, is_certain=False)

    def _type(self, given: Any, name: str, depth: int) -> ir.Type:
        schema = self._resolved(given)
        if id(schema) not in self._known:
            # The schema is kept so that its id stays its own. One that holds itself finds `Json`.
            self._known[id(schema)] = schema, ir.JSON
            if schema is not given and isinstance(given, dict) and "$ref" in given:
                name = f"{self._name} {str(given['$ref']).rpartition('/')[2]}"
            if depth < MAX_DEPTH:
                self._known[id(schema)] = schema, self._translate(schema, name, depth + 1)
        return self._known[id(schema)][1]

    def _translate(self, schema: JsonSchema, name: str, depth: int) -> ir.Type:
        kind, symbols = schema.get("type"), _symbols(schema)
        if schema.get("nullable") is True:
            return self._either([schema | {"nullable": False}, _NULL], name, depth)
        if isinstance(kind, list):
            return self._either([schema | {"type": each} for each in kind], name, depth)
        if kind is None and _choices(schema) and not symbols:
            return self._either(_choices(schema), name, depth)
        if kind in (None, "string") and symbols:
            return self._enum(symbols, name)
        if kind == "array" and "prefixItems" not in schema:
            return ir.ListOf(self._type(schema.get("items"), f"{name} item", depth))
        if _is_record(schema):
            named = self._declare(name, ir.Schema())
            self._known[id(schema)] = schema, named
            self._types[named.name] = self._record(schema, name, depth)
            return named
        return _SCALARS.get(str(kind), ir.JSON)

    def _either(self, choices: list[Any], name: str, depth: int) -> ir.Type:
        others = [choice for choice in choices if self._resolved(choice).get("type") != "null"]
        if len(others) != 1:
            return ir.JSON
        type_ = self._type(others[0], name, depth)
        return type_ if len(choices) == 1 or takes_null(type_) else ir.Nullable(type_)

    def _enum(self, values: list[Any], name: str) -> ir.Type:
        symbols = [value for value in values if value is not None]
        if not (symbols and all(isinstance(symbol, str) for symbol in symbols)):
            return ir.JSON
        type_: ir.Type = ir.STRING
        if all(map(is_identifier, symbols)):
            type_ = self._declare(name, ir.Enum(tuple(dict.fromkeys(symbols))))
        return ir.Nullable(type_) if None in values else type_

    def _record(self, schema: JsonSchema, name: str, depth: int) -> ir.Schema:
        required = _required(schema)
        properties = dict.fromkeys(required, True) | schema["properties"]
        order = dict.fromkeys([*schema["properties"], *required])
        return ir.Schema(
            tuple(self._field(key, properties[key], key in required, name, depth) for key in order)
        )

    def _field(self, name: str, schema: Any, is_required: bool, owner: str, depth: int) -> ir.Field:
        type_ = self._type(schema, f"{owner} {name}", depth)
        about = self._resolved(schema) | (schema if isinstance(schema, dict) else {})
        notes = [_member(about, "description", str).strip(), self._unsaid(about, type_)]
        if about.get("default") is not None:
            notes.append(f"Default: {spelt_as_json(about['default'])}.")
        return ir.Field(name, type_, not is_required, "\n".join(filter(None, notes)) or None)

    def _unsaid(self, schema: JsonSchema, type_: ir.Type) -> str:
        """What the type leaves out, and a model needs in order to fill the field."""
        type_ = present(type_)
        if isinstance(type_, ir.ListOf):
            type_ = type_.of
        if type_ == ir.JSON:
            shape = spelt_as_json({key: schema[key] for key in schema if key not in _ANNOTATIONS})
            is_telling = shape != "{}" and len(shape) <= LONGEST_NOTE and "$ref" not in shape
            return f"JSON Schema: {shape}" if is_telling else ""
        parts = [schema, *map(self._resolved, _choices(schema))]
        parts += [self._resolved(part.get("items")) for part in parts]
        symbols = dict.fromkeys(spelt_as_json(each) for part in parts for each in _symbols(part))
        is_said = isinstance(definition(type_, self._types), ir.Enum)
        return f"One of: {', '.join(symbols)}." if symbols and not is_said else ""

    def _declare(self, words: str, declared: ir.Schema | ir.Enum) -> ir.Named:
        name = stem = type_name(words)[:LONGEST_TYPE_NAME]
        numbers = count(2)
        while name in self._types or name in _RESERVED:
            name = f"{stem}_{next(numbers)}"
        self._types[name] = declared
        return ir.Named(name)

    def _resolved(self, schema: Any) -> JsonSchema:
        for _ in range(MAX_DEPTH):
            if not isinstance(schema, dict):
                break
            if "properties" in schema:
                return schema
            if "$ref" in schema:
                schema = self._referent(schema)
            elif len(_member(schema, "allOf", list)) == 1:
                [schema] = schema["allOf"]
            else:
                return schema
        return {}

    def _referent(self, schema: JsonSchema) -> Any:
        """Only within this schema: nothing is fetched."""
        start, *steps = _member(schema, "$ref", str).split("/")
        found: Any = self._root if start == "#" else None
        for step in steps:
            key = unquote(step).replace("~1", "/").replace("~0", "~")
            if isinstance(found, list):
                found = {str(index): item for index, item in enumerate(found)}
            found = found.get(key) if isinstance(found, dict) else None
        return found


def is_open(schema: JsonSchema) -> bool:
    """Whether it asks for members beyond those that it names."""
    return schema.get("additionalProperties", False) is not False or "patternProperties" in schema


def _is_record(schema: JsonSchema) -> bool:
    properties = _member(schema, "properties", dict)
    return (
        schema.get("type", "object") == "object"
        and bool(properties)
        and all(map(is_identifier, [*properties, *_required(schema)]))
        and not (is_open(schema) or schema.keys() & {"$ref", "allOf", "anyOf", "oneOf"})
    )


def _member(schema: JsonSchema, key: str, kind: type) -> Any:
    return schema[key] if isinstance(schema.get(key), kind) else kind()


def _required(schema: JsonSchema) -> list[str]:
    return [name for name in _member(schema, "required", list) if isinstance(name, str)]


def _choices(schema: JsonSchema) -> list[Any]:
    return [*_member(schema, "anyOf", list), *_member(schema, "oneOf", list)]


def _symbols(schema: JsonSchema) -> list[Any]:
    choices = _choices(schema)
    if choices and all(isinstance(choice, dict) and "const" in choice for choice in choices):
        return [choice["const"] for choice in choices]
    return [schema["const"]] if "const" in schema else list(_member(schema, "enum", list))
