"""`serve`: a worker, the HTTP API and the console."""

import os
import secrets
from typing import TYPE_CHECKING

import click

from mas_actors.cli.arguments import read_function, read_tools, read_workflow
from mas_actors.cli.binding import binding_options, check_script_names, read_script
from mas_actors.cli.session import database_option, with_engine
from mas_actors.cli.terminal import stdout_reserved

if TYPE_CHECKING:
    from mas_actors.engine import Engine

_SECONDS = click.FloatRange(0.001, 86400)
_LEVELS = click.Choice(["debug", "info", "warning", "error"], case_sensitive=False)


@click.command()
@click.argument("files", metavar="FILE...", nargs=-1, required=True)
@binding_options
@click.option("--host", default="127.0.0.1", show_default=True)
@click.option("--port", type=click.IntRange(0, 65535), default=8000, show_default=True)
@click.option("--no-http", is_flag=True, help="Only work on runs.")
@click.option("--max-active", type=click.IntRange(1), default=256, help="Runs at work at once.")
@click.option("--lease", type=_SECONDS, default=30, help="Seconds frozen before others take over.")
@click.option("--grace", type=_SECONDS, default=5, help="Seconds for calls to end, on a stop.")
@click.option("--redact", metavar="MODULE:FUNCTION", help="Decides what is shown of payloads.")
@click.option("--log-level", type=_LEVELS, default="warning", help="`info` tells of every run.")
@database_option
def serve(
    files: tuple[str, ...],
    tools: tuple[str, ...],
    script: str | None,
    mcp: str | None,
    host: str,
    port: int,
    no_http: bool,
    redact: str | None,
    log_level: str,
    db: str,
    **tuning: float,
) -> None:
    """Work on the runs of these workflows, and serve the HTTP API and the console.

    Requests need the token in MAS_TOKEN, or the one that is printed at the start.
    """
    import logging

    from mas_actors.cli.service import listen, serve_until_stopped

    async def work(engine: "Engine") -> None:
        token = os.environ.get("MAS_TOKEN", "").strip()
        await serve_until_stopped(engine, listener, token or secrets.token_urlsafe(32), not token)

    with stdout_reserved():
        workflows, scripts = [read_workflow(file) for file in files], read_script(script)
        check_script_names(scripts, *(workflow.document for workflow in workflows))
        hook = read_function(redact) if redact else None
        options = {"workflows": workflows, "tools": read_tools(tools), "scripts": scripts}
        logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
        logging.getLogger("mas_actors").setLevel(log_level.upper())
        listener = None if no_http else listen(host, port)
        with_engine(db, work, create=True, mcp=mcp, redact=hook, **options, **tuning)


COMMANDS = (serve,)
