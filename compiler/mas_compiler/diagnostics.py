"""What is wrong with a program, where, and what to try. Rendered in one place."""

import re
from array import array
from bisect import bisect_right
from collections.abc import Iterable, Sequence, Sized
from functools import cached_property

from attrs import define, frozen

from mas_compiler.text import storable

WIDEST_EXCERPT = 160
MOST_SUGGESTIONS = 25
# Past this many errors, what is being read is no program, and reading stops.
MOST_ERRORS = 1000
LONGEST_COMPARED = 200
_LIKENESS = 0.7


@frozen(eq=False)
class Source:
    path: str
    text: str

    @cached_property
    def secrets(self) -> bytearray:
        """For each character, whether excerpts must hide it."""
        return bytearray(len(self.text))

    @cached_property
    def line_starts(self) -> Sequence[int]:
        return array("I", (match.start() for match in re.finditer("(?m)^", self.text)))


@define(eq=False, weakref_slot=False)
class Span:
    """A stretch of source text. Lines are only counted when someone reads about it."""

    source: Source
    start: int
    end: int

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Span):
            return NotImplemented
        return (self.source, self.start, self.end) == (other.source, other.start, other.end)

    def __hash__(self) -> int:
        return hash((self.start, self.end))

    @property
    def line(self) -> int:
        return bisect_right(self.source.line_starts, self.start)

    @property
    def column(self) -> int:
        return self.start - self.source.line_starts[self.line - 1] + 1

    def to_line_end(self) -> "Span":
        end = self.source.text.find("\n", self.start)
        return Span(self.source, self.start, len(self.source.text) if end < 0 else end)

    def hide(self) -> None:
        """Stars this text out of every excerpt, so that no log shows a secret."""
        self.source.secrets[self.start : self.end] = b"\1" * (self.end - self.start)

    def excerpt(self) -> str:
        """The source line, with carets under this span."""
        text, secrets = self.source.text, self.source.secrets
        begin = max(self.start - self.column + 1, self.start - WIDEST_EXCERPT // 2)
        line = text[begin : begin + WIDEST_EXCERPT].partition("\n")[0]
        shown = "".join("*" if secrets[at] else char for at, char in enumerate(line, begin))
        before = shown[: self.start - begin]
        marked = shown[: self.end - begin]
        indent = len(before.expandtabs(4))
        carets = "^" * max(1, len(marked.expandtabs(4)) - indent)
        number = str(self.line)
        gutter = " " * len(number)
        return f"  {number} | {shown.expandtabs(4)}\n  {gutter} | {' ' * indent}{carets}"


@frozen
class Diagnostic:
    """One error. Source text is located by `span`, an IR document by `pointer`."""

    code: str
    message: str
    hint: str
    span: Span | None = None
    pointer: str | None = None

    def render(self) -> str:
        heading = f"[{self.code}] {self.message}"
        if span := self.span:
            heading += f" ({span.source.path}:{span.line}:{span.column})\n{span.excerpt()}"
        elif self.pointer is not None:
            heading += f" (at {self.pointer or 'the top level'})"
        return storable(f"{heading}\n  hint: {self.hint}")


class CompileError(Exception):
    """A program has errors. `diagnostics` holds all of them."""

    def __init__(self, diagnostics: Iterable[Diagnostic]) -> None:
        self.diagnostics = tuple(dict.fromkeys(diagnostics))
        super().__init__(self.diagnostics)

    def __str__(self) -> str:
        shown = [diagnostic.render() for diagnostic in self.diagnostics[:MOST_ERRORS]]
        if more := len(self.diagnostics) - len(shown):
            shown.append(f"… and {more:,} more")
        return "\n\n".join(shown)


def suggest(name: str, known: Iterable[str], otherwise: str) -> str:
    """A hint that offers the nearest known name, if one is near enough to be a typo."""
    from difflib import get_close_matches

    typed = name[:LONGEST_COMPARED].casefold()
    spellings = {candidate.casefold(): candidate for candidate in known}
    its_letters = dict.fromkeys(map(ord, typed))

    def could_be_meant(spelling: str) -> bool:
        """Most names share too few letters with it, which is far quicker to see."""
        shared = len(spelling) - len(spelling.translate(its_letters))
        return 2 * shared / (len(spelling) + len(typed) or 1) >= _LIKENESS

    plausible = filter(could_be_meant, spellings)
    close = get_close_matches(typed, plausible, n=1, cutoff=_LIKENESS)
    return f"did you mean `{spellings[close[0]]}`?" if close else otherwise


def worth_searching(known: Iterable[str], reported: Sized) -> Iterable[str]:
    """Comparing every unknown name with every known one would take quadratic time."""
    return known if len(reported) < MOST_SUGGESTIONS else ()


def listing(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names) or "none"
