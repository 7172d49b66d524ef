"""Reads what commands are given: workflows, tools and JSON."""

import importlib
import importlib.util
import sys
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar

import click

from mas_actors.cli.terminal import Mistake
from mas_actors.errors import Malformed
from mas_actors.files import load, read_stream, read_text
from mas_compiler.diagnostics import CompileError, suggest
from mas_compiler.jsontext import parse_json
from mas_compiler.mail.modules import Unreadable
from mas_compiler.workflow import Workflow

MAX_JSON_BYTES = 32 * 2**20

F = TypeVar("F", bound=Callable[..., Any])


def read_workflow(file: str) -> Workflow[Any, Any]:
    """From a `.mail` file, an IR `.json` file, or `module:attribute`."""
    location, attribute = _split_attribute(file)
    if not attribute:
        return load(file)
    members = vars(_import(location))
    found = members.get(attribute)
    if not isinstance(found, Workflow):
        known = [name for name, member in members.items() if isinstance(member, Workflow)]
        hint = suggest(attribute, known, "name a function marked @workflow")
        raise Mistake(f"{location} has no workflow `{attribute}`; {hint}")
    return found


def read_tools(locations: tuple[str, ...]) -> list[Any]:
    """Tools, and Python workflows, which lend theirs. `module:attribute` names its module."""
    from mas_compiler.builder.tools import Tool

    tools = []
    for location, _ in map(_split_attribute, locations):
        members = vars(_import(location)).values()
        found = [member for member in members if isinstance(member, Tool | Workflow)]
        if not found:
            raise Mistake(f"{location} has no function marked @tool")
        tools += found
    return tools


def read_function(location: str) -> Callable[..., Any]:
    module, name = _split_attribute(location)
    function: Callable[..., Any] | None = vars(_import(module)).get(name) if name else None
    if not callable(function):
        raise Mistake(f"{location} is not a function; write module:function or file.py:function")
    return function


def label_option(meaning: str, *, required: bool = False) -> Callable[[F], F]:
    def as_mapping(context: object, option: object, pairs: tuple[str, ...]) -> dict[str, str]:
        from mas_actors.submission import read_labels

        try:
            return read_labels(pairs)
        except Malformed as malformed:
            raise click.BadParameter(malformed.message) from None

    return click.option(
        "--label",
        "labels",
        multiple=True,
        required=required,
        metavar="NAME=VALUE",
        callback=as_mapping,
        help=meaning,
    )


def read_json(option: str, given: str) -> Any:
    """From the text itself, from `@file`, or from standard input for `-`."""
    try:
        if given == "-":
            return parse_json(read_stream(sys.stdin.buffer, MAX_JSON_BYTES))
        return parse_json(read_text(given[1:], MAX_JSON_BYTES) if given[:1] == "@" else given)
    except Unreadable as cause:
        source = "standard input" if given == "-" else given[1:]
        raise Mistake(f"{option}: cannot read {source}: {cause}") from None
    except ValueError as error:
        raise Mistake(f"{option} is not valid JSON: {error}{_advice(given, error)}") from None


def _advice(given: str, error: ValueError) -> str:
    text, position = getattr(error, "doc", ""), getattr(error, "pos", 0)
    if given.endswith(".json") and given[0] != "@":
        return f"; for a file, write @{given}"
    return f", near {text[max(0, position - 15) : position + 15]!r}" if text else ""


def _split_attribute(text: str) -> tuple[str, str]:
    location, colon, attribute = text.rpartition(":")
    return (location, attribute) if colon and attribute.isidentifier() else (text, "")


def _import(location: str) -> ModuleType:
    try:
        if location.endswith(".py"):
            return _import_file(Path(location).resolve())
        sys.path.insert(0, str(Path.cwd()))
        return importlib.import_module(location)
    except CompileError:
        raise
    except (Exception, SystemExit) as error:
        raise Mistake(f"cannot import {location}: {_describe(error)}") from None


def _import_file(path: Path) -> ModuleType:
    """Under its own name where that is free, so that its neighbours can import it too."""
    for module in list(sys.modules.values()):
        if getattr(module, "__dict__", {}).get("__file__") == str(path):
            return module
    name = f"{path.stem}_file" if path.stem in sys.modules else path.stem
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec
    assert spec.loader
    sys.path.append(str(path.parent))
    sys.modules[name] = module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _describe(error: BaseException) -> str:
    """With the line of the user's own module at which it happened."""
    import traceback

    frames = traceback.extract_tb(error.__traceback__)
    theirs = [frame for frame in frames if frame.name == "<module>"]
    where = f" ({theirs[0].filename}:{theirs[0].lineno})" if theirs else ""
    return f"{type(error).__name__}: {error}{where}"
