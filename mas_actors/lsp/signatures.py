"""Declarations and types, written as `.mail` for a person to read."""

import json
from collections.abc import Sequence

from mas_compiler import ir
from mas_compiler.ir.declarations import simple_name
from mas_compiler.ir.types import UNKNOWN, spell_type
from mas_compiler.mail.syntax import UNRESOLVED, Namespace

MOST_LINES = 40


def declared(namespace: Namespace, name: str, document: ir.Document) -> str:
    """One that does not parse is not in the document, and has only its name to show."""
    heading = f"{namespace} {simple_name(name)}"
    if namespace == "provider":
        return heading
    if namespace == "type":
        return _declared_type(simple_name(name), document.types.get(name)) or heading
    callee = document.section(namespace).get(name)
    if callee is None:
        return heading
    lines = [f"input {type_text(callee.input)}"] if callee.input else []
    lines.append(f"output {type_text(callee.output)}")
    if isinstance(callee, ir.Tool):
        lines.append(f"effect {callee.effect}")
    elif isinstance(callee, ir.Agent):
        lines += _agent_lines(callee)
    return with_description(_block(heading, lines), callee.description)


def type_text(type_: ir.Type, levels: int = 2) -> str:
    """A record that has no name shows its fields, to a depth that keeps it short."""
    match type_:
        case ir.ListOf(of):
            return f"List<{type_text(of, levels)}>"
        case ir.Nullable(of):
            return f"Nullable<{type_text(of, levels)}>"
        case ir.Schema(fields) if fields and levels:
            return f"{{ {', '.join(field_line(field, levels - 1) for field in fields)} }}"
        case ir.Named(name) if name == UNRESOLVED:
            return spell_type(UNKNOWN)
        case ir.Named():
            return simple_name(spell_type(type_))
    return spell_type(type_)


def field_line(field: ir.Field, levels: int = 2) -> str:
    return f"{field.name}: {type_text(field.type, levels)}{' optional' if field.optional else ''}"


def with_description(text: str, description: str | None) -> str:
    """As comments, so that no line of it can end the code block that it is shown in."""
    comments = [f"/// {line}" for line in (description or "").splitlines()]
    return "\n".join([*comments, text])


def _declared_type(name: str, type_: ir.Schema | ir.Enum | None) -> str | None:
    if isinstance(type_, ir.Schema):
        lines = [field_line(field) for field in type_.fields]
        return with_description(_block(f"schema {name}", lines), type_.description)
    return _block(f"enum {name}", type_.symbols) if type_ else None


def _agent_lines(agent: ir.Agent) -> list[str]:
    model = json.dumps(agent.model, ensure_ascii=False)
    lines = [f"provider {simple_name(agent.provider)}", f"model {model}"]
    if agent.tools:
        allowed = ", ".join(f"allow {simple_name(allow.name)}" for allow in agent.tools)
        lines.append(f"tools {{ {allowed} }}")
    return lines


def _block(heading: str, lines: Sequence[str]) -> str:
    shown = list(lines[:MOST_LINES])
    if more := len(lines) - len(shown):
        shown.append(f"// and {more:,} more")
    return "\n  ".join([f"{heading} {{", *shown]) + "\n}"
