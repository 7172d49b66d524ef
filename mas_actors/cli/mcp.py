"""`mcp import`: a server's tools as declarations."""

import click

from mas_actors.cli.terminal import say, stdout_reserved


@click.group()
def mcp() -> None:
    """Work with MCP servers."""


@mcp.command("import")
@click.argument("file")
def import_tools(file: str) -> None:
    """Print declarations for the tools of the servers in an mcpServers file.

    Save them as a .mail file, review it, and import it in your workflow.
    """
    import asyncio

    from mas_actors.mcp.servers import declarations_of

    with stdout_reserved():
        text = asyncio.run(declarations_of(file))
    say(text)


COMMANDS = (mcp,)
