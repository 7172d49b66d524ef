"""Where a database or a backup is, as people write it: a file's path, or a URL."""

import os
import re
from pathlib import Path
from typing import TypeAlias

from mas_stores.database import Database
from mas_stores.errors import StoreError
from mas_stores.sqlite import SqliteDatabase

Location: TypeAlias = str | os.PathLike[str]

# The halves of pairs that are left out stand for bytes, in a name that the locale cannot spell.
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udc7f\udd00-\udfff]")


async def open_database(location: Location, lease: float) -> Database:
    text = os.fspath(location)
    scheme, is_url, _ = text.partition("://")
    if is_url and scheme in ("postgresql", "postgres"):
        return await _open_postgres(text, lease)
    if is_url:
        raise StoreError(f"{scheme}:// is not supported; give a path, or a postgresql:// URL")
    return await SqliteDatabase.open(file_at(text))


def file_at(location: Location) -> Path:
    text = os.fspath(location)
    if "://" in text:
        raise StoreError("a backup is a file; give its path, and not a URL")
    if text in ("", ":memory:") or _CONTROL.search(text):
        raise StoreError(f"{text!r} is not a file's path, and runs must outlive the process")
    try:
        return Path(text).expanduser().absolute()
    except RuntimeError:
        raise StoreError(f"cannot find the home folder in {text}") from None


async def _open_postgres(url: str, lease: float) -> Database:
    try:
        from mas_stores.postgres.database import PostgresDatabase
    except ModuleNotFoundError as error:
        raise StoreError("PostgreSQL needs asyncpg: install the `postgres` extra") from error
    return await PostgresDatabase.open(url, lease)
