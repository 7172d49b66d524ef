"""Speeds up the engines that leave SQLite on its slower rollback journal."""

import sqlite3
from pathlib import Path


def enable_wal(database: Path) -> None:
    """SQLite records the mode in the file, so the engine's own connections inherit it.

    Their `synchronous` stays at SQLite's default, FULL.
    """
    connection = sqlite3.connect(database)
    try:
        connection.execute("PRAGMA journal_mode=WAL")
    finally:
        connection.close()
