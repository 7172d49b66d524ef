"""Commands that move a run on."""

import getpass
import os
import sys
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, Protocol

import click

from mas_actors.cli.arguments import label_option, read_json, read_tools, read_workflow
from mas_actors.cli.forms import fill_in
from mas_actors.cli.hints import resume_command
from mas_actors.cli.rendering import describe_pending, describe_question
from mas_actors.cli.session import database_option, with_engine
from mas_actors.cli.terminal import INTERRUPTED, WAITING, Mistake, say_json, stdout_reserved, tell
from mas_actors.errors import Refused, RunWaiting
from mas_compiler import ir
from mas_compiler.diagnostics import suggest
from mas_compiler.ir.declarations import simple_name
from mas_compiler.text import composed

if TYPE_CHECKING:
    from mas_actors.engine import Engine
    from mas_actors.handle import RunHandle
    from mas_actors.views import Pending


class Begin(Protocol):
    """Starts a run or, given its id after a question was answered, continues it."""

    async def __call__(self, engine: "Engine", run_id: str | None) -> "RunHandle[Any]": ...


tools_option = click.option(
    "--tools", multiple=True, metavar="FILE|MODULE", help="Binds every @tool in it."
)
script_option = click.option(
    "--script", metavar="FILE", help="Scripted replies that stand in for models."
)
mcp_option = click.option("--mcp", metavar="FILE", help="An mcpServers file, whose tools it binds.")
quiet_option = click.option("--quiet", "-q", is_flag=True, help="Print no progress.")


@click.command()
@click.argument("file")
@click.option("--input", "given", default="{}", metavar="JSON", help="Also takes @file and -.")
@click.option("--id", "given_id", help="Giving the same id and input again continues that run.")
@label_option("A label to list and erase the run by.")
@tools_option
@script_option
@mcp_option
@database_option
@quiet_option
def run(
    file: str,
    given: str,
    given_id: str | None,
    labels: dict[str, str],
    tools: tuple[str, ...],
    script: str | None,
    mcp: str | None,
    db: str,
    quiet: bool,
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
        options = {"tools": read_tools(tools), "scripts": scripts, "mcp": mcp}
        output = _see_through(db, start, quiet=quiet, create=True, **options)
    say_json(output)


@click.command()
@click.argument("resumed", metavar="RUN")
@tools_option
@script_option
@mcp_option
@click.option("--limit", "limits", multiple=True, metavar="CAP=VALUE", help="Tops up a cap.")
@database_option
@quiet_option
def resume(
    resumed: str,
    tools: tuple[str, ...],
    script: str | None,
    mcp: str | None,
    limits: tuple[str, ...],
    db: str,
    quiet: bool,
) -> None:
    """Continue an interrupted, answered or failed run, from its stored workflow."""

    async def restart(engine: "Engine", run_id: str | None) -> "RunHandle[Any]":
        if run_id and await engine.status(run_id) == "failed":
            # It failed in a worker while the person was being asked. Nobody chose to resume that.
            return engine.handle(run_id)
        check_script_names(scripts, (await engine.workflow(resumed)).document)
        return await engine.restart(resumed, limits=None if run_id else top_up, keep=False)

    with stdout_reserved():
        top_up, scripts = _read_limits(limits), read_script(script)
        options = {"tools": read_tools(tools), "scripts": scripts, "mcp": mcp}
        output = _see_through(db, restart, quiet=quiet, **options)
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
@tools_option
@script_option
@mcp_option
@database_option
@quiet_option
def fork(
    source: str,
    file: str | None,
    given: str | None,
    from_path: str | None,
    only_failed: bool,
    given_id: str | None,
    labels: dict[str, str],
    tools: tuple[str, ...],
    script: str | None,
    mcp: str | None,
    db: str,
    quiet: bool,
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
        options = {"tools": read_tools(tools), "scripts": scripts, "mcp": mcp}
        output = _see_through(db, start, quiet=quiet, **options)
    say_json(output)


def _see_through(db: str, begin: Begin, *, quiet: bool, **options: Any) -> Any:
    from mas_actors.cli.progress import Interrupted, follow

    run_id = None
    while True:
        try:
            session = partial(follow, begin=partial(begin, run_id=run_id), quiet=quiet)
            return with_engine(db, session, **options)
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


def read_script(script: str | None) -> dict[str, Any]:
    if script is None:
        return {}
    is_marked = script == "-" or script.lstrip()[:1] in ("@", "{")
    scripts = read_json("--script", script if is_marked else f"@{script}")
    # Taken for no script at all, it would let the real provider be called and paid.
    if not (isinstance(scripts, dict) and scripts):
        raise Mistake('--script: expected replies by agent or provider, as in {"Name": […]}')
    return scripts


def check_script_names(scripts: dict[str, Any], *documents: ir.Document) -> None:
    """With a misspelt name, the real provider would be called and paid."""
    declared = [name for document in documents for name in (*document.agents, *document.providers)]
    known = {*declared, *map(simple_name, declared)}
    for name in scripts:
        if composed(name) not in map(composed, known):
            hint = suggest(name, known, "remove it")
            raise Mistake(f"--script: the workflow has no agent or provider `{name}`; {hint}")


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
