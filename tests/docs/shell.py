"""Shell blocks: run by bash where they can be, and otherwise parsed."""

import os
import re
import shlex
import signal
import subprocess
import sys
from contextlib import suppress
from itertools import groupby
from pathlib import Path

import click

from mas_actors.cli import main
from support.command import PATIENCE

NEEDS_A_PEER = {"serve", "integrate", "lsp", "mcp", "--mcp"}


def commands_in(script):
    """The words of each simple command, up to its first redirection."""
    lines = script.replace("\\\n", " ").replace("\n", "\n;")
    lexer = shlex.shlex(lines, posix=True, punctuation_chars=";&|()<>")
    lexer.whitespace_split = True
    for is_operator, group in groupby(lexer, lambda word: bool(re.fullmatch(r"[;&|()]+", word))):
        words = list(group)
        ends = [place for place, word in enumerate(words) if re.fullmatch(r"[<>][<>&]*", word)]
        if not is_operator:
            yield words[: min(ends, default=None)]


def our_arguments(words):
    """What follows `mas-actors`, which may itself follow `uv run`, `docker exec` and the like."""
    for place, word in enumerate(words):
        is_an_options_value = place > 0 and re.fullmatch(r"-\w|--[\w-]+", words[place - 1])
        if re.fullmatch(r"(.*/bin/)?mas-actors", word) and not is_an_options_value:
            return words[place + 1 :]
    return []


def parse_arguments(arguments, command=main, parent=None):
    """Raises `click.UsageError` where the command line would. It runs nothing."""
    if isinstance(command, click.Group) and arguments and not arguments[0].startswith("-"):
        context = click.Context(command, parent, **command.context_settings)
        _, inner, rest = command.resolve_command(context, list(arguments))
        parse_arguments(rest, inner, context)
        return
    with suppress(click.exceptions.Exit):  # As `--help` and `--version` do.
        command.make_context(command.name, list(arguments), parent)


def parse(script):
    checked = subprocess.run(["bash", "-n"], input=script, capture_output=True, encoding="utf-8")
    assert (checked.returncode, checked.stderr) == (0, "")
    for arguments in filter(None, map(our_arguments, commands_in(script))):
        try:
            parse_arguments(arguments)
        except click.BadParameter as refusal:
            if "$" not in refusal.message:  # Only the shell knows a variable's value.
                raise


def is_ours_and_offline(script):
    """Whether it only calls `mas-actors`, starting from a file that is in the working folder."""
    calls = [our_arguments(words) for words in commands_in(script)]
    if not all(calls) or any(NEEDS_A_PEER.intersection(call) for call in calls):
        return False
    return any(Path(word.partition(":")[0]).is_file() for word in calls[0][1:2])


def run(script, *options):
    """The exit status and all the output, from the `mas-actors` that is being tested."""
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    with subprocess.Popen(
        ["bash", *options, "-c", script.replace("uv run mas-actors", "mas-actors")],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        env=os.environ | {"PATH": path},
        start_new_session=True,
    ) as bash:
        try:
            output, _ = bash.communicate(timeout=PATIENCE)
        except BaseException:
            os.killpg(bash.pid, signal.SIGKILL)
            raise
    return bash.returncode, output


def replay(transcript):
    """Types the lines after `$`, and expects the others. In those, `…` is any text in a line."""
    typed = re.compile(r"^\$ ((?:.*\\\n)*.*\n)", re.MULTILINE)
    _, output = run("".join(typed.findall(transcript)))
    # Whether bash reports the end of a job depends on when it notices.
    output = re.sub(r"(?m)^bash: line \d+: +\d+ Killed .*\n", "", output)
    shown = typed.sub("", transcript)
    pattern = ".*".join(map(re.escape, shown.split("…")))
    assert re.fullmatch(pattern, output), f"the page shows:\n{shown}\nbut it printed:\n{output}"
