"""Where in the user's Python each part of a workflow was written."""

import linecache
import sys
from functools import lru_cache
from itertools import accumulate
from pathlib import Path
from types import CodeType, FrameType
from typing import Any

from mas_compiler.diagnostics import Source, Span

_OUR_FOLDER = str(Path(__file__).parent)
_STANDARD_LIBRARY = str(Path(linecache.__file__).parent)
_LIBRARIES = {"mas_compiler", "attr", "attrs", "pydantic"}


@lru_cache(maxsize=1024)
def _is_users_file(path: str) -> bool:
    is_library = any(part in _LIBRARIES for part in Path(path).parts)
    is_standard = path.startswith(_STANDARD_LIBRARY) and "-packages" not in path
    return not (is_library or is_standard or path.startswith("<frozen"))


def is_users(code: CodeType) -> bool:
    return _is_users_file(code.co_filename)


def users_frame() -> FrameType:
    frame = sys._getframe(1)
    while frame.f_back and frame.f_code.co_filename.startswith(_OUR_FOLDER):
        frame = frame.f_back
    return frame


def span_in(frame: FrameType) -> Span:
    """The expression that the frame is evaluating."""
    line, last_line, column, end_column = _positions(frame.f_code)[frame.f_lasti // 2]
    line = line or frame.f_lineno
    return span_at(
        frame.f_code.co_filename, line, column, end_column if last_line == line else None
    )


def end_of_expression(frame: FrameType) -> tuple[int | None, int | None]:
    """The line and column at which the expression that the frame is evaluating ends."""
    _, line, _, column = _positions(frame.f_code)[frame.f_lasti // 2]
    return line, column


def span_of(function: Any) -> Span | None:
    code = getattr(function, "__code__", None)
    return span_at(code.co_filename, code.co_firstlineno, None, None) if code else None


def span_at(path: str, line: int, column: int | None, end_column: int | None) -> Span:
    """Python counts columns in bytes. Without the source, only the line's number is known."""
    lines = tuple(linecache.getlines(path)) or ("\n",) * line
    source, starts = _source(path, lines)
    line = min(line, len(lines))
    encoded = lines[line - 1].rstrip().encode()
    first = len(encoded) - len(encoded.lstrip()) if column is None else column
    start, end = (len(encoded[:at].decode(errors="ignore")) for at in (first, end_column))
    return Span(source, starts[line - 1] + start, starts[line - 1] + end)


@lru_cache(maxsize=16)
def _source(path: str, lines: tuple[str, ...]) -> tuple[Source, list[int]]:
    return Source(path, "".join(lines)), [0, *accumulate(map(len, lines))]


@lru_cache(maxsize=64)
def _positions(code: CodeType) -> list[tuple[int | None, int | None, int | None, int | None]]:
    return list(code.co_positions())
