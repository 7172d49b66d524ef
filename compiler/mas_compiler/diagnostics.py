"""What is wrong with a program, where, and what to try. Rendered in one place."""

from collections.abc import Iterable
from difflib import get_close_matches
from typing import NamedTuple

from attrs import frozen

WIDEST_EXCERPT = 160


@frozen(eq=False)
class Source:
    path: str
    text: str


class Span(NamedTuple):
    """A stretch of source text. Lines are only counted when someone reads about it."""

    source: Source
    start: int
    end: int

    @property
    def line(self) -> int:
        return self.source.text.count("\n", 0, self.start) + 1

    @property
    def column(self) -> int:
        return self.start - self.source.text.rfind("\n", 0, self.start)

    def through(self, last: "Span") -> "Span":
        return Span(self.source, self.start, last.end)

    def masked(self) -> "Span":
        """The same place with its text starred out, so that no log shows a secret."""
        text = self.source.text
        starred = text[: self.start] + "*" * (self.end - self.start) + text[self.end :]
        return Span(Source(self.source.path, starred), self.start, self.end)

    def excerpt(self) -> str:
        """The source line, with carets under this span."""
        text = self.source.text
        begin = max(self.start - self.column + 1, self.start - WIDEST_EXCERPT // 2)
        shown = text[begin : begin + WIDEST_EXCERPT].partition("\n")[0]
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
        return f"{heading}\n  hint: {self.hint}"


class CompileError(Exception):
    """A program has errors. `diagnostics` holds all of them."""

    def __init__(self, diagnostics: Iterable[Diagnostic]) -> None:
        self.diagnostics = tuple(dict.fromkeys(diagnostics))
        super().__init__(self.diagnostics)

    def __str__(self) -> str:
        return "\n\n".join(diagnostic.render() for diagnostic in self.diagnostics)


def suggest(name: str, known: Iterable[str], otherwise: str) -> str:
    """A hint that offers the nearest known name, if one is near enough to be a typo."""
    spellings = {candidate.casefold(): candidate for candidate in known}
    close = get_close_matches(name.casefold(), spellings, n=1, cutoff=0.7)
    return f"did you mean `{spellings[close[0]]}`?" if close else otherwise


def listing(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names) or "none"
