"""Presence on one machine: a locked file, which the system unlocks when its process dies."""

import os
import time
from contextlib import suppress
from pathlib import Path

from filelock import FileLock

from mas_stores.errors import StoreError
from mas_stores.presence_ids import new_id

# A younger file may belong to a process that has made it and not yet locked it.
SWEEP_AFTER = 60


class LockFile:
    def __init__(self, folder: Path, database: Path) -> None:
        self.id = new_id(time.time())
        self._path = folder / self.id
        self._lock = _lock(self._path)
        try:
            with suppress(FileExistsError):
                folder.mkdir(mode=0o700)
                folder.chmod(0o700)
                _give_to_owner_of(database, folder)
            self._lock.acquire()
            _give_to_owner_of(database, self._path)
        except OSError as error:
            raise StoreError(f"cannot make a lock file in {folder}: {error.strerror}") from error

    def end(self) -> None:
        self._lock.release()
        with suppress(OSError):
            self._path.unlink()


def is_locked(path: Path) -> bool:
    try:
        if not path.exists():
            return False
        with _lock(path):
            return False
    except OSError:
        return True  # Held, or beyond our reach, and then its lease decides.


def locked_in(folder: Path) -> list[str]:
    return [path.name for path in folder.glob("[0-9a-f]" * 16) if is_locked(path)]


def sweep(folder: Path) -> None:
    """Removes the files of processes that were killed."""
    for path in folder.iterdir():
        with suppress(OSError):
            if path.stat().st_mtime < time.time() - SWEEP_AFTER and not is_locked(path):
                path.unlink()


def _give_to_owner_of(database: Path, path: Path) -> None:
    """As SQLite does with its side files, so that a command run as root locks no service out."""
    if os.name == "posix" and os.geteuid() == 0:
        owned = database.stat()
        with suppress(PermissionError):
            os.chown(path, owned.st_uid, owned.st_gid, follow_symlinks=False)


def _lock(path: Path) -> FileLock:
    return FileLock(path, mode=0o600, blocking=False, thread_local=False)
