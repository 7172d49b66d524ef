"""The command line. Results go to stdout as JSON; progress and errors go to stderr."""

import click

from mas_actors.cli import answering, authoring, inspecting, integrating, mcp, running, serving
from mas_actors.cli.terminal import Commands

_WORK_ON_RUNS = ("run", "resume", "cancel", "resolve", "serve", "integrate")


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="mas-actors")
@click.pass_context
def main(context: click.Context) -> None:
    """Check and run durable multi-agent workflows.

    Exit status: 0 done, 1 invalid or failed, 2 usage, 3 the run waits for someone,
    130 interrupted.
    """
    if context.invoked_subcommand in _WORK_ON_RUNS:
        from mas_actors.telemetry.export import exporting_if_asked

        context.with_resource(exporting_if_asked())


for commands in (authoring, running, answering, inspecting, serving, mcp, integrating):
    for command in commands.COMMANDS:
        main.add_command(command)
