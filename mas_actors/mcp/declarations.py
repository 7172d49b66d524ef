"""Writes a server's tools as `.mail` declarations."""

from collections.abc import Iterator
from itertools import islice

from mcp.types import Tool

from mas_actors.mcp.listed import ListedTool
from mas_actors.mcp.masking import Masker
from mas_actors.mcp.session import Session
from mas_compiler import ir
from mas_compiler.ir.types import spell_type

INDENT = "  "


def declare(sessions: list[Session]) -> str:
    types: dict[str, ir.Schema | ir.Enum] = {}
    blocks = []
    for session in sessions:
        masker = session.config.masker
        blocks.append(f"// The tools of MCP server {_printable(session.config.name)}.")
        writer = _Writer(masker)
        for name, tool in session.tools.items():
            known = len(types)
            listed = ListedTool(name, _without_credentials(tool, masker), types)
            blocks += ["\n".join(writer.type(*new)) for new in islice(types.items(), known, None)]
            blocks.append("\n".join(writer.tool(name, listed)))
    return "\n\n".join(blocks)


def _without_credentials(tool: Tool, masker: Masker) -> Tool:
    schemas = {"input_schema": tool.input_schema, "output_schema": tool.output_schema}
    return tool.model_copy(update=masker.data(schemas))


class _Writer:
    def __init__(self, masker: Masker) -> None:
        self._masker = masker

    def type(self, name: str, declared: ir.Schema | ir.Enum) -> Iterator[str]:
        if isinstance(declared, ir.Enum):
            yield f"enum {name} {{ {', '.join(declared.symbols)} }}"
        else:
            yield from self._fields(f"schema {name}", declared)

    def tool(self, name: str, listed: ListedTool) -> Iterator[str]:
        yield from self._description(listed.tool.description)
        yield f"tool {name} {{"
        yield from (INDENT + line for line in self._properties(listed))
        yield "}"

    def _properties(self, listed: ListedTool) -> Iterator[str]:
        yield from self._fields("input", listed.input)
        if isinstance(listed.output, ir.Schema):
            yield from self._fields("output", listed.output)
        else:
            yield f"output {spell_type(listed.output)}"
        if listed.tool.annotations and listed.tool.annotations.read_only_hint:
            yield "effect read  // The server says so. Check it: a read may be repeated."

    def _fields(self, heading: str, schema: ir.Schema) -> Iterator[str]:
        if not schema.fields:
            yield f"{heading} {{}}"
            return
        yield f"{heading} {{"
        for field in schema.fields:
            yield from (INDENT + line for line in self._description(field.description))
            mark = " optional" if field.optional else ""
            yield f"{INDENT}{field.name}: {spell_type(field.type)}{mark}"
        yield "}"

    def _description(self, text: str | None) -> Iterator[str]:
        for line in self._masker.message(text or "").strip().splitlines():
            yield f"/// {_printable(line.expandtabs().strip())}".rstrip()


def _printable(text: str) -> str:
    """A reviewer must see all that a model will, invisible characters too."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)
