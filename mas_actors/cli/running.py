"""Commands that move a run on."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import click

from mas_actors.cli.arguments import label_option, read_json, read_workflow
from mas_actors.cli.authoring import tell_of_short_caps
from mas_actors.cli.binding import check_script_names, read_script
from mas_actors.cli.foreground import foreground_options, see_through
from mas_actors.cli.terminal import say_json, stdout_reserved

if TYPE_CHECKING:
    from mas_actors.engine import Engine
    from mas_actors.handle import RunHandle


@click.command()
@click.argument("file")
@click.option("--input", "given", default="{}", metavar="JSON", help="Also takes @file and -.")
@click.option("--id", "given_id", help="Giving the same id and input again continues that run.")
@label_option("A label to list and erase the run by.")
@foreground_options
def run(
    file: str,
    given: str,
    given_id: str | None,
    labels: dict[str, str],
    script: str | None,
    **options: Any,
) -> None:
    """Run a workflow, and print its output. On a terminal, it asks you its questions."""

    async def start(engine: "Engine", run_id: str | None) -> "RunHandle[Any]":
        run_id = given_id if run_id is None else run_id
        return await engine.start(
            workflow,
            value,
            run_id=run_id,
            labels=labels,
            traceparent=os.environ.get("TRACEPARENT"),
            keep=False,
        )

    with stdout_reserved():
        workflow, value = read_workflow(file), read_json("--input", given)
        scripts = read_script(script)
        check_script_names(scripts, workflow.document)
        if not options["quiet"]:
            tell_of_short_caps(workflow)
        output = see_through(start, scripts=scripts, create=True, **options)
    say_json(output)


@click.command()
@click.argument("resumed", metavar="RUN")
@click.option("--limit", "limits", multiple=True, metavar="CAP=VALUE", help="Tops up a cap.")
@foreground_options
def resume(resumed: str, limits: tuple[str, ...], script: str | None, **options: Any) -> None:
    """Continue an interrupted, answered or failed run, from its stored workflow."""

    async def restart(engine: "Engine", run_id: str | None) -> "RunHandle[Any]":
        if run_id and await engine.status(run_id) == "failed":
            # It failed in a worker while the person was being asked. Nobody chose to resume that.
            return engine.handle(run_id)
        check_script_names(scripts, (await engine.workflow(resumed)).document)
        return await engine.restart(resumed, limits=None if run_id else top_up, keep=False)

    with stdout_reserved():
        top_up, scripts = _read_limits(limits), read_script(script)
        output = see_through(restart, scripts=scripts, **options)
    say_json(output)


@click.command()
@click.argument("source", metavar="RUN")
@click.option("--workflow", "file", metavar="FILE", help="Default: the one stored with the run.")
@click.option("--input", "given", metavar="JSON", help="Default: the run's.")
@click.option(
    "--from", "from_path", metavar="PATH", help="Keep all before it; redo it and the rest."
)
@click.option("--only-failed", is_flag=True, help="Keep all successes; redo all failures.")
@click.option("--id", "given_id", help="Giving the same id again continues that fork.")
@label_option("A label to add to those of the run.")
@foreground_options
def fork(
    source: str,
    file: str | None,
    given: str | None,
    from_path: str | None,
    only_failed: bool,
    given_id: str | None,
    labels: dict[str, str],
    script: str | None,
    **options: Any,
) -> None:
    """Run an ended run again, reusing every call that is unchanged."""
    from mas_actors.operations import NOTHING

    async def start(engine: "Engine", run_id: str | None) -> "RunHandle[Any]":
        check_script_names(scripts, (workflow or await engine.workflow(source)).document)
        return await engine.fork(
            source,
            workflow=workflow,
            input=value,
            from_path=from_path,
            only_failed=only_failed,
            run_id=given_id if run_id is None else run_id,
            labels=labels,
            traceparent=os.environ.get("TRACEPARENT"),
            keep=False,
        )

    with stdout_reserved():
        workflow = None if file is None else read_workflow(file)
        value = NOTHING if given is None else read_json("--input", given)
        scripts = read_script(script)
        output = see_through(start, scripts=scripts, **options)
    say_json(output)


def _read_limits(pairs: Sequence[str]) -> dict[str, int | str]:
    limits: dict[str, int | str] = {}
    for pair in pairs:
        cap, equals, value = pair.partition("=")
        if not equals:
            raise click.UsageError(f"--limit takes CAP=VALUE, such as model_calls=200, not {pair}")
        is_count = value.isdecimal() and len(value) < 20 and cap != "cost"
        limits[cap] = int(value) if is_count else value
    return limits


COMMANDS = (run, resume, fork)
