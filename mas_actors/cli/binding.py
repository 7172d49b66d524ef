"""The options that say what a workflow's tools and models are bound to."""

from typing import Any

import click

from mas_actors.cli.arguments import F, read_json
from mas_actors.cli.terminal import Mistake
from mas_compiler import ir
from mas_compiler.diagnostics import suggest
from mas_compiler.ir.declarations import simple_name
from mas_compiler.text import composed


def binding_options(command: F) -> F:
    tools = click.option(
        "--tools", multiple=True, metavar="FILE|MODULE", help="Binds every @tool in it."
    )
    script = click.option(
        "--script", metavar="FILE", help="Scripted replies that stand in for models."
    )
    mcp = click.option("--mcp", metavar="FILE", help="An mcpServers file, whose tools it binds.")
    return tools(script(mcp(command)))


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
