"""Server-sent events, from bytes that may be cut anywhere."""

from codecs import BOM_UTF8
from collections.abc import Iterator
from typing import TypeAlias

# Its name and its data.
Event: TypeAlias = tuple[str, str]


class EventParser:
    """Lines are split as bytes, because `str` would also split them at U+2028 and the like."""

    def __init__(self) -> None:
        self._unfinished: list[bytes] = []
        self._after_cr = False
        self._name = "message"
        self._data: list[bytes] = []

    def feed(self, chunk: bytes) -> Iterator[Event]:
        for line in self._lines_ended_by(chunk):
            field, _, value = line.removeprefix(BOM_UTF8).partition(b":")
            if field == b"data":
                self._data.append(value)
            elif field == b"event":
                self._name = _text(value) or "message"
            elif not line:
                name, data = self._name, b"\n".join(self._data)
                self._name, self._data = "message", []
                if data:
                    yield name, _text(data)

    def finish(self) -> Iterator[Event]:
        """Some servers leave their last event open."""
        return self.feed(b"\r\r")

    def _lines_ended_by(self, chunk: bytes) -> list[bytes]:
        if self._after_cr:
            chunk = chunk.removeprefix(b"\n")
        self._after_cr = chunk.endswith(b"\r")
        lines = chunk.splitlines()
        rest = [lines.pop()] if lines and not chunk.endswith((b"\n", b"\r")) else []
        if lines and self._unfinished:
            lines[0] = b"".join([*self._unfinished, lines[0]])
            self._unfinished.clear()
        self._unfinished += rest
        return lines


def _text(content: bytes) -> str:
    return content.strip().decode(errors="replace")
