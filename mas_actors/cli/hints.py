"""The next command to type, with the options that it needs in order to work."""

import shlex

import click
from click.core import ParameterSource

from mas_compiler.json_schema import JsonSchema
from mas_compiler.jsontext import json_text


def command(*words: str) -> str:
    """On the database that this command was given."""
    context = click.get_current_context()
    if context.get_parameter_source("db") is ParameterSource.COMMANDLINE:
        db = context.params["db"]
        words += ("--db", "URL" if "://" in db else db)  # A URL may hold a password.
    return shlex.join(["mas-actors", *words])


def resume_command(run_id: str) -> str:
    """A forgotten script would let the real provider be called and paid."""
    given = click.get_current_context().params
    options = [word for tools in given.get("tools", ()) for word in ("--tools", tools)]
    if given.get("mcp"):
        options += ["--mcp", given["mcp"]]
    rest = "" if options else " [--tools FILE]"
    if "script" not in given:
        rest += " [--script FILE]"
    if given.get("script"):
        options += ["--script", given["script"]]
    return command("resume", run_id, *options) + rest


def blank_answer(schema: JsonSchema) -> str:
    """An answer with blanks to fill in. A `?` marks a field that may be left out."""
    if "properties" in schema:
        fields = []
        for name, field in schema["properties"].items():
            mark = "" if name in schema["required"] else "?"
            fields.append(f"{json_text(name)}{mark}: {blank_answer(field)}")
        return "{" + ", ".join(fields) + "}"
    if "enum" in schema:
        return "|".join(map(json_text, schema["enum"]))
    blanks = {"boolean": "true|false", "string": '"…"', "array": "[…]"}
    return blanks.get(schema.get("type", ""), "…")
