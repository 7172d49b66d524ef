"""Tool contracts and diagnostics, in the protocol's terms."""

from typing import Any

from mas_actors.integration.messages import fitted
from mas_compiler import ir
from mas_compiler.diagnostics import CompileError
from mas_compiler.ir.declarations import simple_name
from mas_compiler.ir.types import definition
from mas_compiler.validator.fitting import present

MOST_DIAGNOSTICS = 200
LONGEST_DIAGNOSTIC = 2000


def describe_tools(document: ir.Document) -> list[dict[str, Any]]:
    types = document.types
    return [
        {"name": name, "input": _fields(tool.input, types), "output": _fields(tool.output, types)}
        for name, tool in document.tools.items()
    ]


def describe_errors(error: CompileError) -> list[dict[str, str]]:
    """A message has its place, source line and hint, as the protocol has no members for them."""
    return [
        {
            "severity": "error",
            "message": fitted(found.render().removeprefix(f"[{found.code}] "), LONGEST_DIAGNOSTIC),
            "code": found.code,
        }
        for found in error.diagnostics[:MOST_DIAGNOSTICS]
    ]


def _fields(type_: ir.Type, types: ir.Types) -> list[dict[str, Any]]:
    shape = definition(type_, types)
    return [_field(field, types) for field in shape.fields] if isinstance(shape, ir.Schema) else []


def _field(field: ir.Field, types: ir.Types) -> dict[str, Any]:
    shape = definition(present(field.type), types)
    described = {"name": field.name, "kind": _kind(shape), "required": not field.optional}
    if isinstance(field.type, ir.Nullable):
        described["nullable"] = True
    if isinstance(shape, ir.Enum):
        described["enum_symbols"] = shape.symbols
    if isinstance(shape, ir.ListOf):
        described |= _element(present(shape.of), types)
    return described


def _element(type_: ir.Type, types: ir.Types) -> dict[str, Any]:
    shape = definition(type_, types)
    described: dict[str, Any] = {"element_kind": _kind(shape)}
    if isinstance(type_, ir.Named) and type_.name in types:
        described["element_type"] = simple_name(type_.name)
    if isinstance(shape, ir.Enum):
        described["element_enum_symbols"] = shape.symbols
    return described


def _kind(shape: ir.Type | ir.Enum) -> str:
    match shape:
        case ir.Enum():
            return "Enum"
        case ir.ListOf():
            return "List"
        case ir.Named(name):
            return "String" if shape == ir.DECIMAL else name
    return "Schema"
