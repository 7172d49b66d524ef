"""Commands that look at runs, and change nothing."""

import sys
from typing import TYPE_CHECKING, Any

import click
from attrs import asdict

from mas_actors.cli.arguments import label_option
from mas_actors.cli.rendering import (
    describe_event,
    describe_failures,
    describe_pending,
    describe_run,
)
from mas_actors.cli.session import (
    database_option,
    is_missing,
    json_option,
    run_argument,
    with_engine,
)
from mas_actors.cli.terminal import say, say_json, table, tell
from mas_compiler.jsontext import json_text

if TYPE_CHECKING:
    from mas_actors.engine import Engine


@click.command()
@click.option("--status", help="Only runs with this status.")
@click.option("--workflow", help="Only runs of this workflow.")
@label_option("Only runs with this label.")
@click.option("--before", metavar="RUN", help="Only runs older than this one.")
@click.option("--limit", type=click.IntRange(1, 10**9), default=100, show_default=True)
@json_option
@database_option
def runs(as_json: bool, db: str, **wanted: Any) -> None:
    """List runs, newest first."""
    found = []
    if is_missing(db):
        tell(f"there is no database at {db} yet")
    else:
        found = with_engine(db, lambda engine: engine.runs(**wanted))
    if as_json:
        say_json([run.to_json() for run in found])
    else:
        rows = [(run.id, run.workflow, run.status, run.created_at) for run in found]
        say(table([("ID", "WORKFLOW", "STATUS", "CREATED"), *rows]))


@click.command()
@run_argument
@click.option("--all", "whole", is_flag=True, help="Leave nothing out of a long tree.")
@json_option
@database_option
def show(run_id: str, whole: bool, as_json: bool, db: str) -> None:
    """Show a run: its status, its spend, its attempts and what it waits for."""
    view = with_engine(db, lambda engine: engine.show(run_id))
    if as_json:
        say_json(view.to_json())
        return
    from mas_actors.cli.tree import print_tree

    say(describe_run(view))
    if view.attempts:
        say("")
        print_tree(view, sys.stdout, whole=whole)
    if failures := describe_failures(view, whole=whole):
        say("\n".join(["", *failures]))
    for pending in view.pending:
        say(f"\n{describe_pending(view.id, pending)}")


@click.command()
@run_argument
@click.option("--follow", "-f", is_flag=True, help="Keep printing until the run ends.")
@click.option("--after", type=click.IntRange(0, 2**53), default=0, help="Start after this event.")
@json_option
@database_option
def events(run_id: str, follow: bool, after: int, as_json: bool, db: str) -> None:
    """Print a run's events in order. With --json, one object a line."""

    async def print_events(engine: "Engine") -> None:
        printed = after
        async for event in engine.events(run_id, after=after, follow=follow):
            if event.seq <= printed:
                continue  # A token delta. The reply's own event has its whole text.
            printed = event.seq
            say(json_text(asdict(event, recurse=False)) if as_json else describe_event(event))

    with_engine(db, print_events)


COMMANDS = (runs, show, events)
