"""Symbolic values: they stand for what a run will compute, and record what is done to them."""

import enum
import re
from collections.abc import Callable, Mapping, Sequence
from decimal import Decimal
from types import NoneType
from typing import Any, NoReturn, get_args, is_typeddict

from attrs import evolve

from mas_compiler import ir
from mas_compiler.builder.annotations import NO_DEFAULT, WRITTEN_AS_TEXT, bare, fields_of, symbol_of
from mas_compiler.builder.trace import Trace, current, here, mistake
from mas_compiler.ir.codec import alternatives
from mas_compiler.ir.declarations import unique_name
from mas_compiler.ir.part import rewrite

# In an f-string, a symbolic value leaves a mark made of noncharacters, which no text holds.
# Its letters are there so that changing the string's case spoils the mark, and is noticed.
MARK_EDGES = "\ufdd0\ufdd1"
_MARK = re.compile("\ufdd0aZ([0-9]+)\ufdd1")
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

    def __init__(self, expression: ir.Expression, annotation: Any, label: str = "value") -> None:
        self._expression = expression
        self._annotation = annotation
        self._label = label
        self._trace: Trace = current()

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        if name == "get" and is_typeddict(annotation_of(self)):
            return lambda key, default=None: binary("??", self._field(key), default)
        return self._field(name)

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, str):
            return self._field(key)
        if isinstance(key, int) and key < 0:
            key = Symbolic(ir.Apply("len", (lift(self),), origin=here()), int) - -key
        return Symbolic(ir.Index(lift(self), lift(key), origin=here()), item_of(self), self._label)

    def _field(self, name: str) -> "Symbolic":
        value: ir.Expression = ir.Get(lift(self), name, origin=here())
        fields = current().mapped(lambda: fields_of(annotation_of(self))) or ()
        field = next((field for field in fields if field.name == name), None)
        if field and field.default is not NO_DEFAULT:
            value = ir.Binary("??", value, lift(field.default), origin=here())
        return Symbolic(value, field.annotation if field else Any, name)

    def __format__(self, spec: str) -> str:
        if spec:
            raise mistake(f"the format `:{spec}` cannot be applied here", "format it in a tool")
        formatted = current().formatted
        formatted.append(lift(self))
        return f"\ufdd0aZ{len(formatted) - 1}\ufdd1"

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

    def __rfloordiv__(self, other: Any) -> Any:
        return _divide(other, self, whole=True)

    __hash__ = object.__hash__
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
    __mod__, __rmod__ = _operator("%"), _operator("%", reflected=True)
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
    if operator not in ("+", "-", "*", "/", "%", "??"):
        return Symbolic(expression, bool)
    return Symbolic(expression, sides[1] if sides[1] in _FRACTIONS else sides[0], label_of(left))


def _divide(left: Any, right: Any, *, whole: bool) -> Any:
    """The IR has one `/`, which gives an `Int` of two `Int`s. Python's must not do that."""
    has_fraction = annotation_of(left) in _FRACTIONS or annotation_of(right) in _FRACTIONS
    if has_fraction == whole:
        hint = "write `a // b` for whole numbers; for a fraction, `a * Decimal('1.0') / b`"
        raise mistake(f"`{'//' if whole else '/'}` does not suit these numbers", hint)
    if int in (annotation_of(left), annotation_of(right)):
        left, right = (_with_point(side) for side in (left, right))
    return binary("/", left, right)


def _with_point(side: Any) -> Any:
    is_bare = isinstance(side, Decimal) and side == side.to_integral()
    return side.quantize(Decimal("0.1")) if is_bare else side


def lift(value: Any) -> ir.Expression:
    """A Python value, symbolic or not, as an expression."""
    if isinstance(value, Symbolic):
        if value._trace is not current():
            raise mistake("this value belongs to another workflow", "pass it in as an input")
        expression = rewrite(value._expression, lambda _: None)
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
    return record_of(type(value), {field.name: getattr(value, field.name) for field in fields})


def _text(text: str) -> ir.Expression:
    """A string that came out of an f-string has a mark where each symbolic value goes."""
    pieces, formatted = _MARK.split(text), current().formatted
    if len(pieces) == 1:
        return ir.Constant(text, origin=here())
    parts = [
        rewrite(formatted[int(piece)], lambda _: None) if index % 2 else ir.Constant(piece)
        for index, piece in enumerate(pieces)
        if piece
    ]
    return ir.Format(tuple(parts), origin=here())
