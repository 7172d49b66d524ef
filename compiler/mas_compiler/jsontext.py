"""JSON text in and out, for everything that people and models write."""

import json
from collections import Counter
from decimal import Decimal
from typing import Any

import orjson


class JsonNumber(Decimal):
    """A JSON number with a fraction or an exponent, exact until its type is known."""


def parse_json(text: str) -> Any:
    """Raises `ValueError` with the cause, for a duplicate key and `NaN` too."""
    try:
        return _DECODER.decode(text)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None
    except ArithmeticError:
        raise ValueError("a number in it is out of range") from None


def encode_json(value: object) -> bytes:
    return orjson.dumps(value, default=_plain)


def json_text(value: object, *, indent: bool = False) -> str:
    option = orjson.OPT_INDENT_2 if indent else None
    return orjson.dumps(value, default=_plain, option=option).decode()


def _plain(value: object) -> object:
    if isinstance(value, JsonNumber):
        return orjson.Fragment(str(value))
    if isinstance(value, Decimal):
        return format(value, "f")
    raise TypeError


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members = dict(pairs)
    if len(members) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(f"the key {json.dumps(key)} appears twice")
    return members


def _refuse_constant(name: str) -> None:
    raise ValueError(f"{name} is not a JSON value")


_DECODER = json.JSONDecoder(
    object_pairs_hook=_object, parse_float=JsonNumber, parse_constant=_refuse_constant
)
