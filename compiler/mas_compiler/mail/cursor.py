"""A position in the tokens, with the small moves that every part of the grammar makes."""

from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

from mas_compiler.diagnostics import Diagnostic, Span, listing, suggest
from mas_compiler.ir.limits import LARGEST_COUNT
from mas_compiler.mail.syntax import Namespace, Reference
from mas_compiler.mail.tokens import Kind, Stretch, Token

MAX_NESTING = 48
LOOK_AHEAD = 3
DECLARATIONS: dict[str, Namespace] = {
    "enum": "type",
    "schema": "type",
    "tool": "tool",
    "provider": "provider",
    "agent": "agent",
    "workflow": "workflow",
}
# By its keyword, what stands third in a declaration or an item whose second token is a name.
_HEADINGS = {
    **dict.fromkeys((*DECLARATIONS, "step", "loop"), ("{",)),
    "let": ("=",),
    "for": ("in",),
    "switch": ("{", "."),
}
# These can follow a value or a type that happens to be called `step` or `agent`.
_AFTER_A_NAME = ("context", "limits", "params", "tools", "try", "race", "parallel", "continue")

T = TypeVar("T")


class Derailed(Exception):
    """The parser cannot go on from here. The error has been reported."""


class _Nesting:
    """Counts the levels that the parser is inside of."""

    depth = 0

    def __enter__(self) -> None:
        self.depth += 1

    def __exit__(self, *raised: object) -> None:
        self.depth -= 1


class Cursor:
    def __init__(self, tokens: list[Token], problems: list[Diagnostic]) -> None:
        # Padding lets the parser look ahead without minding the end.
        self.tokens = tokens + [tokens[-1]] * LOOK_AHEAD
        self.position = 0
        self.uses: list[Token] = []
        self._problems = problems
        self._quiet_at = -1
        self._nesting = _Nesting()

    def peek(self, ahead: int = 0) -> Token:
        return self.tokens[self.position + ahead]

    def take(self) -> Token:
        token = self.tokens[self.position]
        self.position += token.kind != "end"
        return token

    def at(self, *texts: str) -> bool:
        """Keywords are contextual: a word before a colon is a field's name."""
        token = self.tokens[self.position]
        return token.text in texts and not (token.kind == "word" and self.peek(1).text == ":")

    def accept(self, *texts: str) -> Token | None:
        is_there = self.tokens[self.position].text in texts and self.at(*texts)
        return self.take() if is_there else None

    def expect(self, *texts: str, hint: str | None = None) -> Token:
        """Each of these tokens, in order. Returns the last."""
        for text in texts:
            if not self.at(text):
                raise self.unexpected(f"`{text}`", hint or f"write `{' '.join(texts)}` here")
            token = self.take()
        return token

    def need(self, kind: Kind, what: str, hint: str | None = None) -> Token:
        if self.peek().kind != kind or self.at_heading():
            raise self.unexpected(what, hint or f"write {what} here")
        return self.take()

    def one_of(self, what: str, words: Sequence[str]) -> str:
        if not self.at(*words):
            raise self.unexpected_word(what, words)
        return self.take().text

    def string(self, what: str) -> str:
        return self.need("string", f"{what} in double quotes").value

    def integer(self, what: str) -> int:
        digits = self.peek().text.lstrip("0") or "0"
        is_whole = self.peek().kind == "number" and digits.isdigit()
        if not is_whole or len(digits) > 16 or int(digits) > LARGEST_COUNT:
            raise self.unexpected(what, "write a whole number from 0 to 2^53 - 1")
        self.take()
        return int(digits)

    def duration(self) -> str:
        return self.need("duration", "a duration", "write one such as 250ms, 30s or 5m").text

    def reference(self, namespace: Namespace, code: str) -> Reference:
        first = last = self.need("word", f"the name of the {namespace}")
        if self.accept("."):
            last = self.need("word", f"the name of the {namespace}")
        alias = None if last is first else first.text
        return Reference(last.text, namespace, alias, self.since(first), code)

    def since(self, first: Token) -> Stretch:
        return Stretch(first, self.tokens[self.position - 1])

    def unit(self, parse: Callable[["Cursor"], T]) -> T:
        """A declaration or an item, which an editor's cursor need not parse twice."""
        return parse(self)

    def supply(self, parse: Callable[["Cursor"], T]) -> T | None:
        """A stand-in for what is missing. Only a cursor that completes code has one."""
        return None

    def braced(self, parse_one: Callable[[], T]) -> tuple[T, ...]:
        """`{ x x … }`, where commas are optional."""
        self.expect("{")
        found = []
        with self.nested():
            while not self.accept("}"):
                if self.peek().kind == "end" or self.at_declaration():
                    raise self.unexpected("`}`", "close the block above")
                found.append(parse_one())
                self.accept(",")
        return tuple(found)

    def at_declaration(self) -> bool:
        """True at `tool Name {` and its like, but not in `input tool context {`."""
        return self.peek().text in DECLARATIONS and self._has_heading()

    def at_heading(self) -> bool:
        """True where a line opens a declaration or an item, so its first word is no name."""
        if self.tokens[self.position].text not in _HEADINGS:
            return False
        return self._has_heading() and self.peek(1).text not in _AFTER_A_NAME

    def _has_heading(self) -> bool:
        fits = self.peek(1).kind == "word" and self.peek(2).text in _HEADINGS[self.peek().text]
        return fits and self.peek(-1).text != "allow" and self.starts_line()

    def starts_line(self) -> bool:
        token, previous = self.peek(), self.peek(-1)
        gap = token.source.text[previous.end : token.start]
        return self.position == 0 or previous.text == "}" or "\n" in gap

    def nested(self) -> _Nesting:
        if self._nesting.depth >= MAX_NESTING:
            message = f"this is nested more than {MAX_NESTING} deep"
            raise self.refuse(self.peek(), message, "split it up with `let` or a workflow")
        return self._nesting

    def report(self, code: str, span: Span, message: str, hint: str) -> None:
        self._problems.append(Diagnostic(code, message, hint, span))

    def refuse(self, span: Span, message: str, hint: str) -> Derailed:
        if self.position != self._quiet_at and self.peek().kind != "error":
            self.report("MAIL-PARSE", span, message, hint)
        self.stay_quiet()
        return Derailed()

    def stay_quiet(self) -> None:
        """Another error at this token would only echo the last one."""
        self._quiet_at = self.position

    def unexpected(self, expected: str, hint: str) -> Derailed:
        token = self.peek()
        found = {"end": "the end of the file", "string": "a string", "format": "an f-string"}
        message = f"expected {expected}, found {found.get(token.kind, f'`{token.text}`')}"
        return self.refuse(token, message, hint)

    def unexpected_word(self, expected: str, words: Iterable[str]) -> Derailed:
        options = list(words)
        word = self.peek().text
        if word in options and self.peek(1).text == ":":
            return self.unexpected(expected, f"`{word}` takes no colon")
        hint = suggest(word, options, f"write one of {listing(options)}")
        return self.unexpected(expected, hint)
