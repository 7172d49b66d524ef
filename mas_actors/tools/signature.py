"""Compares a function's signature with the contract it is bound to, before any run starts."""

from collections.abc import Iterator
from typing import Any

from mas_compiler import ir
from mas_compiler.builder.annotations import TypeMapper, Unmappable
from mas_compiler.builder.tools import Tool
from mas_compiler.diagnostics import suggest
from mas_compiler.ir.types import definition, spell_type
from mas_compiler.validator.fitting import present

# Annotations only say how a value is held in Python, so near kinds convert.
_CONVERSIONS = {
    (ir.INT, ir.DECIMAL),
    (ir.INT, ir.FLOAT),
    (ir.FLOAT, ir.DECIMAL),
    (ir.DECIMAL, ir.FLOAT),
    (ir.DECIMAL, ir.STRING),
    (ir.STRING, ir.DECIMAL),
}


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
        return _Comparison(types, mapper.types).clash(declared, annotated)
    return _Comparison(mapper.types, types).clash(annotated, declared)


class _Comparison:
    """Finds what could never work. What only might fail is left to the value checker."""

    def __init__(self, giving: ir.Types, taking: ir.Types) -> None:
        self._giving = giving
        self._taking = taking
        self._seen: set[tuple[ir.Type, ir.Type]] = set()

    def clash(self, given: ir.Type, taken: ir.Type) -> str | None:
        pair = given, taken = present(given), present(taken)
        if ir.JSON in pair or pair in _CONVERSIONS or pair in self._seen:
            return None
        self._seen.add(pair)
        match definition(given, self._giving), definition(taken, self._taking):
            case ir.ListOf(given_item), ir.ListOf(taken_item):
                return self.clash(given_item, taken_item)
            case ir.Schema() as giver, ir.Schema() as taker:
                return self._fields_clash(giver, taker)
            case ir.Enum(giver_symbols), ir.Enum(taker_symbols):
                if {*giver_symbols} & {*taker_symbols}:
                    return None
                return f"`{spell_type(given)}` and `{spell_type(taken)}` share no symbol"
            case (ir.Enum(), ir.STRING) | (ir.STRING, ir.Enum()):
                return None
            case ir.Named() as giver_scalar, taker_scalar if giver_scalar == taker_scalar:
                return None
        return f"`{spell_type(given)}` is not `{spell_type(taken)}`"

    def _fields_clash(self, giver: ir.Schema, taker: ir.Schema) -> str | None:
        given = {field.name: field.type for field in giver.fields}
        for field in taker.fields:
            if field.name not in given:
                if not field.optional:
                    return f"the field `{field.name}` is missing"
            elif clash := self.clash(given[field.name], field.type):
                return f"in `{field.name}`, {clash}"
        return None
