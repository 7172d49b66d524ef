"""Asks a person at a terminal for a value, field by field, as its JSON Schema describes it."""

import os
import re
import select
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import click

from mas_actors.cli.terminal import harmless_line, tell
from mas_compiler.json_schema import JsonSchema
from mas_compiler.jsontext import parse_json

LOOK_FOR_CTRL_C_EVERY = 0.1

_LEFT_OUT = object()
_HINTS = {"boolean": " [y/n]", "array": " (a JSON list)", None: " (JSON)"}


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
    if may_skip and not _prompt(f"give {label or 'an answer'}? [y/N]", _yes_or_no):
        return nothing
    prefix, required = f"{label}." if label else "", schema["required"]
    answers = {
        name: _ask(prefix + name, field, root, is_optional=name not in required)
        for name, field in schema["properties"].items()
    }
    return {name: answer for name, answer in answers.items() if answer is not _LEFT_OUT}


def _scalar(label: str, schema: JsonSchema, nothing: object, *, may_skip: bool) -> Any:
    convert, hint = _converter(schema), _HINTS.get(schema.get("type"), "")
    if may_skip:
        question = f"{label}{hint} (Enter to skip)"
        return _prompt(question, lambda text: convert(text) if text else nothing)
    return _prompt(label + hint, lambda text: convert(_required(text)))


def _prompt(question: str, convert: Callable[[str], Any]) -> Any:
    """Asks until `convert` takes the answer. Raises `click.Abort` on Ctrl-C or Ctrl-D."""
    while True:
        try:
            click.echo(f"{harmless_line(question)}: ", nl=False, err=True)
            return convert(_read_line())
        except (KeyboardInterrupt, EOFError):
            raise click.Abort from None
        except (ValueError, click.BadParameter) as error:
            tell(harmless_line(f"error: {error}"))


def _read_line() -> str:
    # Python does not act on a signal that comes just before a blocking read, until that ends.
    while os.name == "posix" and not select.select([sys.stdin], [], [], LOOK_FOR_CTRL_C_EVERY)[0]:
        pass
    if not (line := sys.stdin.readline()):
        raise EOFError
    return line.removesuffix("\n")


def _required(text: str) -> str:
    if not text:
        raise ValueError("this needs an answer")
    return text


def _yes_or_no(text: str) -> bool:
    return bool(text and click.BOOL(text))


def _converter(schema: JsonSchema) -> Any:
    if "enum" in schema:
        tell(harmless_line(f"  one of: {', '.join(schema['enum'])}"))
        return click.Choice(schema["enum"])
    if "pattern" in schema:
        return partial(_decimal, schema["pattern"])
    kinds = {"string": str, "boolean": click.BOOL, "integer": click.INT, "number": click.FLOAT}
    return kinds.get(schema.get("type", ""), parse_json)


def _decimal(pattern: str, text: str) -> str:
    if not re.fullmatch(pattern, text.strip()):
        raise ValueError(f"{text!r} is not a number such as 12.50")
    return text.strip()
