"""Commands that tell a run something, or look after what is stored. They need no tools."""

from typing import TYPE_CHECKING

import click

from mas_actors.cli.arguments import label_option, read_json
from mas_actors.cli.hints import resume_command
from mas_actors.cli.session import database_option, run_argument, with_engine
from mas_actors.cli.terminal import Mistake, say_json, tell
from mas_actors.errors import WRONG_STATUS, Refused

if TYPE_CHECKING:
    from mas_actors.engine import Engine

input_option = click.option(
    "--input", "given", required=True, metavar="JSON", help="Also takes @file and -."
)
key_option = click.option("--key", help="The same key and value again do nothing.")
by_option = click.option("--by", metavar="NAME", help="Who says so. It is recorded.")


@click.command()
@run_argument
@click.argument("path", required=False)
@input_option
@key_option
@by_option
@database_option
def respond(
    run_id: str, path: str | None, given: str, key: str | None, by: str | None, db: str
) -> None:
    """Answer a question, or an approval with {"approved": true}."""
    value = read_json("--input", given)
    with_engine(db, lambda engine: engine.respond(run_id, value, path, key=key, by=by))
    _what_next("answered", run_id)


@click.command()
@run_argument
@click.argument("name")
@input_option
@key_option
@database_option
def signal(run_id: str, name: str, given: str, key: str | None, db: str) -> None:
    """Send a signal. It is kept until the run reads it."""
    value = read_json("--input", given)
    with_engine(db, lambda engine: engine.signal(run_id, name, value, key=key))
    _what_next("sent", run_id)


@click.command()
@run_argument
@click.argument("path", required=False)
@click.option("--output", metavar="JSON", help="It happened, and this was its result.")
@click.option("--retry", is_flag=True, help="It did not happen: make the call again.")
@click.option("--fail", is_flag=True, help="Fail the step, and never make the call again.")
@click.option("--force", is_flag=True, help="Retry even if the first call may still be running.")
@by_option
@database_option
def resolve(
    run_id: str,
    path: str | None,
    output: str | None,
    retry: bool,
    fail: bool,
    force: bool,
    by: str | None,
    db: str,
) -> None:
    """Settle an effectful call whose outcome is unknown."""
    if (output is not None) + retry + fail != 1:
        raise click.UsageError("give exactly one of --output, --retry and --fail")
    answer = {"retry": retry, "fail": fail}
    if output is not None:
        answer = {"output": read_json("--output", output)}
    with_engine(db, lambda engine: engine.resolve(run_id, path, force=force, by=by, **answer))
    _what_next("resolved", run_id)


@click.command()
@run_argument
@database_option
def cancel(run_id: str, db: str) -> None:
    """Cancel a run, and wait until it has stopped."""

    async def cancel_run(engine: "Engine") -> str:
        await engine.cancel(run_id)
        return await engine.status(run_id)

    status = with_engine(db, cancel_run)
    if status != "cancelled":
        raise Refused(WRONG_STATUS, f"run {run_id} had {status} already")
    tell(f"run {run_id} is cancelled")


@click.command()
@click.option("--older-than", required=True, metavar="DURATION", help="Such as 30d.")
@database_option
def prune(older_than: str, db: str) -> None:
    """Empty the runs that ended that long ago. Their ids stay, and cannot be used again."""
    say_json({"pruned": with_engine(db, lambda engine: engine.prune(older_than))})


@click.command()
@label_option("Erase the runs with this label.", required=True)
@database_option
def erase(labels: dict[str, str], db: str) -> None:
    """Remove for good the runs with these labels, and what agents remember of them."""
    erasure = with_engine(db, lambda engine: engine.erase(labels))
    say_json({"erased": erasure.erased, "spared": erasure.spared})
    if erasure.spared:
        raise Mistake(
            "some runs are unfinished, held or uncertain; cancel or resolve them, and repeat"
        )


@click.command()
@click.argument("key")
@database_option
def forget(key: str, db: str) -> None:
    """Erase what agents remember under this key."""
    say_json({"forgotten": with_engine(db, lambda engine: engine.forget(key))})


@click.command()
@click.argument("file")
@database_option
def backup(file: str, db: str) -> None:
    """Copy the database to a new file. Workers may go on meanwhile."""
    with_engine(db, lambda engine: engine.backup(file))
    tell(f"backed up to {file}")


@click.command()
@click.argument("file")
@database_option
def restore(file: str, db: str) -> None:
    """Fill a new or empty database from a backup, and list the runs that are held."""
    held = with_engine(db, lambda engine: engine.restore(file), create=True)
    say_json({"held": held})
    if held:
        tell("the held runs may have gone further since; check each, then resume or cancel it")
    tell("runs begun after the backup are unknown here: submitting one again runs it again")


def _what_next(done: str, run_id: str) -> None:
    tell(f"{done}; a worker goes on from here, or: {resume_command(run_id)}")


COMMANDS = (respond, signal, resolve, cancel, prune, erase, forget, backup, restore)
