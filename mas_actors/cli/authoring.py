"""Commands that read a workflow, and run nothing."""

import click

from mas_actors.cli.arguments import read_workflow
from mas_actors.cli.terminal import say_json, tell


@click.command()
@click.argument("file")
def validate(file: str) -> None:
    """Check a workflow, and report every error in it."""
    tell(f"{file}: workflow {read_workflow(file).name} is valid")


@click.command("compile")
@click.argument("file")
def compile_(file: str) -> None:
    """Print a workflow's IR, with its version."""
    say_json(read_workflow(file).to_json())


COMMANDS = (validate, compile_)
