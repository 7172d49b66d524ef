"""Commands that read a workflow, and run nothing."""

import json
from importlib.util import find_spec
from typing import Any

import click
from attrs import asdict

from mas_actors.cli.arguments import read_json, read_workflow
from mas_actors.cli.session import json_option
from mas_actors.cli.terminal import Mistake, say, say_json, stdout_reserved, table, tell
from mas_compiler import ir
from mas_compiler.ir.part import walk
from mas_compiler.workflow import FORMAT, Workflow

# The default caps allow a run this many agents that each use all of their own.
SHORT_LOOP = 10


@click.command()
@click.argument("file")
@click.option("--registry", metavar="FILE", help="A registry snapshot that it must keep to.")
@click.option("--catalog", metavar="FILE", help="A catalog that it must keep to.")
def validate(file: str, registry: str | None, catalog: str | None) -> None:
    """Check a workflow, and report every error in it."""
    workflow = _read(file)
    if registry or catalog:
        from mas_compiler.registry import Catalog, Registry

        if registry:
            Registry.from_json(read_json("--registry", f"@{registry}")).enforce(workflow)
        if catalog:
            Catalog.from_json(read_json("--catalog", f"@{catalog}")).enforce(workflow)
    tell(f"{file}: workflow {workflow.name} is valid")
    tell_of_short_caps(workflow)


def tell_of_short_caps(workflow: Workflow[Any, Any]) -> None:
    """A loop's `max` looks like a budget, but raises no default cap."""
    loops = (part for part in walk(workflow.document) if isinstance(part, ir.Each | ir.Loop))
    if any(loop.max > SHORT_LOOP for loop in loops):
        from mas_compiler.bounds import limits_to_declare

        if limits := limits_to_declare(workflow):
            tell(f"note: a default cap may stop a long run; at worst it needs `{limits}`")


@click.command("compile")
@click.argument("file")
def compile_(file: str) -> None:
    """Print a workflow's IR, with its version."""
    say_json(_read(file).to_json())


@click.command()
def schema() -> None:
    """Print the JSON Schema of the IR."""
    from mas_compiler.ir.document_schema import document_schema

    say_json(document_schema(FORMAT))


@click.command()
@click.argument("file")
def graph(file: str) -> None:
    """Print a workflow as a Mermaid diagram."""
    from mas_compiler.mermaid import mermaid

    say(mermaid(_read(file)))


@click.command("bounds")
@click.argument("file")
@json_option
def bounds_(file: str, as_json: bool) -> None:
    """Print the most calls that a workflow can make, beside its caps."""
    from mas_compiler.bounds import bounds

    worst = bounds(_read(file))
    if as_json:
        # Nested loops multiply past the 64 bits that our own encoder holds.
        say(json.dumps(asdict(worst), indent=2))
        return
    rows = [("", "AT MOST", "CAP", "")]
    for name, cap in worst.caps.items():
        most = getattr(worst, name)
        rows.append((name, f"{most:,}", f"{cap:,}", "the cap may stop a run" if most > cap else ""))
    say(table(rows))


@click.command()
# Some clients add this to every server's command.
@click.option("--stdio", is_flag=True, hidden=True, expose_value=False)
def lsp() -> None:
    """Serve .mail files to an editor, over stdin and stdout."""
    if find_spec("pygls") is None:
        raise Mistake('the language server needs the `lsp` extra: pip install "mas-actors[lsp]"')
    from mas_actors.lsp.server import serve

    serve()


def _read(file: str) -> Workflow[Any, Any]:
    with stdout_reserved():
        return read_workflow(file)


COMMANDS = (validate, compile_, schema, graph, bounds_, lsp)
