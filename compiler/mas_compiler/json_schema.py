"""A type as the JSON Schema that models and forms are given."""

import json
from typing import Any, TypeAlias

from mas_compiler import ir
from mas_compiler.ir.types import definition

JsonSchema: TypeAlias = dict[str, Any]

_BUILT_IN: dict[ir.Type, JsonSchema] = {
    ir.STRING: {"type": "string"},
    ir.BOOL: {"type": "boolean"},
    ir.INT: {"type": "integer"},
    ir.DECIMAL: {"type": "string", "pattern": r"^-?[0-9]+(\.[0-9]+)?$"},
    ir.FLOAT: {"type": "number"},
    ir.JSON: {},
}


def json_schema(root: ir.Type, types: ir.Types) -> JsonSchema:
    """Declared schemas below the root go to `$defs`, once each, so they may be recursive."""
    referenced: dict[str, ir.Schema] = {}

    def convert(type_: ir.Type | ir.Enum) -> JsonSchema:
        match type_:
            case ir.Named(name) if name in types:
                declared = types[name]
                if isinstance(declared, ir.Enum):
                    return convert(declared)
                referenced[name] = declared
                return {"$ref": f"#/$defs/{name}"}
            case ir.Named():
                return dict(_BUILT_IN[type_])
            case ir.Enum(symbols):
                return {"type": "string", "enum": list(symbols)}
            case ir.ListOf(of):
                return {"type": "array", "items": convert(of)}
            case ir.Nullable(of):
                return {"anyOf": [convert(of), {"type": "null"}]}
            case ir.Schema(fields):
                return _described(type_) | {
                    "type": "object",
                    "properties": {
                        f.name: convert(f.type) | _described(f) | _default(f) for f in fields
                    },
                    "required": [field.name for field in fields if not field.optional],
                    "additionalProperties": False,
                }

    schema = convert(definition(root, types))
    definitions: JsonSchema = {}
    while referenced:
        name, declared = referenced.popitem()
        if name not in definitions:
            definitions[name] = convert(declared)
    return schema | {"$defs": definitions} if definitions else schema


def _described(part: ir.Schema | ir.Field) -> JsonSchema:
    return {"description": part.description} if part.description else {}


def _default(field: ir.Field) -> JsonSchema:
    return {} if field.default is None else {"default": json.loads(field.default)}
