"""A file that is being edited. Only what an edit touches is lexed and parsed again."""

from bisect import bisect_left
from collections.abc import Callable
from operator import attrgetter
from typing import Any, NamedTuple, TypeAlias, TypeVar

from attrs import evolve

from mas_compiler.diagnostics import Diagnostic, Source, Span
from mas_compiler.mail.cursor import LOOK_AHEAD, Cursor
from mas_compiler.mail.declarations import parse_file
from mas_compiler.mail.lexer import Lexer, tokenize
from mas_compiler.mail.tokens import Token

T = TypeVar("T")

# A declaration's braces follow its keyword and its name.
_LOOK_BEHIND = 2


class _Unit(NamedTuple):
    """What was parsed without an error, and all that the parser could have seen on its way."""

    parsed: Any
    length: int
    uses: list[Token]
    seen: list[Token]
    depth: int


Memory: TypeAlias = dict[int, _Unit]
"""By the `id()` of each unit's first token."""


class RememberingCursor(Cursor):
    def __init__(self, tokens: list[Token], problems: list[Diagnostic], memory: Memory) -> None:
        super().__init__(tokens, problems)
        self._memory = memory

    def unit(self, parse: Callable[[Cursor], T]) -> T:
        start, key, depth = self.position, id(self.peek()), self._nesting.depth
        known = self._memory.get(key)
        if known and known.depth == depth and known.seen == self._around(start, known.length):
            self.position += known.length
            self.uses += known.uses
            parsed: T = known.parsed
            return parsed
        problems, uses = len(self._problems), len(self.uses)
        parsed = parse(self)
        if len(self._problems) == problems and self._quiet_at < start:
            length = self.position - start
            seen = self._around(start, length)
            self._memory[key] = _Unit(parsed, length, self.uses[uses:], seen, depth)
        return parsed

    def _around(self, start: int, length: int) -> list[Token]:
        return self.tokens[start - _LOOK_BEHIND : start + length + LOOK_AHEAD + 1]


class EditedFile:
    """Raises `CompileError` where `tokenize` would. A revision that does so changes nothing."""

    def __init__(self, source: Source, room: int) -> None:
        self.source = source
        self.memory: Memory = {}
        self._misread: list[Diagnostic] = []
        self.tokens = tokenize(source, self._misread, room)
        self._parse()

    def revise(self, source: Source, room: int) -> None:
        """The tokens that are kept move, and so do the spans of all that was made from them."""
        if source.text != self.source.text:
            self._lex(source, room)
            self.source = source
            self._parse()

    def _parse(self) -> None:
        self.problems = list(self._misread)
        self.file = parse_file(RememberingCursor(self.tokens, self.problems, self.memory))

    def _lex(self, source: Source, room: int) -> None:
        old, growth = self.tokens, len(source.text) - len(self.source.text)
        head, tail = self._untouched(source.text)
        restart, rejoin = old[head - 1].end if head else 0, old[tail - 1].end
        misread = _moved(self._misread, source, within=range(restart), by=0)
        lexer = Lexer(source, misread, room - head - len(old[tail:]))
        reached = lexer.scan(restart, until=rejoin + growth)
        # An edit that opens a string or a comment changes the meaning of what follows.
        in_step = lexer.tokens and lexer.tokens[-1].end == reached == rejoin + growth
        if in_step and tail < len(old):
            after = range(rejoin, len(self.source.text))
            misread += _moved(self._misread, source, within=after, by=growth)
            fresh = lexer.finish()[:-1]
        else:
            lexer.scan(reached)
            fresh, tail = lexer.finish(), len(old)
        for token in old[head:tail]:
            self.memory.pop(id(token), None)
        for token in old[:head]:
            token.source = source
        for token in old[tail:]:
            token.source = source
            token.start += growth
            token.end += growth
        self.tokens, self._misread = old[:head] + fresh + old[tail:], misread

    def _untouched(self, text: str) -> tuple[int, int]:
        """The tokens before the first index and from the second on, with a margin of safety."""
        tokens, before = self.tokens, self.source.text
        first = _shared_start(before, text)
        last = len(before) - _shared_start(before[first:][::-1], text[first:][::-1])
        # The lexer may look to the end of a line, and can start only outside an f-string.
        line_start = before.rfind("\n", 0, first) + 1
        head = bisect_left(tokens, line_start, hi=len(tokens) - 1, key=attrgetter("end"))
        while head and tokens[head - 1].in_format:
            head -= 1
        tail = bisect_left(tokens, last, hi=len(tokens) - 1, key=attrgetter("start"))
        while tokens[tail].in_format:
            tail += 1
        return head, tail + 1


def _shared_start(first: str, second: str) -> int:
    lengths = range(1, min(len(first), len(second)) + 1)
    return bisect_left(lengths, True, key=lambda length: first[:length] != second[:length])


def _moved(found: list[Diagnostic], source: Source, *, within: range, by: int) -> list[Diagnostic]:
    return [
        evolve(problem, span=Span(source, span.start + by, span.end + by))
        for problem in found
        if (span := problem.span) and span.start in within
    ]
