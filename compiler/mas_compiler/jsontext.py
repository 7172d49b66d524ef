"""JSON text in and out, for everything that people and models write."""

import json
import re
from collections import Counter
from decimal import Decimal
from itertools import islice
from typing import Any

import orjson

MAX_JSON_ITEMS = 2**21

_STRING_OR_ITEM = re.compile(r'"(?:[^"\\]++|\\.)*+"?|([,\[{])', re.DOTALL)
_USE_STRAIGHT_QUOTES = 'JSON takes straight double quotes, "…"'
_CLOSED_WRONGLY = re.compile(r"[“”]\s*[,:}\]]")
_HABITS = {
    tuple("“”„‘’'"): _USE_STRAIGHT_QUOTES,  # noqa: RUF001
    ("//", "/*", "#"): "JSON has no comments",
    ("```",): "a Markdown fence is no part of JSON",
}


class JsonNumber(Decimal):
    """A JSON number with a fraction or an exponent, exact until its type is known."""


def parse_json(text: str) -> Any:
    """Raises `ValueError` with the cause, for a duplicate key and `NaN` too."""
    if len(text) > MAX_JSON_ITEMS and _has_too_many_items(text):
        raise ValueError(f"it has more than {MAX_JSON_ITEMS:,} items and fields")
    try:
        return _DECODER.decode(text.removeprefix("\ufeff"))
    except json.JSONDecodeError as error:
        raise json.JSONDecodeError(_cause(error), error.doc, error.pos) from None
    except RecursionError:
        raise ValueError("it is nested too deeply") from None
    except ArithmeticError:
        raise ValueError("a number in it is out of range") from None


def encode_json(value: object) -> bytes:
    return orjson.dumps(value, default=_plain)


def json_text(value: object, *, indent: bool = False) -> str:
    option = orjson.OPT_INDENT_2 if indent else None
    return orjson.dumps(value, default=_plain, option=option).decode()


def _has_too_many_items(text: str) -> bool:
    """Parsed, a short item takes some thirty times the memory of its text."""
    if sum(map(text.count, ",[{")) <= MAX_JSON_ITEMS:
        return False
    marks = (match for match in _STRING_OR_ITEM.finditer(text) if match[1])
    return any(islice(marks, MAX_JSON_ITEMS, None))


def _cause(error: json.JSONDecodeError) -> str:
    """What a person did, where the parser only says what it expected."""
    before = error.doc[max(0, error.pos - 200) : error.pos].rstrip()
    if not before and error.pos == len(error.doc):
        return "it is empty"
    for starts, cause in _HABITS.items():
        if error.doc.startswith(starts, error.pos):
            return cause
    if before.endswith(",") and error.doc.startswith(("]", "}"), error.pos):
        return "JSON takes no comma after the last item"
    found = error.doc[error.pos : error.pos + 1]
    if found.isspace() and not found.isascii():
        return f"U+{ord(found):04X} looks like a space, but is not one"
    if _CLOSED_WRONGLY.search(error.doc, max(0, error.pos - 40), error.pos + 40):
        return f"{error.msg}; {_USE_STRAIGHT_QUOTES}"
    return error.msg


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
