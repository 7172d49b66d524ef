"""Pure expressions. One that names a node's result is a data edge from that node."""

import json
from typing import Literal, TypeAlias

from attrs import frozen

from mas_compiler.ir.part import Part

Operator: TypeAlias = Literal[
    "or", "and", "==", "!=", "<", "<=", ">", ">=", "in", "??", "+", "-", "*", "/", "%"
]


@frozen
class Constant(Part):
    kind = "constant"
    value: str | bool | None


@frozen
class Number(Part):
    """Digits kept as text, because canonical JSON holds neither `2.50` nor 64-bit integers."""

    kind = "number"
    value: str


@frozen
class Symbol(Part):
    """An enum's symbol. Without `enum`, it belongs to the enum that is expected there."""

    kind = "symbol"
    name: str
    enum: str | None = None


@frozen
class Variable(Part):
    """`input`, `output`, a loop's parameter, a `for`'s item or a caught error."""

    kind = "variable"
    name: str


@frozen
class Result(Part):
    """The result of a node in this block or an enclosing one."""

    kind = "result"
    node: str


@frozen
class Pull(Part):
    """The present value of a state member."""

    kind = "pull"
    member: str


@frozen
class RunId(Part):
    kind = "run_id"


@frozen
class Get(Part):
    kind = "get"
    of: "Expression"
    field: str


@frozen
class Index(Part):
    kind = "index"
    of: "Expression"
    at: "Expression"


@frozen
class Unary(Part):
    kind = "unary"
    operator: Literal["not", "-"]
    of: "Expression"


@frozen
class Binary(Part):
    kind = "binary"
    operator: Operator
    left: "Expression"
    right: "Expression"


@frozen
class Conditional(Part):
    kind = "if"
    when: "Expression"
    then: "Expression"
    otherwise: "Expression"


@frozen
class Items(Part):
    """A list. Of results, it gathers them in this order, whichever finishes first."""

    kind = "list"
    items: tuple["Expression", ...] = ()


@frozen
class Member(Part):
    name: str
    value: "Expression"


@frozen
class Record(Part):
    """A record of a declared schema, or without `schema`, of just these members."""

    kind = "record"
    members: tuple[Member, ...] = ()
    schema: str | None = None


@frozen
class Format(Part):
    """The parts as text, joined."""

    kind = "format"
    parts: tuple["Expression", ...] = ()


@frozen
class Apply(Part):
    kind = "apply"
    function: str
    args: tuple["Expression", ...] = ()


Expression: TypeAlias = (
    Constant
    | Number
    | Symbol
    | Variable
    | Result
    | Pull
    | RunId
    | Get
    | Index
    | Unary
    | Binary
    | Conditional
    | Items
    | Record
    | Format
    | Apply
)


def spell(expression: Expression) -> str:
    """The expression much as `.mail` writes it, for messages and diagrams."""
    match expression:
        case Constant(value):
            return json.dumps(value, ensure_ascii=False)
        case Number(text) | Symbol(text) | Variable(text) | Result(text) | Pull(text):
            return text
        case RunId():
            return "run.id"
        case Get(of, field):
            return f"{_operand(of)}.{field}"
        case Index(of, at):
            return f"{_operand(of)}[{spell(at)}]"
        case Unary(operator, of):
            return f"not {_operand(of)}" if operator == "not" else f"-{_operand(of)}"
        case Binary(operator, left, right):
            return f"{_operand(left)} {operator} {_operand(right)}"
        case Conditional(when, then, otherwise):
            return f"if {spell(when)} then {spell(then)} else {spell(otherwise)}"
        case Items(items):
            return f"[{', '.join(map(spell, items))}]"
        case Record(members, schema):
            inside = ", ".join(f"{member.name}: {spell(member.value)}" for member in members)
            return f"{schema or ''}{{{inside}}}"
        case Format(parts):
            return 'f"' + "".join(map(_piece, parts)) + '"'
        case Apply(function, args):
            return f"{function}({', '.join(map(spell, args))})"


def _piece(part: Expression) -> str:
    is_text = isinstance(part, Constant) and isinstance(part.value, str)
    return spell(part)[1:-1] if is_text else f"{{{spell(part)}}}"


def _operand(expression: Expression) -> str:
    text = spell(expression)
    return f"({text})" if isinstance(expression, Binary | Conditional | Unary) else text
