"""Servers quote a key that they refuse, and what they say is journaled."""

import re
from collections.abc import Callable
from typing import Any

# Shorter keys are placeholders for local servers, and masking them would garble messages.
_SHORTEST_SECRET = 8


class Secret:
    def __init__(self, key: str) -> None:
        self._key = key if len(key) >= _SHORTEST_SECRET else ""
        self._spellings = re.compile("".join(map(_spellings, self._key)))

    def masked(self, text: str) -> str:
        return self._spellings.sub("[key]", text) if self._key else text

    def masked_within(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {name: self.masked_within(member) for name, member in value.items()}
        if isinstance(value, list):
            return [self.masked_within(item) for item in value]
        return self.masked(value) if isinstance(value, str) else value

    def begins_at(self, text: str) -> int:
        """Where the end of `text` could be the beginning of the key; otherwise its length."""
        if self._key:
            for start in range(max(0, len(text) - len(self._key)), len(text)):
                if self._key.startswith(text[start:]):
                    return start
        return len(text)


class MaskedText:
    """Passes on the pieces of a text, without a key that is spread over several."""

    def __init__(self, secret: Secret, listener: Callable[[str], None]) -> None:
        self._secret = secret
        self._listener = listener
        self._held = ""

    def add(self, piece: str) -> None:
        text = self._secret.masked(self._held + piece)
        safe = self._secret.begins_at(text)
        self._held = text[safe:]
        if safe:
            self._listener(text[:safe])

    def flush(self) -> None:
        """A longer beginning of the key is no coincidence, but a stream that was cut inside it."""
        if self._held:
            self._listener(self._held if len(self._held) < _SHORTEST_SECRET else "[key]")


def _spellings(character: str) -> str:
    """JSON and URLs escape some of what keys hold, such as `/` and `+`."""
    if character.isalnum():
        return character
    code = ord(character)
    return rf"(?:\\{{0,3}}{re.escape(character)}|(?i:\\{{1,2}}u{code:04x}|%{code:02x}))"
