"""Making a SQLite file, and telling whether one is ours without changing it."""

import os
import sqlite3
import stat
from contextlib import closing, suppress
from pathlib import Path

from mas_stores import schema
from mas_stores.errors import StoreError

APPLICATION_ID = int.from_bytes(b"MASA")
# A backup has this until it is opened as a database, and so has never had a log.
BACKUP_ID = int.from_bytes(b"MASB")

_IDENTITY = """
    SELECT application_id, user_version, page_size, (SELECT count(*) FROM sqlite_master)
    FROM pragma_application_id, pragma_user_version, pragma_page_size"""
_LAYOUT = """
    SELECT part.name, field.name FROM sqlite_master AS part
    LEFT JOIN pragma_table_info(part.name) AS field
    WHERE part.type IN ('table', 'index') ORDER BY field.cid"""


def make_ready(path: Path) -> bool:
    """Makes the file if there is none. True if it has a log, which a writer would apply."""
    real = Path(os.path.realpath(path))
    try:
        _create(real)
        check_is_file(path)
        check_log_is_own(path)
        if not (size := _size(real)):
            # Runs hold prompts and customers' data. SQLite gives its side files the same mode.
            with suppress(PermissionError):
                real.chmod(0o600)
        return bool(size and (_size(f"{real}-wal") or _size(f"{real}-journal")))
    except FileNotFoundError as error:
        raise StoreError(f"cannot open {path}: there is no folder {real.parent}") from error
    except OSError as error:
        raise StoreError(f"cannot open {path}: {error.strerror}") from error


def check_is_file(path: Path) -> None:
    try:
        mode = path.stat().st_mode
    except OSError as error:
        raise StoreError(f"cannot open {path}: {error.strerror}") from error
    if not stat.S_ISREG(mode):
        what = "a folder" if stat.S_ISDIR(mode) else "not a file"
        raise StoreError(f"cannot open {path}: it is {what}")


def check_log_is_own(path: Path) -> None:
    """SQLite would apply a crashed database's log to a backup that was put in its place."""
    log = f"{os.path.realpath(path)}-wal"
    if not _size(log):
        return
    with suppress(sqlite3.Error), _as_it_lies(path) as connection:
        if _is_backup(connection):
            raise StoreError(
                f"{path} is a backup, and {log} is left from another database; "
                "give the backup another name, and `restore` it into a new file"
            )


def put_to_use(connection: sqlite3.Connection) -> None:
    if _is_backup(connection):
        connection.execute(f"PRAGMA application_id={APPLICATION_ID}")


def is_new(connection: sqlite3.Connection, path: Path) -> bool:
    """Raises `StoreError` unless the database is empty, or ours and in our format."""
    [(application, format_, page_size, tables)] = connection.execute(_IDENTITY).fetchall()
    # SQLite would fill a last page with zeros, and write over a file of one byte.
    if _size(path) % page_size and not _size(f"{path.resolve()}-wal"):
        raise StoreError(f"{path} is not a database, or is one that has been cut short")
    if not (application or format_ or tables):
        return True
    if application not in (APPLICATION_ID, BACKUP_ID):
        raise StoreError(f"{path} is another program's database; choose a new file")
    schema.check_format(path, format_)
    schema.check_layout(path, connection.execute(_LAYOUT).fetchall())
    return False


def is_ours_before_recovery(read_only: sqlite3.Connection, path: Path) -> bool:
    """Refuses what is not, as a connection that may write would apply a crashed program's log.

    One that may not cannot undo a half-written transaction, and then the file is read as it lies.
    """
    try:
        return not is_new(read_only, path)
    except sqlite3.Error as error:
        if error.sqlite_errorcode in (sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_CORRUPT):
            raise
        if error.sqlite_errorcode == sqlite3.SQLITE_READONLY_ROLLBACK:
            with _as_it_lies(path) as connection:
                is_new(connection, path)
    return False  # It is in use, most likely. The connection that writes will find out.


def create_tables(connection: sqlite3.Connection, path: Path) -> None:
    with connection:
        connection.execute("BEGIN IMMEDIATE")
        if is_new(connection, path):
            for statement in schema.schema_statements():
                connection.execute(statement)
            connection.execute(f"PRAGMA application_id={APPLICATION_ID}")
            connection.execute(f"PRAGMA user_version={schema.FORMAT}")


def _is_backup(connection: sqlite3.Connection) -> bool:
    return connection.execute("PRAGMA application_id").fetchall() == [(BACKUP_ID,)]


def _as_it_lies(path: Path) -> closing[sqlite3.Connection]:
    """The file alone, whatever its log holds."""
    return closing(sqlite3.connect(f"{path.as_uri()}?immutable=1", uri=True))


def _create(path: Path) -> None:
    # Closing a file that this process has open in SQLite would drop SQLite's locks on it.
    with suppress(FileExistsError):
        os.close(os.open(path, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600))


def _size(path: str | Path) -> int:
    try:
        return Path(path).stat().st_size
    except FileNotFoundError:
        return 0
