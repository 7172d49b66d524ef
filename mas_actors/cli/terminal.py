"""All that the command line prints. Text from users, tools and models stays text."""

import io
import os
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from typing import Any

import click

from mas_actors.errors import RunFailed
from mas_compiler.diagnostics import CompileError
from mas_compiler.jsontext import json_text

FAILED, WAITING, INTERRUPTED = 1, 3, 130

# Control characters, and those that reorder what is shown or hide text in it.
_UNSAFE = re.compile(
    r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200b\u200e\u200f\u2028-\u202e\u2060-\u2069\ufeff"
    r"\U000e0000-\U000e007f]"
)


class Commands(click.Group):
    """Turns a user's mistake into a message and an exit status, never a traceback."""

    def main(self, *args: Any, **kwargs: Any) -> Any:
        for stream in (sys.stdout, sys.stderr):
            if isinstance(stream, io.TextIOWrapper):
                stream.reconfigure(encoding="utf-8", errors="backslashreplace")
        return super().main(*args, **kwargs)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except CompileError as error:
            count = len(error.diagnostics)
            tell(f"{error}\n\n{count} error{'s' if count > 1 else ''}")
        except (RunFailed, Mistake) as error:
            tell(f"error: {error}")
        except KeyboardInterrupt:
            raise click.exceptions.Exit(INTERRUPTED) from None
        raise click.exceptions.Exit(FAILED)


class Mistake(Exception):
    """Something that the command was given cannot be used."""


@contextmanager
def stdout_reserved() -> Iterator[None]:
    """What the user's code and its child processes print goes to stderr, away from results."""
    stdout = os.dup(1)
    os.dup2(2, 1)
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        os.dup2(stdout, 1)
        os.close(stdout)


def harmless(text: str) -> str:
    """As JSON escapes, which leave JSON text meaning the same."""
    return _UNSAFE.sub(_escaped, text)


def _escaped(match: re.Match[str]) -> str:
    units = match[0].encode("utf-16-be").hex(" ", 2).split()
    return "".join(f"\\u{unit}" for unit in units)


def one_line(text: str) -> str:
    return text.replace("\n", "\\n").replace("\t", "\\t")


def harmless_line(text: str) -> str:
    return harmless(one_line(text))


def say(text: str) -> None:
    click.echo(harmless(text))


def tell(text: str) -> None:
    click.echo(harmless(text), err=True)


def say_json(value: object) -> None:
    say(json_text(value, indent=True))


def table(rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
