"""The command line. Results go to stdout as JSON; progress and errors go to stderr."""

import click

from mas_actors.cli import authoring
from mas_actors.cli.terminal import Commands

_WORK_ON_RUNS = ("run", "resume", "fork", "cancel", "resolve", "serve", "integrate")


class _AllCommands(Commands):
    """Starts with the authoring commands. The rest load when one of them may be wanted."""

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.commands:
            self._add_the_rest()
        return super().get_command(ctx, cmd_name)

    def list_commands(self, ctx: click.Context) -> list[str]:
        self._add_the_rest()
        return super().list_commands(ctx)

    def _add_the_rest(self) -> None:
        from mas_actors.cli import answering, inspecting, integrating, mcp, running, serving

        for module in (running, answering, inspecting, serving, mcp, integrating):
            for command in module.COMMANDS:
                self.add_command(command)


@click.group(
    cls=_AllCommands,
    commands=authoring.COMMANDS,
    context_settings={"help_option_names": ["-h", "--help"]},
)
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
