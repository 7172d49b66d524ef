"""Asks the parser what could be written at a place, however unfinished the code around it is.

The text is cut off there, and ends with one word, the probe. After it the parser finds whatever
it needs to close all that is open, so the probe reaches the later passes in a whole declaration.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from mas_compiler.diagnostics import Source, Span
from mas_compiler.mail import syntax
from mas_compiler.mail.cursor import Cursor, Derailed
from mas_compiler.mail.declarations import parse_file
from mas_compiler.mail.edited import EditedFile, RememberingCursor
from mas_compiler.mail.recovery import skip_to_declaration
from mas_compiler.mail.tokens import FORMAT_END, Kind, Token

T = TypeVar("T")

_VALUE = "null"
_SHORTEST_WAY_OUT = frozenset(("}", ")", "]", FORMAT_END, _VALUE))


class Probe(RememberingCursor):
    """`keywords` are those that the parser tried there; `named` is set if it read a reference."""

    WORD = "<probe>"

    def __init__(self, edited: EditedFile, after: int) -> None:
        """`after` is the number of tokens that stand before it."""
        at = edited.tokens[after - 1].end if after else 0
        # With a source of their own, these are not taken for tokens that the parser remembers.
        source = Source(edited.source.path, edited.source.text)
        self.token = Token(source, at, at, "word", self.WORD)
        end = Token(source, at, at, "end", _VALUE)
        super().__init__([*edited.tokens[:after], self.token, end], [], dict(edited.memory))
        self.keywords: list[str] = []
        self.named: syntax.Reference | None = None
        self._index = after
        self._is_lost = False
        before, rest = parse_file(self), _declarations_from(after, edited)
        self.file = syntax.File(
            edited.file.tokens,
            before.imports + rest.imports,
            before.declarations + rest.declarations,
        )

    @property
    def qualifier(self) -> str | None:
        """What stands before the dot, if it follows one."""
        follows_dot = self._index > 1 and self.tokens[self._index - 1].text == "."
        return self.tokens[self._index - 2].text if follows_dot else None

    def siblings(self) -> Iterator[Token]:
        """Itself and the words before it in its braces, but for inner braces and after dots."""
        depth = 0
        for position in range(self._index, 0, -1):
            token = self.tokens[position]
            depth += (token.text == "}") - (token.text == "{")
            if depth < 0:
                return
            if not depth and token.kind == "word" and self.tokens[position - 1].text != ".":
                yield token

    @property
    def _is_past(self) -> bool:
        return self.position > self._index

    def at(self, *texts: str) -> bool:
        if self._is_past:
            return texts == ("call",) or not _SHORTEST_WAY_OUT.isdisjoint(texts)
        self._note(texts)
        return super().at(*texts)

    def accept(self, *texts: str) -> Token | None:
        return self.take() if self.at(*texts) else None

    def expect(self, *texts: str, hint: str | None = None) -> Token:
        for text in texts:
            token = self.peek() if self._is_past else super().expect(text)
        return token

    def need(self, kind: Kind, what: str, hint: str | None = None) -> Token:
        return self.peek() if self._is_past else super().need(kind, what)

    def integer(self, what: str) -> int:
        return 1 if self._is_past else super().integer(what)

    def supply(self, parse: Callable[[Cursor], T]) -> T | None:
        return parse(self) if self._is_past else None

    def reference(self, namespace: syntax.Namespace, code: str) -> syntax.Reference:
        was_past = self._is_past
        reference = super().reference(namespace, code)
        if self._is_past and not was_past:
            self.named = reference
        return reference

    def refuse(self, span: Span, message: str, hint: str) -> Derailed:
        # What the parser tries while it recovers is not what belongs there.
        self._is_lost |= self.position >= self._index
        return super().refuse(span, message, hint)

    def _note(self, texts: Iterable[str]) -> None:
        if self.position == self._index and not self._is_lost:
            self.keywords += (text for text in texts if text.isidentifier())


def _declarations_from(position: int, edited: EditedFile) -> syntax.File:
    """Parsed apart, because an unfinished line can take the next one's words for its own."""
    cursor = RememberingCursor(edited.tokens, [], edited.memory)
    cursor.position = position
    skip_to_declaration(cursor)
    return parse_file(cursor)
