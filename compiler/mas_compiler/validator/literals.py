"""Literals, whose type is settled by the place where they stand."""

import re
from functools import lru_cache
from typing import Any

from mas_compiler import ir
from mas_compiler.ir.types import UNKNOWN
from mas_compiler.jsontext import JsonNumber
from mas_compiler.validator.findings import Findings, Rule
from mas_compiler.values import Checker, Invalid

_LITERALS = frozenset((ir.Constant, ir.Number, ir.Symbol, ir.Items))
_CHECKER = Checker({})
_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,999})(\.[0-9]{1,1000})?")


def is_literal(expression: ir.Expression) -> bool:
    """Also true of what is worked out from literals alone."""
    # Chains grow to the left, so the right side answers sooner.
    if type(expression) is ir.Binary:
        return is_literal(expression.right) and is_literal(expression.left)
    if type(expression) is ir.Conditional:
        return is_literal(expression.otherwise) and is_literal(expression.then)
    if type(expression) is ir.Unary:
        return is_literal(expression.of)
    return type(expression) in _LITERALS


def number_type(number: ir.Number, wanted: ir.Type | None, findings: Findings) -> ir.Type:
    type_ = ir.INT
    if "." in number.value:
        type_ = ir.FLOAT if wanted in (ir.FLOAT, ir.JSON) else ir.DECIMAL
    try:
        value = _value(number.value, type_.name)
    except Invalid as invalid:
        findings.report(Rule.TYPE, number, str(invalid), "use a smaller number")
        return type_
    if value is None:
        hint = "write digits, such as 42 or -2.50"
        findings.report(Rule.SHAPE, number, "not a number", hint, "/value")
        return UNKNOWN
    findings.numbers[id(number)] = value
    return type_


@lru_cache(maxsize=1024)
def _value(digits: str, type_name: str) -> Any:
    """`None` if it is no number. Raises `Invalid` if the type cannot hold it."""
    if not _NUMBER.fullmatch(digits):
        return None
    return _CHECKER.check_for(ir.Named(type_name))(JsonNumber(digits))
