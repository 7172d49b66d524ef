"""The properties of a declaration: each begins with a keyword, and they come in any order."""

from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

from mas_compiler import ir
from mas_compiler.diagnostics import suggest
from mas_compiler.ir.limits import CAPS
from mas_compiler.mail.cursor import Cursor
from mas_compiler.mail.expressions import parse_expression
from mas_compiler.mail.tokens import Token

Parsers: TypeAlias = Mapping[str, Callable[[Cursor], Any]]


class Properties:
    """The values read so far, by keyword. `require` gives `require_input`, `require_output`."""

    def __init__(self, cursor: Cursor, parsers: Parsers) -> None:
        self.values: dict[str, Any] = {}
        self._cursor = cursor
        self._parsers = parsers

    def read(self) -> "Properties":
        """As many as stand here."""
        while self._cursor.at(*self._parsers):
            self._read_one()
            self._cursor.accept(",")
        return self

    def read_block(self, what: str) -> "Properties":
        """`{ … }` with nothing else in it."""
        self._cursor.expect("{")
        self.read()
        if not self._cursor.accept("}"):
            if self._cursor.at_declaration() or self._cursor.peek().kind == "end":
                raise self._cursor.unexpected("`}`", f"close {what} above")
            raise self._cursor.unexpected_word(f"a property of {what}", self._parsers)
        return self

    def demand(self, owner: Token, *keywords: str) -> None:
        cursor = self._cursor
        for keyword in keywords:
            if keyword in self.values:
                continue
            if stand_in := cursor.supply(self._parsers[keyword]):
                self.values[keyword] = stand_in
                continue
            if suggest(cursor.peek().text, self._parsers, otherwise=""):
                raise cursor.unexpected_word(f"a property of `{owner.text}`", self._parsers)
            message = f"`{owner.text}` has no `{keyword}`"
            raise cursor.refuse(owner, message, f"add its `{keyword}`")

    def _read_one(self) -> None:
        cursor = self._cursor
        keyword = cursor.take()
        name = keyword.text
        if name == "require":
            name += "_" + cursor.one_of("`input` or `output`", ("input", "output"))
        if name in self.values:
            code = "MAIL-PROMPT-DUPLICATE" if name == "system" else "MAIL-E001"
            message = f"`{name.replace('require_', 'require ')}` is given twice"
            cursor.report(code, keyword, message, "keep one of them")
        self.values[name] = self._parsers[keyword.text](cursor)


def parse_contract(cursor: Cursor) -> ir.Expression:
    cursor.expect("{")
    predicate = parse_expression(cursor)
    cursor.expect("}", hint="a contract is one expression: join conditions with `and`")
    return predicate


def parse_limits(cursor: Cursor) -> ir.Limits:
    keyword = cursor.peek(-1)
    parsers: dict[str, Callable[[Cursor], Any]] = dict.fromkeys(CAPS, parse_count)
    parsers |= {"time": Cursor.duration, "cost": parse_amount}
    caps = Properties(cursor, parsers).read_block("`limits`").values
    return ir.Limits(**caps, origin=cursor.since(keyword))


def parse_count(cursor: Cursor) -> int:
    return cursor.integer("a count")


def parse_amount(cursor: Cursor) -> str:
    return cursor.need("number", "an amount").text


LIMITS: Parsers = {"limits": parse_limits}
RETRY: Parsers = {"retry": parse_count, "timeout": Cursor.duration}
CONTRACT: Parsers = {"require": parse_contract}
