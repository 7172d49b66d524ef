"""Commands that move a run on."""

import shlex
import sys
from collections.abc import Awaitable, Callable, Sequence
from typing import TYPE_CHECKING, Any

import click

from mas_actors.cli.arguments import read_json, read_tools, read_workflow
from mas_actors.cli.rendering import describe_pending
from mas_actors.cli.session import database_option, with_engine
from mas_actors.cli.terminal import INTERRUPTED, WAITING, Mistake, say_json, stdout_reserved, tell
from mas_actors.errors import RunWaiting
from mas_compiler import ir
from mas_compiler.diagnostics import suggest
from mas_compiler.ir.declarations import simple_name

if TYPE_CHECKING:
    from mas_actors.engine import Engine
    from mas_actors.handle import RunHandle

tools_option = click.option(
    "--tools", multiple=True, metavar="FILE|MODULE", help="Binds every @tool in it."
)
script_option = click.option(
    "--script", metavar="FILE", help="Scripted replies that stand in for models."
)
quiet_option = click.option("--quiet", "-q", is_flag=True, help="Print no progress.")


@click.command()
@click.argument("file")
@click.option("--input", "given", default="{}", metavar="JSON", help="Also takes @file and -.")
@click.option("--id", "run_id", help="Giving the same id and input again continues that run.")
@tools_option
@script_option
@database_option
@quiet_option
def run(
    file: str,
    given: str,
    run_id: str | None,
    tools: tuple[str, ...],
    script: str | None,
    db: str,
    quiet: bool,
) -> None:
    """Run a workflow, and print its output."""
    with stdout_reserved():
        workflow, value = read_workflow(file), read_json("--input", given)
        scripts = _read_script(script)
        _check_script_names(scripts, workflow.document)
        output = _see_through(
            db,
            lambda engine: engine.start(workflow, value, run_id=run_id),
            quiet=quiet,
            create=True,
            tools=read_tools(tools),
            scripts=scripts,
        )
    say_json(output)


@click.command()
@click.argument("run_id", metavar="RUN")
@tools_option
@script_option
@click.option("--limit", "limits", multiple=True, metavar="CAP=VALUE", help="Tops up a cap.")
@database_option
@quiet_option
def resume(
    run_id: str,
    tools: tuple[str, ...],
    script: str | None,
    limits: tuple[str, ...],
    db: str,
    quiet: bool,
) -> None:
    """Continue an interrupted, resolved or failed run, from its stored workflow."""

    async def restart(engine: "Engine") -> "RunHandle[Any]":
        _check_script_names(scripts, (await engine.workflow(run_id)).document)
        return await engine.restart(run_id, limits=top_up)

    with stdout_reserved():
        top_up, scripts = _read_limits(limits), _read_script(script)
        output = _see_through(db, restart, quiet=quiet, tools=read_tools(tools), scripts=scripts)
    say_json(output)


@click.command()
@click.argument("run_id", metavar="RUN")
@click.argument("path", required=False)
@click.option("--output", metavar="JSON", help="It happened, and this was its result.")
@click.option("--retry", is_flag=True, help="It did not happen: make the call again.")
@click.option("--fail", is_flag=True, help="Fail the step, and never make the call again.")
@click.option("--force", is_flag=True, help="Retry even if the first call may still be running.")
@database_option
def resolve(
    run_id: str, path: str | None, output: str | None, retry: bool, fail: bool, force: bool, db: str
) -> None:
    """Settle an effectful call whose outcome is unknown."""
    if (output is not None) + retry + fail != 1:
        raise click.UsageError("give exactly one of --output, --retry and --fail")
    answer = {"retry": retry, "fail": fail}
    if output is not None:
        answer = {"output": read_json("--output", output)}
    with_engine(db, lambda engine: engine.resolve(run_id, path, force=force, **answer))
    tell(f"resolved; continue with: mas-actors resume {shlex.quote(run_id)}")


@click.command()
@click.argument("run_id", metavar="RUN")
@database_option
def cancel(run_id: str, db: str) -> None:
    """Cancel a run, and wait until it has stopped."""

    async def cancel_run(engine: "Engine") -> str:
        await engine.cancel(run_id)
        return (await engine.show(run_id)).status

    status = with_engine(db, cancel_run)
    if status != "cancelled":
        raise Mistake(f"[TMAS2003] run {run_id} had {status} already")
    tell(f"run {run_id} is cancelled")


def _see_through(
    db: str,
    begin: Callable[["Engine"], Awaitable["RunHandle[Any]"]],
    *,
    quiet: bool,
    **options: Any,
) -> Any:
    from mas_actors.cli.progress import Interrupted, follow

    try:
        return with_engine(db, lambda engine: follow(engine, begin, quiet=quiet), **options)
    except RunWaiting as waiting:
        tell("\n".join(describe_pending(waiting.run_id, item) for item in waiting.pending))
        sys.exit(WAITING)
    except Interrupted as interrupted:
        tell(f"stopped; continue with: mas-actors resume {shlex.quote(interrupted.run_id)}")
        sys.exit(INTERRUPTED)


def _read_script(script: str | None) -> dict[str, Any]:
    if script is None:
        return {}
    is_marked = script == "-" or script.lstrip()[:1] in ("@", "{")
    scripts = read_json("--script", script if is_marked else f"@{script}")
    # Taken for no script at all, it would let the real provider be called and paid.
    if not (isinstance(scripts, dict) and scripts):
        raise Mistake('--script: expected replies by agent or provider, as in {"Name": […]}')
    return scripts


def _check_script_names(scripts: dict[str, Any], document: ir.Document) -> None:
    """With a misspelt name, the real provider would be called and paid."""
    declared = [*document.agents, *document.providers]
    known = {*declared, *map(simple_name, declared)}
    for name in scripts:
        if name not in known:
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


COMMANDS = (run, resume, resolve, cancel)
