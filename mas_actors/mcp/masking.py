"""Keeps what a server was configured with out of all that it, or its client, says."""

import logging
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import quote, unquote

from mas_compiler.text import storable

MASK = "[hidden]"
SHORTEST_SETTING, SHORTEST_CREDENTIAL = 4, 8

_CREDENTIAL_NAME = re.compile(
    r"(key|token|secret|pass(word|wd|phrase)?|(?<![a-z])(pat|pwd|auth|sig)|authorization|cookie"
    r"|credentials?)(?![a-z])",
    re.IGNORECASE,
)
_URL_PASSWORD = re.compile(r"://[^/:@]*:([^/]+)@")
_CLIENT_LOGGERS = (
    "client",
    "httpx2",
    "mcp.client.sse",
    "mcp.client.stdio",
    "mcp.client.streamable_http",
    "mcp.shared.jsonrpc_dispatcher",
)


class Masker:
    """Messages lose every setting. Data loses only credentials: `info` may be a file's word."""

    def __init__(self, settings: Iterable[tuple[str, str]]) -> None:
        values, credentials = set(), set()
        for name, value in settings:
            values |= {value, *_URL_PASSWORD.findall(value)}
            if _CREDENTIAL_NAME.search(name):
                # The part after `Bearer`, or each line of a private key, is a secret by itself.
                credentials |= {value, *value.splitlines(), value.rpartition(" ")[2]}
            elif _URL_PASSWORD.search(value):
                credentials.add(value)
        self._settings = _pattern((values - {"true", "false"}) | credentials, SHORTEST_SETTING)
        self._credentials = _pattern(credentials, SHORTEST_CREDENTIAL)

    def message(self, text: str) -> str:
        return storable(self._settings.sub(MASK, text))

    def data(self, value: Any) -> Any:
        match value:
            case str():
                return self._credentials.sub(MASK, value)
            case list():
                return [self.data(item) for item in value]
            case dict():
                return {self.data(key): self.data(item) for key, item in value.items()}
        return value

    @contextmanager
    def over_client_logs(self) -> Iterator[None]:
        """The client logs URLs, and tracebacks that quote whatever a server printed."""
        loggers = [logging.getLogger(name) for name in _CLIENT_LOGGERS]
        for logger in loggers:
            logger.addFilter(self)
        try:
            yield
        finally:
            for logger in loggers:
                logger.removeFilter(self)

    def filter(self, record: logging.LogRecord) -> bool:
        record.msg, record.args, record.exc_info = self.message(record.getMessage()), (), None
        return True


def _pattern(secrets: set[str], shortest: int) -> re.Pattern[str]:
    spellings = {
        spelling
        for secret in map(storable, secrets)
        for spelling in (secret, secret.strip(), repr(secret)[1:-1], quote(secret), unquote(secret))
        if len(secret.strip()) >= shortest
    }
    longest_first = sorted(spellings, key=len, reverse=True)
    return re.compile("|".join(map(_matching, longest_first)) or "(?!)")


def _matching(secret: str) -> str:
    is_short = len(secret) < SHORTEST_CREDENTIAL
    return rf"(?<!\w){re.escape(secret)}(?!\w)" if is_short else re.escape(secret)
