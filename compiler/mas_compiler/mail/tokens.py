"""Tokens, and runs of them. Each is a span, and stays right when an edit moves the tokens."""

from typing import Literal, TypeAlias

from attrs import define

from mas_compiler.diagnostics import Source, Span

Kind: TypeAlias = Literal[
    "word", "number", "duration", "string", "variable", "symbol", "format", "error", "end"
]

FORMAT_START, FORMAT_END = 'f"', '"f'


@define(eq=False, weakref_slot=False)
class Token(Span):
    """`text` is as written; `value` is a string's content; `doc` is the `///` above it."""

    kind: Kind
    text: str
    value: str = ""
    doc: str | None = None
    in_format: bool = False


class Stretch(Span):
    """From one token through another."""

    __slots__ = ("first", "last")

    def __init__(self, first: Span, last: Span) -> None:
        self.first = first
        self.last = last

    @property
    def source(self) -> Source:  # type: ignore[override]
        return self.first.source

    @property
    def start(self) -> int:  # type: ignore[override]
        return self.first.start

    @property
    def end(self) -> int:  # type: ignore[override]
        return self.last.end

    def __reduce__(self) -> tuple[type["Stretch"], tuple[Span, Span]]:
        """For `pickle` and `copy`, which would otherwise set the properties."""
        return Stretch, (self.first, self.last)
