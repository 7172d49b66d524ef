"""The one value checker, used at every boundary.

A check takes JSON-like data and returns a fresh value in the engine's own form: `dict`,
`list`, `str`, `bool`, `int`, `Decimal`, `float` or `None`. It also accepts what it returns and
the JSON of that, which is how a recorded value comes back with its type.
"""

import math
import re
from collections.abc import Callable
from decimal import Decimal
from typing import Any, TypeAlias

from mas_compiler import ir
from mas_compiler.diagnostics import listing, suggest
from mas_compiler.ir.types import NEVER, NULL, takes_null
from mas_compiler.jsontext import JsonNumber, parse_json
from mas_compiler.text import composed, is_unicode, shorten, storable

Value: TypeAlias = Any
Check: TypeAlias = Callable[[Any], Value]
_Nested: TypeAlias = Callable[[Any, int], Value]

SMALLEST_INT, LARGEST_INT = -(2**63), 2**63 - 1
MAX_VALUE_DEPTH = 100
MAX_DECIMAL_DIGITS = 1000

_EXACT_FLOATS = 2**53
_DECIMAL = re.compile(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]{1,6})?")


class Invalid(Exception):
    """A value does not fit its type or contract. The message names the field."""

    def __init__(self, problem: str) -> None:
        self.problem = problem
        self.where = ""

    def within(self, step: str) -> "Invalid":
        self.where = step + self.where
        return self

    def __str__(self) -> str:
        where = storable(shorten(self.where.removeprefix("."), 200))
        return f"`{where}`: {self.problem}" if where else self.problem


class Checker:
    """Compiles types to checks. A `closed` one refuses unknown fields; others drop them."""

    def __init__(self, types: ir.Types, *, closed: bool = False) -> None:
        self._closed = closed
        self._named: dict[str, _Nested] = dict(_BUILT_IN)
        fields_of: dict[str, _Fields] = {}
        # Every name is known before any field is compiled, so schemas may be recursive.
        for name, declared in types.items():
            if isinstance(declared, ir.Enum):
                self._named[name] = _enum(declared.symbols)
            else:
                self._named[name] = self._record(declared, fields_of.setdefault(name, {}))
        for name, declared in types.items():
            if isinstance(declared, ir.Schema):
                fields_of[name].update(self._fields(declared))

    def check_for(self, type_: ir.Type) -> Check:
        check = self._compile(type_)
        return lambda value: check(value, 0)

    def _compile(self, type_: ir.Type) -> _Nested:
        match type_:
            case ir.Named(name):
                return self._named[name]
            case ir.ListOf(of):
                return _list(self._compile(of))
            case ir.Nullable(of):
                check = self._compile(of)
                return lambda value, depth: None if value is None else check(value, depth)
            case ir.Schema():
                return self._record(type_, self._fields(type_))

    def _record(self, schema: ir.Schema, fields: "_Fields") -> _Nested:
        check = _record(fields, self._closed)
        accented = {composed(f.name): f.name for f in schema.fields if not f.name.isascii()}
        if accented:
            return lambda value, depth: check(_respelled(value, accented, fields), depth)
        return check

    def _fields(self, schema: ir.Schema) -> "_Fields":
        return {field.name: (field, self._compile(field.type)) for field in schema.fields}


_Fields: TypeAlias = dict[str, tuple[ir.Field, _Nested]]


def _record(fields: _Fields, closed: bool) -> _Nested:
    def check(value: Any, depth: int) -> Value:
        if not isinstance(value, dict):
            raise _mismatch("an object", value)
        if depth >= MAX_VALUE_DEPTH:
            raise too_deep()
        if closed and not value.keys() <= fields.keys():
            unknown = str(next(name for name in value if name not in fields))
            hint = suggest(unknown, fields, f"the fields are {listing(fields)}")
            raise Invalid(f"unknown field; {hint}").within(f".{unknown}")
        record = {}
        for name, (field, check_field) in fields.items():
            content = value.get(name)
            try:
                # Python and models both write a missing value as null.
                if content is not None or (name in value and _keeps_null(field)):
                    record[name] = check_field(content, depth + 1)
                elif not field.optional:
                    raise Invalid("this field is required")
                elif field.default is not None:
                    record[name] = check_field(parse_json(field.default), depth + 1)
            except Invalid as invalid:
                raise invalid.within(f".{name}") from None
        return record

    return check


def _respelled(value: Any, accented: dict[str, str], fields: _Fields) -> Any:
    """An accent may be part of its letter or follow it, and nobody can see which."""
    if not isinstance(value, dict):
        return value
    members = {}
    for key, content in value.items():
        name = accented.get(composed(key), key) if type(key) is str and key not in fields else key
        if name in members:
            raise Invalid("this field appears twice").within(f".{name}")
        members[name] = content
    return members


def _keeps_null(field: ir.Field) -> bool:
    return not field.optional or takes_null(field.type)


def _list(check_item: _Nested) -> _Nested:
    def check(value: Any, depth: int) -> Value:
        if not isinstance(value, (list, tuple)):
            raise _mismatch("a list", value)
        if depth >= MAX_VALUE_DEPTH:
            raise too_deep()
        items = []
        try:
            for item in value:
                items.append(check_item(item, depth + 1))
        except Invalid as invalid:
            raise invalid.within(f"[{len(items)}]") from None
        return items

    return check


def _enum(symbols: tuple[str, ...]) -> _Nested:
    known = {spell(symbol): symbol for spell in (composed, str) for symbol in symbols}

    def check(value: Any, depth: int) -> Value:
        if isinstance(value, str) and (symbol := known.get(value) or known.get(composed(value))):
            return symbol
        raise _mismatch(f"one of {listing(symbols)}", value)

    return check


def _string(value: Any, depth: int) -> Value:
    if type(value) is str and value.isascii():
        return value
    if not isinstance(value, str):
        raise _mismatch("a String", value)
    if not is_unicode(value):
        raise Invalid("the text holds half of a surrogate pair, which cannot be stored")
    return value if type(value) is str else str.__str__(value)


def _bool(value: Any, depth: int) -> Value:
    if type(value) is not bool:
        raise _mismatch("a Bool", value)
    return value


def _int(value: Any, depth: int) -> Value:
    if type(value) is int and SMALLEST_INT <= value <= LARGEST_INT:
        return value
    # JSON has one kind of number, and some writers spell three as 3.0.
    if type(value) is float and value.is_integer() and abs(value) < _EXACT_FLOATS:
        return int(value)
    is_whole = type(value) is int or (type(value) is JsonNumber and value == value.to_integral())
    if not is_whole:
        raise _mismatch("an Int", value)
    if not SMALLEST_INT <= value <= LARGEST_INT:
        raise Invalid("the number does not fit in a signed 64-bit Int")
    return int(value)


def _decimal(value: Any, depth: int) -> Value:
    if type(value) is int or isinstance(value, Decimal):
        number = Decimal(value)
    elif isinstance(value, (float, str)) and _DECIMAL.fullmatch(str(value)):
        number = Decimal(str(value))
    else:
        raise _mismatch("a Decimal", value)
    _, digits, exponent = number.as_tuple()
    if not isinstance(exponent, int):
        raise _mismatch("a Decimal", value)
    if max(len(digits) + exponent, -exponent) > MAX_DECIMAL_DIGITS:
        raise Invalid(f"a Decimal has at most {MAX_DECIMAL_DIGITS} digits on each side")
    # 1E+3 is stored as 1000, so it has to be 1000 before it is stored too.
    return Decimal(format(number, "f")) if exponent > 0 else number


def _float(value: Any, depth: int) -> Value:
    if type(value) is float and math.isfinite(value):
        return value
    if isinstance(value, bool) or not isinstance(value, int | float | Decimal):
        raise _mismatch("a Float", value)
    exact = Decimal(value)
    if not exact.is_finite() or math.isinf(number := float(exact)):
        raise Invalid("a Float must be finite")
    return number


def _json(value: Any, depth: int) -> Value:
    if isinstance(value, str):
        return _string(value, depth)
    if value is None or type(value) is bool:
        return value
    if type(value) is int:
        return _int(value, depth)
    if isinstance(value, dict):
        return _json_object(value, depth)
    if isinstance(value, (list, tuple)):
        return _json_list(value, depth)
    if isinstance(value, float):
        return _float(value, depth)
    if isinstance(value, JsonNumber):
        return _unrounded(value, _float(value, depth))
    if isinstance(value, Decimal):
        return format(_decimal(value, depth), "f")
    raise _mismatch("a JSON value", value)


def _unrounded(written: Decimal, number: float) -> float:
    """Some writers print a double with more digits than it needs, which loses nothing."""
    places = len(written.as_tuple().digits) - 1
    if written != Decimal(repr(number)) and written != Decimal(f"{number:.{places}e}"):
        raise Invalid(f"Json would round {_describe(written)}; use a Decimal, or a string")
    return number


def _json_object(value: dict[Any, Any], depth: int) -> Value:
    if depth >= MAX_VALUE_DEPTH:
        raise too_deep()
    members = {}
    for key, content in value.items():
        if not isinstance(key, str):
            raise _mismatch("strings as keys", key)
        try:
            members[_string(key, depth)] = _json(content, depth + 1)
        except Invalid as invalid:
            raise invalid.within(f".{key}") from None
    return members


def _null(value: Any, depth: int) -> Value:
    if value is not None:
        raise _mismatch("null", value)


def too_deep() -> Invalid:
    return Invalid(f"the value is nested more than {MAX_VALUE_DEPTH} deep")


def _mismatch(expected: str, value: object) -> Invalid:
    return Invalid(f"expected {expected}, got {_describe(value)}")


def _describe(value: object) -> str:
    match value:
        case None:
            return "null"
        case bool():
            return str(value).lower()
        case str():
            return f"the string {shorten(value, 60)!r}"
        case float() | Decimal():
            return f"the number {shorten(str(value), 60)}"
        case int():
            return f"the number {value}" if value.bit_length() < 200 else "a huge number"
        case dict():
            return "an object"
        case list() | tuple():
            return "a list"
        case _:
            return f"a Python `{type(value).__name__}`"


_json_list = _list(_json)

_BUILT_IN: dict[str, _Nested] = {
    ir.STRING.name: _string,
    ir.BOOL.name: _bool,
    ir.INT.name: _int,
    ir.DECIMAL.name: _decimal,
    ir.FLOAT.name: _float,
    ir.JSON.name: _json,
    NULL.name: _null,
    NEVER.name: _null,
}
