"""Expressions. `names` maps each `Variable`, `Result` and `Pull` in scope to its value."""

import operator

import attrs

from generated.reference.history import INVALID, Failure
from mas_actors import ir

OPERATORS = {
    "+": operator.add,
    "%": operator.mod,
    "==": operator.eq,
    "!=": operator.ne,
    ">": operator.gt,
    ">=": operator.ge,
}
FUNCTIONS = {"len": len, "sum": sum}


def evaluate(expression, names, path):
    try:
        return _value(expression, names)
    except (ZeroDivisionError, IndexError):
        raise Failure(INVALID, path) from None


def evaluate_members(members, names, path):
    return evaluate(ir.Record(members), names, path)


def _value(expression, names):
    match expression:
        case ir.Variable() | ir.Result() | ir.Pull():
            return names[expression]
        case ir.Constant(value):
            return value
        case ir.Number(digits):
            return int(digits)
        case ir.Get(of, field):
            return _value(of, names)[field]
        case ir.Index(of, at):
            return _value(of, names)[_value(at, names)]
        case ir.Binary(symbol, left, right):
            return OPERATORS[symbol](_value(left, names), _value(right, names))
        case ir.Conditional(when, then, otherwise):
            return _value(then if _value(when, names) else otherwise, names)
        case ir.Items(items):
            return [_value(item, names) for item in items]
        case ir.Record(members):
            return {member.name: _value(member.value, names) for member in members}
        case ir.Apply(function, args):
            return FUNCTIONS[function](*(_value(arg, names) for arg in args))
    raise NotImplementedError(expression)


def results_named(part):
    """The ids of the nodes whose results are used anywhere in this part."""
    if isinstance(part, ir.Result):
        return {part.node}
    if attrs.has(type(part)):
        part = attrs.astuple(part, recurse=False)
    return set().union(*map(results_named, part)) if isinstance(part, tuple) else set()
