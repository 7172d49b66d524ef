"""The JSON Schema of a document, generated from the classes that define it."""

import inspect
from collections.abc import Mapping
from types import NoneType
from typing import Any, Literal, get_args, get_origin

import attrs

from mas_compiler.ir.codec import alternatives, annotations_of
from mas_compiler.ir.declarations import Document
from mas_compiler.ir.expressions import Expression
from mas_compiler.ir.nodes import Node
from mas_compiler.ir.part import Part, members_of
from mas_compiler.ir.providers import Template
from mas_compiler.ir.types import Named, Type

_SCALARS: dict[Any, str] = {
    str: "string",
    Named: "string",
    bool: "boolean",
    int: "integer",
    NoneType: "null",
}
_NAMED_UNIONS = {"Expression": Expression, "Node": Node, "Type": Type, "Template": Template}
_UNIONS = {frozenset(alternatives(union)): name for name, union in _NAMED_UNIONS.items()}


def document_schema(format_: int) -> dict[str, Any]:
    definitions: dict[str, Any] = {}
    root = _object(Document, definitions)
    root["properties"] |= {"format": {"const": format_}, "version": {"type": "string"}}
    header = {"$schema": "https://json-schema.org/draft/2020-12/schema", "title": "Workflow"}
    return header | root | {"$defs": dict(sorted(definitions.items()))}


def _schema(annotation: Any, definitions: dict[str, Any]) -> dict[str, Any]:
    options = alternatives(annotation)
    origin, args = get_origin(annotation), get_args(annotation)
    if name := _UNIONS.get(frozenset(options) - {NoneType}):
        if name not in definitions:
            definitions[name] = {}  # It may contain itself.
            kinds = [_schema(option, definitions) for option in options if option is not NoneType]
            definitions[name] = {"anyOf": kinds}
        reference = {"$ref": f"#/$defs/{name}"}
        return {"anyOf": [reference, {"type": "null"}]} if NoneType in options else reference
    if len(options) > 1:
        return {"anyOf": [_schema(option, definitions) for option in options]}
    if annotation in _SCALARS:
        return {"type": _SCALARS[annotation]}
    if origin is Literal:
        return {"enum": list(args)}
    if origin is tuple:
        return {"type": "array", "items": _schema(args[0], definitions)}
    if origin is Mapping:
        return {"type": "object", "additionalProperties": _schema(args[1], definitions)}
    if annotation.__name__ not in definitions:
        definitions[annotation.__name__] = {}
        definitions[annotation.__name__] = _object(annotation, definitions)
    return {"$ref": f"#/$defs/{annotation.__name__}"}


def _object(cls: type[Part], definitions: dict[str, Any]) -> dict[str, Any]:
    properties = {"kind": {"const": cls.kind}} if cls.kind else {}
    required = [*properties, *(m.name for m in members_of(cls) if m.default is attrs.NOTHING)]
    properties |= {name: _schema(hint, definitions) for name, hint in annotations_of(cls).items()}
    described = {"description": inspect.cleandoc(cls.__doc__)} if cls.__doc__ else {}
    shape = {"type": "object", "properties": properties, "required": required}
    return described | shape | {"additionalProperties": False}
