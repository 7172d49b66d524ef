"""`integrate`: MAILang's host protocol."""

import os
from functools import partial

import click

from mas_actors.cli.session import with_engine
from mas_actors.cli.terminal import Mistake, stdout_reserved


@click.command()
@click.option(
    "--db",
    envvar="MAS_DB",
    metavar="PATH|URL",
    help="Keep the runs in this database. Default: MAS_DB, else none are kept.",
)
def integrate(db: str | None) -> None:
    """Speak MAILang's host protocol on stdin and stdout, for a client that supplies the tools."""
    from mas_actors.integration.conversation import Fatal
    from mas_actors.integration.process import converse
    from mas_stores import Store
    from mas_stores.scratch import ScratchDatabase

    work = partial(converse, stdout=os.dup(1), kept=db is not None)
    try:
        with stdout_reserved():
            with_engine(Store(ScratchDatabase()) if db is None else db, work, create=True)
    except Fatal as fatal:
        raise Mistake(str(fatal)) from None


COMMANDS = (integrate,)
