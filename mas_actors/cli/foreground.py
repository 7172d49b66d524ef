"""Sees a run through to its output, and puts its questions to the person at the terminal."""

import getpass
import sys
from functools import partial
from typing import TYPE_CHECKING, Any, Protocol

import click

from mas_actors.cli.arguments import F, read_tools
from mas_actors.cli.binding import binding_options
from mas_actors.cli.forms import fill_in
from mas_actors.cli.hints import resume_command
from mas_actors.cli.rendering import describe_pending, describe_question
from mas_actors.cli.session import database_option, with_engine
from mas_actors.cli.terminal import INTERRUPTED, WAITING, tell
from mas_actors.errors import Refused, RunWaiting

if TYPE_CHECKING:
    from mas_actors.engine import Engine
    from mas_actors.handle import RunHandle
    from mas_actors.views import Pending


class Begin(Protocol):
    """Starts a run or, given its id after a question was answered, continues it."""

    async def __call__(self, engine: "Engine", run_id: str | None) -> "RunHandle[Any]": ...


def foreground_options(command: F) -> F:
    """All but `script` are to be passed on to `see_through`."""
    quiet = click.option("--quiet", "-q", is_flag=True, help="Print no progress.")
    return binding_options(database_option(quiet(command)))


def see_through(
    begin: Begin, *, tools: tuple[str, ...], db: str, quiet: bool, **options: Any
) -> Any:
    """The run's output. It exits if the run is interrupted, or waits for what it cannot ask."""
    from mas_actors.cli.progress import Interrupted, follow

    bound_tools, run_id = read_tools(tools), None
    while True:
        try:
            session = partial(follow, begin=partial(begin, run_id=run_id), quiet=quiet)
            return with_engine(db, session, tools=bound_tools, **options)
        except RunWaiting as waiting:
            run_id, pending = waiting.run_id, waiting.pending
        except Interrupted as interrupted:
            tell(f"stopped; continue with: {resume_command(interrupted.run_id)}")
            sys.exit(INTERRUPTED)
        questions = [item for item in pending if item.kind in ("input", "approval")]
        if not (questions and sys.stdin.isatty() and sys.stderr.isatty()):
            tell("\n".join(describe_pending(run_id, item) for item in pending))
            sys.exit(WAITING)
        _ask(db, run_id, questions[0])


def _ask(db: str, run_id: str, question: "Pending") -> None:
    """No engine is open meanwhile, so the person may take days, or leave."""
    tell(f"\n{describe_question(question)}")
    try:
        answer = fill_in(question.schema)
        with_engine(db, lambda engine: engine.respond(run_id, answer, question.path, by=_user()))
    except Refused as refused:
        tell(f"error: {refused}")
    except click.Abort:
        tell(f"\n{describe_pending(run_id, question)}")
        sys.exit(WAITING)


def _user() -> str | None:
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        return None
