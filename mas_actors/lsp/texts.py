"""A file's text as the compiler reads it, and places in it as the editor counts them."""

from bisect import bisect_right
from functools import cached_property

from attrs import frozen
from lsprotocol import types
from pygls.uris import from_fs_path, to_fs_path

from mas_compiler.diagnostics import Source, Span
from mas_compiler.text import with_line_feeds

_BOM = "\ufeff"
_CODECS = {"utf-8": ("utf-8", 1), "utf-16": ("utf-16-le", 2), "utf-32": ("utf-32-le", 4)}


@frozen
class Text:
    """`shown` is what the editor holds, with every line break as a line feed."""

    uri: str
    path: str
    shown: str
    version: int | None = None

    @staticmethod
    def edited(uri: str, text: str, version: int | None) -> "Text":
        return Text(uri, path_of(uri), with_line_feeds(text), version)

    @staticmethod
    def saved(source: Source) -> "Text":
        return Text(from_fs_path(source.path) or source.path, source.path, source.text)

    @cached_property
    def content(self) -> str:
        """A space stands in for a byte-order mark, so that offsets stay the same."""
        return f" {self.shown[1:]}" if self.shown.startswith(_BOM) else self.shown

    @cached_property
    def _lines(self) -> Source:
        return Source(self.path, self.shown)

    def offset(self, position: types.Position, encoding: str) -> int:
        """pygls cannot do this, because it also breaks lines at form feeds and U+2028."""
        starts = self._lines.line_starts
        if position.line >= len(starts):
            return len(self.shown)
        start = starts[position.line]
        ends = range(start, Span(self._lines, start, start).to_line_end().end + 1)
        after = bisect_right(
            ends, position.character, key=lambda end: _units(self.shown[start:end], encoding)
        )
        return ends[after - 1]

    def range(self, span: Span, encoding: str) -> types.Range:
        return types.Range(self._position(span.start, encoding), self._position(span.end, encoding))

    def _position(self, offset: int, encoding: str) -> types.Position:
        place = Span(self._lines, offset, offset)
        before = self.shown[offset - place.column + 1 : offset]
        return types.Position(place.line - 1, _units(before, encoding))


def _units(text: str, encoding: str) -> int:
    codec, width = _CODECS[encoding]
    return len(text.encode(codec, "surrogatepass")) // width


def path_of(uri: str) -> str:
    """A buffer that is no file, such as `untitled:Untitled-1`, goes by its URI."""
    return (to_fs_path(uri) or uri).replace("\0", "")
