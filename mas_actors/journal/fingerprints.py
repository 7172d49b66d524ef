"""Short names for what a call was given, by which a fork tells that it is unchanged."""

import hashlib

from mas_compiler.jsontext import encode_json


class Fingerprint:
    """Of all the texts that were added, in order."""

    __slots__ = ("_hash",)

    def __init__(self) -> None:
        self._hash = hashlib.sha256()

    def add(self, text: str) -> None:
        self._hash.update(f"{len(text)} {text}".encode(errors="surrogatepass"))

    def __str__(self) -> str:
        return _spelt(self._hash)


def fingerprint(value: object) -> str:
    return _spelt(hashlib.sha256(encode_json(value)))


def _spelt(sha256: "hashlib._Hash") -> str:
    return sha256.hexdigest()[:32]
