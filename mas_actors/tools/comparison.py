"""Whether values of one type could ever be taken as another."""

from collections.abc import Container

from mas_compiler import ir
from mas_compiler.ir.types import definition, spell_type
from mas_compiler.validator.fitting import present

# These differ only in how a value is held.
NEAR_KINDS = {
    (ir.INT, ir.DECIMAL),
    (ir.INT, ir.FLOAT),
    (ir.FLOAT, ir.DECIMAL),
    (ir.DECIMAL, ir.FLOAT),
    (ir.DECIMAL, ir.STRING),
    (ir.STRING, ir.DECIMAL),
}


class Comparison:
    """Finds what could never work. What only might fail is left to the value checker.

    A `closed` taker has no use for a field that it does not know.
    """

    def __init__(
        self,
        giving: ir.Types,
        taking: ir.Types,
        conversions: Container[tuple[ir.Type, ir.Type]] = NEAR_KINDS,
        *,
        closed: bool = False,
    ) -> None:
        self._giving = giving
        self._taking = taking
        self._conversions = conversions
        self._closed = closed
        self._seen: set[tuple[ir.Type, ir.Type]] = set()

    def clash(self, given: ir.Type, taken: ir.Type) -> str | None:
        pair = given, taken = present(given), present(taken)
        if ir.JSON in pair or pair in self._conversions or pair in self._seen:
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
        if self._closed and (unknown := given.keys() - taker.field_types.keys()):
            return f"the field `{min(unknown)}` is unknown"
        for field in taker.fields:
            if field.name not in given:
                if not field.optional:
                    return f"the field `{field.name}` is missing"
            elif clash := self.clash(given[field.name], field.type):
                return f"in `{field.name}`, {clash}"
        return None
