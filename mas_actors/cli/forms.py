"""Asks a person at a terminal for a value, field by field, as its JSON Schema describes it."""

import re
from functools import partial
from typing import Any

import click

from mas_actors.cli.terminal import harmless, one_line, tell
from mas_compiler.json_schema import JsonSchema
from mas_compiler.jsontext import parse_json

_LEFT_OUT = object()


def fill_in(schema: JsonSchema) -> Any:
    return _ask("", schema, schema, is_optional=False)


def _ask(label: str, schema: JsonSchema, root: JsonSchema, *, is_optional: bool) -> Any:
    if description := schema.get("description"):
        tell(f"  {description}")
    is_nullable = "anyOf" in schema
    schema = schema["anyOf"][0] if is_nullable else schema
    schema = root["$defs"][schema["$ref"].rpartition("/")[2]] if "$ref" in schema else schema
    nothing = _LEFT_OUT if is_optional else None
    may_skip = is_optional or is_nullable
    if schema.get("type") != "object":
        return _scalar(label or "answer", schema, nothing, may_skip=may_skip)
    if may_skip and not click.confirm(_shown(f"give {label or 'an answer'}?"), err=True):
        return nothing
    prefix, required = f"{label}." if label else "", schema["required"]
    answers = {
        name: _ask(prefix + name, field, root, is_optional=name not in required)
        for name, field in schema["properties"].items()
    }
    return {name: answer for name, answer in answers.items() if answer is not _LEFT_OUT}


def _scalar(label: str, schema: JsonSchema, nothing: object, *, may_skip: bool) -> Any:
    kind = _kind(schema)
    hint = {"boolean": " [y/n]", "array": " (a JSON list)", None: " (JSON)"}.get(
        schema.get("type"), ""
    )
    prompt = _shown(label + hint + (" (Enter to skip)" if may_skip else ""))

    def convert(text: str) -> Any:
        try:
            return nothing if may_skip and not text else kind(text)
        except ValueError as error:
            raise click.BadParameter(str(error)) from None

    default = "" if may_skip else None
    return click.prompt(prompt, default, value_proc=convert, show_default=False, err=True)


def _kind(schema: JsonSchema) -> Any:
    if "enum" in schema:
        tell(_shown(f"  one of: {', '.join(schema['enum'])}"))
        return click.Choice(schema["enum"])
    if "pattern" in schema:
        return partial(_decimal, schema["pattern"])
    kinds = {"string": str, "boolean": click.BOOL, "integer": click.INT, "number": click.FLOAT}
    return kinds.get(schema.get("type", ""), parse_json)


def _decimal(pattern: str, text: str) -> str:
    if not re.fullmatch(pattern, text.strip()):
        raise ValueError(f"{text!r} is not a number such as 12.50")
    return text.strip()


def _shown(text: str) -> str:
    return harmless(one_line(text))
