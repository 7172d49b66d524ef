"""Which types fit where others are expected, and what two types have in common."""

from mas_compiler import ir
from mas_compiler.ir.types import BUILT_IN, NEVER, NULL, UNKNOWN, definition, spell_type

_KNOWN = BUILT_IN | {NULL.name, NEVER.name}
_WIDENINGS = {(ir.INT, ir.DECIMAL), (ir.INT, ir.FLOAT)}


def is_unknown(type_: ir.Type, types: ir.Types) -> bool:
    """True where an error was reported already, so that one mistake is reported once."""
    return isinstance(type_, ir.Named) and type_.name not in _KNOWN and type_.name not in types


def present(type_: ir.Type) -> ir.Type:
    """The type that is left when null is ruled out."""
    if isinstance(type_, ir.Nullable):
        return type_.of
    return NEVER if type_ is NULL else type_


def mismatch(
    source: ir.Type, target: ir.Type, types: ir.Types, *, nominal: bool = False
) -> str | None:
    """Why not every `source` is a `target`; `None` when all are.

    Records fit by their fields. With `nominal`, two declared schemas are different types.
    """
    if source == target:
        return None
    pending = [(source, target, "")]
    assumed: set[tuple[ir.Type, ir.Type]] = set()
    while pending:
        have, want, where = pending.pop()
        if _fits_outright(have, want, types) or (have, want) in assumed:
            continue
        assumed.add((have, want))
        problem = None
        match definition(have, types), definition(want, types):
            case _, ir.Nullable(inner):
                pending.append((present(have), inner, where))
            case ir.ListOf(have_item), ir.ListOf(want_item):
                pending.append((have_item, want_item, f"{where}[]"))
            case ir.Schema(), ir.Schema() if nominal and _both_declared(have, want):
                problem = f"`{spell_type(have)}` and `{spell_type(want)}` are different schemas"
            case ir.Schema() as given, ir.Schema() as wanted:
                problem = _differing_field(given, wanted)
                wanted_types = wanted.field_types
                for field in () if problem else given.fields:
                    pending.append((field.type, wanted_types[field.name], f"{where}.{field.name}"))
            case _:
                problem = f"expected `{spell_type(want)}`, got `{spell_type(have)}`"
        if problem:
            return f"in `{where.removeprefix('.')}`, {problem}" if where else problem
    return None


def join(first: ir.Type, second: ir.Type, types: ir.Types) -> ir.Type | None:
    """The narrowest type that both fit, if there is one."""
    if is_unknown(first, types) or is_unknown(second, types):
        return UNKNOWN
    if first is NEVER:
        return second
    if not mismatch(second, first, types):
        return first
    if not mismatch(first, second, types):
        return second
    if present(first) != first or present(second) != second:
        inner = join(present(first), present(second), types)
        return inner and ir.Nullable(inner)
    match first, second:
        case ir.ListOf(first_item), ir.ListOf(second_item):
            item = join(first_item, second_item, types)
            return item and ir.ListOf(item)
        case ir.Schema(), ir.Schema():
            return _join_fields(first, second, types)
    return None


def _fits_outright(have: ir.Type, want: ir.Type, types: ir.Types) -> bool:
    if have in (want, NEVER) or want == ir.JSON or (have, want) in _WIDENINGS:
        return True
    return is_unknown(have, types) or is_unknown(want, types)


def _both_declared(have: ir.Type, want: ir.Type) -> bool:
    return isinstance(have, ir.Named) and isinstance(want, ir.Named)


def _differing_field(given: ir.Schema, wanted: ir.Schema) -> str | None:
    unmatched = {field.name: field for field in given.fields}
    for field in wanted.fields:
        supplied = unmatched.pop(field.name, None)
        if not field.optional and (supplied is None or supplied.may_be_absent):
            state = "may be absent" if supplied else "is missing"
            return f"the required field `{field.name}` {state}"
    return f"there is no place for the field `{next(iter(unmatched))}`" if unmatched else None


def _join_fields(first: ir.Schema, second: ir.Schema, types: ir.Types) -> ir.Schema | None:
    others = {field.name: field for field in second.fields}
    if others.keys() != first.field_types.keys():
        return None
    fields = []
    for field in first.fields:
        other = others[field.name]
        joined = join(field.type, other.type, types)
        if joined is None:
            return None
        fields.append(ir.Field(field.name, joined, field.may_be_absent or other.may_be_absent))
    return ir.Schema(tuple(fields))
