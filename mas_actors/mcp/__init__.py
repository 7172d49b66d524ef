"""Tools from MCP servers. Nothing here is imported until an engine or a command is given one."""

from importlib.util import find_spec

from mas_actors import errors

if find_spec("mcp") is None:
    raise errors.Refused(
        errors.NOT_GRANTED, 'MCP servers need the `mcp` extra: pip install "mas-actors[mcp]"'
    )
