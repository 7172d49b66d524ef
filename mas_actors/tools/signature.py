"""Compares a function's signature with the contract it is bound to, before any run starts."""

from collections.abc import Iterator
from typing import Any

from mas_actors.tools.comparison import Comparison
from mas_compiler import ir
from mas_compiler.builder.annotations import TypeMapper, Unmappable
from mas_compiler.builder.tools import Tool
from mas_compiler.diagnostics import suggest


def disagreements(tool: Tool[..., Any], declared: ir.Tool, types: ir.Types) -> Iterator[str]:
    if tool.effect not in (None, declared.effect):
        yield f"is `{tool.effect}` in Python, and `{declared.effect}` in the workflow"
    parameters = {parameter.name: parameter for parameter in tool.parameters}
    kinds = {parameter.kind.name for parameter in tool.signature.parameters.values()}
    for field in declared.input.fields:
        parameter = parameters.pop(field.name, None)
        if parameter is None:
            if "VAR_KEYWORD" not in kinds:
                hint = suggest(field.name, parameters, "add it, as one that can be given by name")
                yield f"has no parameter `{field.name}`; {hint}"
        elif field.optional and not parameter.optional:
            yield f"needs a default for `{field.name}`, which is optional"
        elif clash := _compare(field.type, types, parameter.annotation, to_python=True):
            yield f"cannot take `{field.name}`: {clash}"
    given = {"ctx", *(field.name for field in declared.input.fields)}
    for name, taken in tool.signature.parameters.items():
        is_starred = taken.kind in (taken.VAR_POSITIONAL, taken.VAR_KEYWORD)
        if name not in given and taken.default is taken.empty and not is_starred:
            yield f"requires `{name}`, which is not one of its declared inputs"
    if tool.returns is type(None) and _may_return_nothing(declared.output):
        return
    if clash := _compare(declared.output, types, tool.returns, to_python=False):
        yield f"does not return its declared output: {clash}"


def _may_return_nothing(output: ir.Type) -> bool:
    return isinstance(output, ir.Schema) and not output.fields


def _compare(declared: ir.Type, types: ir.Types, annotation: Any, *, to_python: bool) -> str | None:
    mapper = TypeMapper()
    try:
        annotated = mapper.type_of(annotation)
    except Unmappable:
        return None  # Only a value can tell, and every value is checked.
    if to_python:
        return Comparison(types, mapper.types).clash(declared, annotated)
    return Comparison(mapper.types, types).clash(annotated, declared)
