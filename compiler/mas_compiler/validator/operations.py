"""What each operator and function takes, and the type that it gives."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from mas_compiler import ir
from mas_compiler.diagnostics import listing, suggest
from mas_compiler.ir.types import NEVER, UNKNOWN, spell_type
from mas_compiler.validator.findings import Rule
from mas_compiler.validator.fitting import present

if TYPE_CHECKING:
    from mas_compiler.validator.expressions import Typer

_NUMBERS = (ir.INT, ir.DECIMAL, ir.FLOAT)
_ORDERED = (*_NUMBERS, ir.STRING)
FUNCTIONS = {
    "len": "len(list) or len(string)",
    "sum": "sum(list of numbers)",
    "min": "min(list) or min(a, b, …), of numbers or strings",
    "max": "max(list) or max(a, b, …), of numbers or strings",
    "join": "join(list of strings, separator)",
}


def binary_type(typer: "Typer", binary: ir.Binary, wanted: ir.Type | None) -> ir.Type:
    operator, left, right = binary.operator, binary.left, binary.right
    sides = f"the two sides of `{operator}`"
    match operator:
        case "and" | "or":
            typer.condition(left)
            typer.condition(right)
        case "==" | "!=":
            typer.alike((left, right), None, sides)
        case "<" | "<=" | ">" | ">=":
            type_ = typer.alike((left, right), None, sides)
            _among(typer, binary, type_, _ORDERED, f"`{operator}`")
        case "in":
            _membership(typer, left, right)
        case "??":
            optional = present(typer.infer(left, wanted))
            fallback = typer.infer(right, optional)
            merged = typer.merge([(left, optional), (right, fallback)], sides)
            # The left side is converted only once it is known to be there.
            typer.findings.conversions.pop(id(left), None)
            typer.findings.types[id(binary)] = merged
            return merged
        case _:
            return _arithmetic(typer, binary, wanted)
    return ir.BOOL


def unary_type(typer: "Typer", unary: ir.Unary, wanted: ir.Type | None) -> ir.Type:
    if unary.operator == "not":
        typer.condition(unary.of)
        return ir.BOOL
    return _among(typer, unary, typer.infer(unary.of, wanted), _NUMBERS, "`-`")


def _arithmetic(typer: "Typer", binary: ir.Binary, wanted: ir.Type | None) -> ir.Type:
    what = f"`{binary.operator}`"
    wanted = None if wanted == ir.JSON else wanted
    type_ = typer.alike((binary.left, binary.right), wanted, f"the two sides of {what}")
    if binary.operator == "+" and (type_ == ir.STRING or isinstance(type_, ir.ListOf)):
        return type_
    return _among(typer, binary, type_, _NUMBERS, what)


def _membership(typer: "Typer", item: ir.Expression, items: ir.Expression) -> None:
    what = "the two sides of `in`"
    if isinstance(items, ir.Items):
        typer.alike((item, *items.items), None, what)
        return
    listed = typer.item_type(items)
    shared = typer.merge([(items, listed), (item, typer.infer(item, listed))], what)
    if shared != listed:
        typer.findings.conversions[id(items)] = ir.ListOf(shared)


def applied_type(typer: "Typer", apply: ir.Apply) -> ir.Type:
    match apply.function, apply.args:
        case "len", [subject]:
            type_ = typer.infer(subject)
            if type_ != ir.STRING and not isinstance(type_, ir.ListOf):
                typer.refuse(subject, type_, "`len` needs a list or a string", "pass one")
            return ir.INT
        case "sum", [items]:
            item = typer.item_type(items)
            return ir.INT if item == NEVER else _among(typer, apply, item, _NUMBERS, "`sum`")
        case "min" | "max" as name, [items]:
            return _among(typer, apply, typer.item_type(items), _ORDERED, f"`{name}`")
        case "min" | "max" as name, [_, _, *_]:
            type_ = typer.alike(apply.args, None, f"the arguments of `{name}`")
            return _among(typer, apply, type_, _ORDERED, f"`{name}`")
        case "join", [items, separator]:
            typer.expect(items, ir.ListOf(ir.STRING), "the first argument of `join`")
            typer.expect(separator, ir.STRING, "the separator of `join`")
            return ir.STRING
        case name, _ if name in FUNCTIONS:
            message = f"`{name}` has the wrong number of arguments"
            typer.findings.report(Rule.TYPE, apply, message, f"write {FUNCTIONS[name]}")
        case name, _:
            hint = suggest(name, FUNCTIONS, f"the functions are {listing(FUNCTIONS)}")
            message = f"unknown function `{name}`"
            typer.findings.report(Rule.FUNCTION, apply, message, hint, "/function")
    return UNKNOWN


def _among(
    typer: "Typer", subject: ir.Expression, type_: ir.Type, allowed: Sequence[ir.Type], what: str
) -> ir.Type:
    if type_ in allowed:
        return type_
    hint = f"it works on {listing(map(spell_type, allowed))}"
    return typer.refuse(subject, type_, f"{what} cannot work on this", hint)
