"""An engine for the length of one command."""

import re
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from mas_actors.cli.terminal import Mistake

if TYPE_CHECKING:
    from mas_actors.engine import Engine
    from mas_stores import Store

DEFAULT_DATABASE = ".mas/runs.db"

_NEARLY_A_URL = re.compile(r"^postgres(ql)?(:(?!//)|//)|(^|\s)password=")

T = TypeVar("T")

database_option = click.option(
    "--db",
    envvar="MAS_DB",
    default=DEFAULT_DATABASE,
    metavar="PATH|URL",
    help=f"The database. Default: MAS_DB, else {DEFAULT_DATABASE}.",
)
run_argument = click.argument("run_id", metavar="RUN")
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON, for programs.")


def is_missing(db: str) -> bool:
    """True where a database could be, but none has been made yet."""
    if _NEARLY_A_URL.search(db):
        # Taken for a path, it would be quoted in errors, password and all.
        raise Mistake("--db: write a PostgreSQL URL as postgresql://user:password@host/database")
    if "://" in db:
        return False
    try:
        path = Path(db).expanduser()
        return not path.exists() and (db == DEFAULT_DATABASE or path.parent.is_dir())
    except (OSError, RuntimeError) as error:
        raise Mistake(f"cannot open {db}: {error}") from None


def with_engine(
    db: "str | Store",
    work: Callable[["Engine"], Awaitable[T]],
    *,
    create: bool = False,
    **options: Any,
) -> T:
    # Imported here, so that the commands which need no engine start quickly.
    import asyncio
    import logging
    import signal

    from mas_actors.engine import Engine
    from mas_stores import StoreError

    async def session() -> T:
        # As with Ctrl-C, nothing is left half made. Only a Unix process's main thread can ask.
        with suppress(NotImplementedError, RuntimeError):
            if task := asyncio.current_task():
                asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, task.cancel)
        async with Engine(db, **options) as engine:
            return await work(engine)

    logging.basicConfig(format="%(levelname)s: %(message)s")
    if isinstance(db, str):
        _make_ready(db, create=create)
    try:
        return asyncio.run(session())
    except StoreError as error:
        raise Mistake(str(error)) from None
    except asyncio.CancelledError:
        raise KeyboardInterrupt from None  # SIGTERM ends a command as Ctrl-C does.


def _make_ready(db: str, *, create: bool) -> None:
    if is_missing(db) and not create:
        raise Mistake(f"there is no database at {db}; give the right one with --db")
    try:
        if db == DEFAULT_DATABASE:
            Path(db).parent.mkdir(mode=0o700, exist_ok=True)
    except OSError as error:
        raise Mistake(f"cannot make the folder for {db}: {error.strerror}") from None
