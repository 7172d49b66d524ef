"""Keeps a simulation's tools from the network and from real SQLite files, where Python can tell."""

import os
import sys
import tempfile
from collections.abc import Callable
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import unquote

_TO_AN_ADDRESS = ("socket.connect", "socket.sendto")
_TO_A_NAME = ("socket.getaddrinfo", "socket.gethostbyname")

_REPORT: ContextVar[Callable[[str], None] | None] = ContextVar("report", default=None)


def seal(report: Callable[[str], None]) -> None:
    """From now on, in this context alone. A tool may swallow the refusal, so it is reported too."""
    _install()
    _REPORT.set(report)


@cache
def _install() -> None:
    sys.addaudithook(_audit)


def _audit(event: str, args: tuple[Any, ...]) -> None:
    if event in _TO_AN_ADDRESS:
        _refuse(f"connect to {args[1]!r}")
    elif event in _TO_A_NAME:
        _refuse(f"reach {args[0]!r}")
    elif event == "sqlite3.connect" and _REPORT.get() and not _is_scratch(os.fsdecode(args[0])):
        _refuse(f"open the database {os.fsdecode(args[0])!r}")


def _refuse(deed: str) -> None:
    if report := _REPORT.get():
        report(deed)
        raise PermissionError(f"a simulation may not {deed}")


def _is_scratch(database: str) -> bool:
    if database.startswith("file:"):
        path, _, query = database.removeprefix("file:").partition("?")
        database = "" if "mode=memory" in query else unquote(path)
    if database in ("", ":memory:"):
        return True
    return Path(database).resolve().is_relative_to(Path(tempfile.gettempdir()).resolve())
