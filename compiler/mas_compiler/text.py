"""Small facts about text that several passes need."""

import os
import unicodedata
from codecs import BOM_UTF16_BE, BOM_UTF16_LE


def is_unicode(text: str) -> bool:
    """False for text with a lone surrogate, which neither UTF-8 nor a database can hold."""
    if not text.isascii():
        try:
            text.encode()
        except UnicodeEncodeError:
            return False
    return True


def composed(name: str) -> str:
    """The one spelling of a name whose accents can be written in two ways."""
    return unicodedata.normalize("NFC", name)


def decoded(content: bytes) -> str:
    """UTF-8, with or without a byte-order mark. Raises `ValueError` with the cause."""
    # No text of ours starts with NUL, and in these encodings every ASCII character has one.
    if content.startswith((BOM_UTF16_LE, BOM_UTF16_BE)) or b"\0" in content[:2]:
        raise ValueError("it is not UTF-8, but looks like UTF-16 or UTF-32; save it as UTF-8")
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise ValueError(f"it is not UTF-8, at line {line}; save it in that encoding") from None


def with_line_feeds(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def on_disk(path: str) -> str:
    """A path that was read from UTF-8 text names the same file under every locale."""
    return os.fsdecode(path.encode(errors="surrogateescape"))


def storable(text: str) -> str:
    """Halves of a surrogate pair, which a stream may part, are joined. A lone one is replaced."""
    if is_unicode(text):
        return text
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def shorten(text: str, most: int) -> str:
    return text if len(text) <= most else text[: most - 1] + "…"
