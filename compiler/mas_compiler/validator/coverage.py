"""Proofs that some case of a switch is always true, so that it needs no default."""

from collections.abc import Callable, Sequence

from mas_compiler import ir
from mas_compiler.ir.types import definition
from mas_compiler.validator.fitting import is_unknown


def uncovered(
    guards: Sequence[ir.Expression],
    type_of: Callable[[ir.Expression], ir.Type],
    types: ir.Types,
) -> list[str] | None:
    """`None` when the guards cover everything; else the enum symbols they miss, if known."""
    distinct = set(guards)
    if ir.Constant(True) in distinct or any(ir.Unary("not", g) in distinct for g in guards):
        return None
    matched: dict[ir.Expression, set[str]] = {}
    for guard in guards:
        match guard:
            case ir.Binary("in", subject, ir.Items(labels)):
                matched.setdefault(subject, set()).update(_symbols(labels))
            case ir.Binary("==", subject, label):
                matched.setdefault(subject, set()).update(_symbols([label]))
    missing: list[str] = []
    for subject, symbols in matched.items():
        if not symbols:
            continue  # Typed alone, the `0.5` of `0.5 == x` would stop being a Float.
        type_ = type_of(subject)
        if is_unknown(type_, types):
            return None
        if isinstance(enum := definition(type_, types), ir.Enum):
            missing = [symbol for symbol in enum.symbols if symbol not in symbols]
            if not missing:
                return None
    return missing


def _symbols(labels: Sequence[ir.Expression]) -> set[str]:
    symbols = set()
    for label in labels:
        match label:
            case ir.Symbol(name) | ir.Constant(str(name)):
                symbols.add(name)
    return symbols
