"""The command line. Results go to stdout as JSON; progress and errors go to stderr."""

import click

from mas_actors.cli import answering, authoring, inspecting, integrating, mcp, running, serving
from mas_actors.cli.terminal import Commands


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="mas-actors")
def main() -> None:
    """Check and run durable multi-agent workflows.

    Exit status: 0 done, 1 invalid or failed, 2 usage, 3 the run waits for someone,
    130 interrupted.
    """


for commands in (authoring, running, answering, inspecting, serving, mcp, integrating):
    for command in commands.COMMANDS:
        main.add_command(command)
