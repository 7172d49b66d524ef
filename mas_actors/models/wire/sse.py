"""Server-sent events, from bytes that may be cut anywhere."""

from codecs import BOM_UTF8
from collections.abc import Iterator

from attrs import frozen


@frozen
class Event:
    name: str
    data: str


class EventParser:
    """Lines are split as bytes, because `str` would also split them at U+2028 and the like."""

    def __init__(self) -> None:
        self._unfinished: list[bytes] = []
        self._after_cr = False
        self._name = b""
        self._data: list[bytes] = []

    def feed(self, chunk: bytes) -> Iterator[Event]:
        if self._after_cr:
            chunk = chunk.removeprefix(b"\n")
        self._after_cr = chunk.endswith(b"\r")
        for piece in chunk.splitlines(keepends=True):
            self._unfinished.append(piece)
            if piece.endswith((b"\n", b"\r")):
                line = b"".join(self._unfinished).rstrip(b"\r\n")
                self._unfinished.clear()
                if event := self._take(line.removeprefix(BOM_UTF8)):
                    yield event

    def finish(self) -> Iterator[Event]:
        """Some servers leave their last event open."""
        return self.feed(b"\r\r")

    def _take(self, line: bytes) -> Event | None:
        field, _, value = line.partition(b":")
        if field == b"data":
            self._data.append(value)
        elif field == b"event":
            self._name = value
        elif not line:
            name, data = self._name, b"\n".join(self._data)
            self._name, self._data = b"", []
            if data:
                return Event(_text(name) or "message", _text(data))
        return None


def _text(content: bytes) -> str:
    return content.strip().decode(errors="replace")
