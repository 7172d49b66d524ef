"""Symbolic values: they stand for what a run will compute, and record what is done to them."""

import enum
import re
from collections.abc import Callable, Mapping, Sequence
from datetime import datetime, time
from decimal import Decimal
from types import NoneType
from typing import Any, Literal, NoReturn, cast, get_args, get_origin, is_typeddict

from attrs import evolve

from mas_compiler import ir
from mas_compiler.builder.annotations import (
    NO_DEFAULT,
    WRITTEN_AS_TEXT,
    bare,
    checks_itself,
    fields_of,
)
from mas_compiler.builder.plain import symbol_of
from mas_compiler.builder.trace import Trace, current, here, mistake
from mas_compiler.ir.codec import alternatives
from mas_compiler.ir.declarations import unique_name
from mas_compiler.ir.part import unshared

# In an f-string, a symbolic value leaves a mark. Its edges are noncharacters, which no text
# holds. Its name survives escaping, but not a change of case, so either is noticed.
MARK_EDGES, MARK_NAME = "\ufdd0\ufdd1", "MasSymbolic"
_MARK = re.compile(f"\ufdd0{MARK_NAME}([0-9]+)\ufdd1")
_FRACTIONS = (Decimal, float)


def _operator(name: ir.Operator, *, reflected: bool = False) -> Callable[[Any, Any], Any]:
    def apply(self: "Symbolic", other: Any) -> Any:
        return binary(name, other, self) if reflected else binary(name, self, other)

    return apply


def _refusal(doing: str, spelling: str) -> Callable[..., NoReturn]:
    def refuse(self: "Symbolic", *args: object, **kwargs: object) -> NoReturn:
        raise mistake(f"this value is only known when the workflow runs, so {doing}", spelling)

    return refuse


class Symbolic:
    """Type checkers never see this class: to them it is the type that it stands for."""

    __slots__ = ("_annotation", "_expression", "_label", "_trace")
    _annotation: Any
    _expression: ir.Expression
    _label: str
    _trace: Trace

    def __init__(self, expression: ir.Expression, annotation: Any, label: str = "value") -> None:
        for name, value in zip(
            self.__slots__, (annotation, expression, label, current()), strict=True
        ):
            object.__setattr__(self, name, value)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        if name == "get" and is_typeddict(annotation_of(self)):
            return lambda key, default=None: binary("??", self._field(key), default)
        if name == "value" and is_symbol(self):
            return Symbolic(ir.Format((lift(self),), origin=here()), str, self._label)
        return self._field(name)

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, str):
            return self._field(key)
        if isinstance(key, int) and key < 0:
            key = Symbolic(ir.Apply("len", (lift(self),), origin=here()), int) - -key
        return Symbolic(ir.Index(lift(self), lift(key), origin=here()), item_of(self), self._label)

    def _field(self, name: str) -> "Symbolic":
        fields = current().mapped(lambda: fields_of(annotation_of(self))) or ()
        annotation = next((field.annotation for field in fields if field.name == name), Any)
        return Symbolic(ir.Get(lift(self), name, origin=here()), annotation, name)

    def __format__(self, spec: str) -> str:
        if spec:
            raise mistake(f"the format `:{spec}` cannot be applied here", "format it in a tool")
        formatted = current().formatted
        formatted.append(lift(self))
        return f"\ufdd0{MARK_NAME}{len(formatted) - 1}\ufdd1"

    def __str__(self) -> str:
        return format(self)

    def __repr__(self) -> str:
        return f"<{self._label}\ufdd0 known only when the workflow runs>"

    def __neg__(self) -> Any:
        return Symbolic(ir.Unary("-", lift(self), origin=here()), self._annotation)

    def __invert__(self) -> Any:
        return Symbolic(ir.Unary("not", lift(self), origin=here()), bool)

    def __truediv__(self, other: Any) -> Any:
        return _divide(self, other, whole=False)

    def __rtruediv__(self, other: Any) -> Any:
        return _divide(other, self, whole=False)

    def __floordiv__(self, other: Any) -> Any:
        return _divide(self, other, whole=True)

    def __mod__(self, other: Any) -> Any:
        return _modulo(self, other)

    def __rmod__(self, other: Any) -> Any:
        return _modulo(other, self)

    def __rfloordiv__(self, other: Any) -> Any:
        return _divide(other, self, whole=True)

    __eq__, __ne__ = _operator("=="), _operator("!=")
    __lt__, __le__, __gt__, __ge__ = (
        _operator("<"),
        _operator("<="),
        _operator(">"),
        _operator(">="),
    )
    __add__, __radd__ = _operator("+"), _operator("+", reflected=True)
    __sub__, __rsub__ = _operator("-"), _operator("-", reflected=True)
    __mul__, __rmul__ = _operator("*"), _operator("*", reflected=True)
    __and__, __rand__ = _operator("and"), _operator("and", reflected=True)
    __or__, __ror__ = _operator("or"), _operator("or", reflected=True)

    __bool__ = _refusal(
        "Python's `if`, `while`, `and`, `or` and `not` cannot decide on it",
        "write `when(condition, lambda: …, lambda: …)`; join conditions with `&`, `|` and `not_`",
    )
    __iter__ = _refusal(
        "Python's `for` cannot go through it",
        "write `each(items, lambda item: …, max=100)`, or use `total`, `join` or `largest`",
    )
    __len__ = _refusal("`len` cannot measure it", "write `length(value)`")
    __contains__ = _refusal("`in` cannot search it", "write `contains(items, item)`")
    __int__ = __float__ = __index__ = _refusal(
        "Python cannot make a number of it", "use it as it is, or convert it in a tool"
    )
    __hash__ = _refusal(
        "a set or a dict cannot look it up",
        "write `contains([…], value)` or `switch(value, {…})`",
    )
    __abs__ = __round__ = __pow__ = __rpow__ = _refusal(
        "Python cannot compute that of it", "do this in a tool, or with `select` and `largest`"
    )
    __setattr__ = __setitem__ = _refusal("it cannot be changed", "build a new record")
    __call__ = _refusal("its methods cannot be called", "do this in a tool")
    __await__ = _refusal("there is nothing to await", "drop the `await`, and the `async`")


def stand_in(expression: ir.Expression, annotation: Any, label: str = "value") -> Any:
    return Symbolic(expression, annotation, label)


def annotation_of(value: Any) -> Any:
    """What Python type a value has, as far as is known, with `None` set aside."""
    if not isinstance(value, Symbolic):
        return type(value)
    options = [option for option in alternatives(bare(value._annotation)) if option is not NoneType]
    return bare(options[0]) if len(options) == 1 else Any


def may_be_none(value: Symbolic) -> bool:
    annotation = bare(value._annotation)
    return annotation in (Any, NO_DEFAULT) or NoneType in alternatives(annotation)


def is_symbol(value: Any) -> bool:
    """Whether it is symbolic, and of an enum or a `Literal` whose values are all strings."""
    annotation = annotation_of(value) if isinstance(value, Symbolic) else None
    if isinstance(annotation, enum.EnumType):
        return all(isinstance(member.value, str) for member in cast(Any, annotation))
    return get_origin(annotation) is Literal


def item_of(items: Any) -> Any:
    if isinstance(items, list | tuple):
        return annotation_of(items[0]) if items else Any
    return next(iter(get_args(annotation_of(items))), Any)


def label_of(value: Any) -> str:
    return value._label if isinstance(value, Symbolic) else "value"


def context_of(values: Sequence[Any], labelled: Mapping[str, Any]) -> tuple[ir.Member, ...]:
    """A value that is given no label takes the name of where it came from."""
    named: dict[str, Any] = {}
    for value in values:
        named[unique_name(label_of(value), {*named, *labelled})] = value
    return members({**named, **labelled})


def binary(operator: ir.Operator, left: Any, right: Any) -> Any:
    expression = ir.Binary(operator, lift(left), lift(right), origin=here())
    sides = annotation_of(left), annotation_of(right)
    if operator != "??" and NoneType not in sides and any(s in (datetime, time) for s in sides):
        hint = "times travel as text, which would not allow for their zones: compare them in a tool"
        raise mistake("times cannot be compared here", hint)
    if operator not in ("+", "-", "*", "/", "%", "??"):
        return Symbolic(expression, bool)
    return Symbolic(expression, sides[1] if sides[1] in _FRACTIONS else sides[0], label_of(left))


def _divide(left: Any, right: Any, *, whole: bool) -> Any:
    """The IR has one `/`, which gives an `Int` of two `Int`s. Python's must not do that."""
    has_fraction = annotation_of(left) in _FRACTIONS or annotation_of(right) in _FRACTIONS
    if has_fraction == whole:
        hint = "write `a // b` for whole numbers; for a fraction, `a * Decimal('1.0') / b`"
        raise mistake(f"`{'//' if whole else '/'}` does not suit these numbers", hint)
    if whole:
        return binary("/", binary("-", left, _modulo(left, right)), right)
    if int in (annotation_of(left), annotation_of(right)):
        left, right = (_with_point(side) for side in (left, right))
    return binary("/", left, right)


def _modulo(left: Any, right: Any) -> Any:
    """The IR's `%` has the sign of its left side. Python's has the right's, but for `Decimal`."""
    remainder = binary("%", left, right)
    if annotation_of(remainder) is Decimal:
        return remainder
    is_off = (remainder != 0) & ((remainder < 0) != binary("<", right, 0))
    choice = ir.Conditional(lift(is_off), lift(remainder + right), lift(remainder), origin=here())
    return Symbolic(choice, annotation_of(remainder))


def _with_point(side: Any) -> Any:
    is_bare = isinstance(side, Decimal) and side == side.to_integral()
    return side.quantize(Decimal("0.1")) if is_bare else side


def lift(value: Any) -> ir.Expression:
    """A Python value, symbolic or not, as an expression."""
    if isinstance(value, Symbolic):
        if value._trace is not current():
            raise mistake("this value belongs to another workflow", "pass it in as an input")
        expression = unshared(value._expression)
        is_a_name = isinstance(expression, ir.Variable | ir.Result)
        return evolve(expression, origin=here()) if is_a_name else expression
    match value:
        case enum.Enum():
            enum_type = current().type_of(type(value))
            assert isinstance(enum_type, ir.Named)
            return ir.Symbol(symbol_of(value), enum_type.name, origin=here())
        case None | bool():
            return ir.Constant(value, origin=here())
        case str():
            return _text(value)
        case int() | Decimal():
            return ir.Number(format(Decimal(value), "f"), origin=here())
        case float():
            digits = format(Decimal(repr(value)), "f")
            return ir.Number(digits if "." in digits else f"{digits}.0", origin=here())
        case list() | tuple():
            return ir.Items(tuple(map(lift, value)), origin=here())
        case Mapping():
            return ir.Record(members(value), origin=here())
    if isinstance(value, WRITTEN_AS_TEXT):
        return lift(value.isoformat() if hasattr(value, "isoformat") else str(value))
    return _instance(value)


def members(values: Mapping[str, Any]) -> tuple[ir.Member, ...]:
    if not all(isinstance(name, str) for name in values):
        raise mistake("a record's keys must be plain strings", "use a list of records")
    return tuple(ir.Member(name, lift(value), origin=here()) for name, value in values.items())


def record_of(cls: Any, values: Mapping[str, Any]) -> ir.Record:
    schema = current().type_of(cls)
    name = schema.name if isinstance(schema, ir.Named) else None
    return ir.Record(members(values), name, origin=here())


def _instance(value: Any) -> ir.Expression:
    fields = current().mapped(lambda: fields_of(type(value)))
    if fields is None:
        hint = "use plain values, enums, dataclasses, attrs classes or Pydantic models"
        raise mistake(f"a `{type(value).__name__}` cannot be a value in a workflow", hint)
    values = {field.name: getattr(value, field.name) for field in fields}
    if checks_itself(type(value)) and any(map(is_unknown, values.values())):
        name = type(value).__name__
        message = f"`{name}` checks or changes its fields, which are not known yet"
        raise mistake(message, f"write `record({name}, …)`")
    return record_of(type(value), values)


def is_unknown(value: Any) -> bool:
    """Whether it is symbolic, or text with a symbolic part."""
    return isinstance(value, Symbolic) or (isinstance(value, str) and MARK_EDGES[0] in value)


def _text(text: str) -> ir.Expression:
    """A string that came out of an f-string has a mark where each symbolic value goes."""
    pieces, formatted = _MARK.split(text), current().formatted
    if len(pieces) == 1:
        return ir.Constant(text, origin=here())
    parts = [
        unshared(formatted[int(piece)]) if index % 2 else ir.Constant(piece)
        for index, piece in enumerate(pieces)
        if piece
    ]
    return ir.Format(tuple(parts), origin=here())
