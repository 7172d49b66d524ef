"""The checks themselves notice a wrong block."""

import click
import pytest

from docs import python, shell
from docs.manual import find_blocks


def test_a_block_is_found_however_it_is_written():
    markdown = (
        "Save this as\n`a.py`:\n\n```python\n1\n```\n\n"
        "~~~sh\n2\n~~~\n\n"
        "    3\n\n"
        "- > ````cobol free\n  > 4\n  > ````\n"
    )
    assert [(block.language, block.text, block.file) for block in find_blocks("", markdown)] == [
        ("python", "1\n", "a.py"), ("sh", "2\n", None), ("", "3\n", None), ("cobol", "4\n", None),
    ]  # fmt: skip


@pytest.mark.parametrize(
    "script",
    [
        "mas-actors rnu a.mail",
        "mas-actors run",
        "mas-actors mcp import a b > tools.mail",
        "A=1 uv run mas-actors run a.mail \\\n  --tool shop.py",
        "true # a comment\nmas-actors serve a.mail --port many",
        "for a in b; do mas-actors runs --state $a; done",
        "runuser -u mas-actors -- /opt/bin/mas-actors runs --nothing | cat",
    ],
)
def test_a_wrong_command_is_refused(script):
    with pytest.raises(click.UsageError):
        shell.parse(script)


def test_wrong_shell_syntax_is_refused():
    with pytest.raises(AssertionError):
        shell.parse("for a in b; do true")


@pytest.mark.parametrize("shown", ["", "one\n", "one\nthree\n", "…\n"])
def test_wrong_output_is_refused(shown):
    typed = "$ echo one\n$ echo two >&2\n"
    shell.replay(typed + "one\nt…\n")
    with pytest.raises(AssertionError):
        shell.replay(typed + shown)


def test_only_what_needs_nothing_else_is_run():
    file = "examples/refund/refund.mail"
    assert shell.is_ours_and_offline(f"uv run mas-actors validate {file}\nmas-actors runs\n")
    assert not shell.is_ours_and_offline(f"mas-actors serve {file}")
    assert not shell.is_ours_and_offline(f"mas-actors validate {file}; curl example.com")


async def test_a_function_that_is_never_called_cannot_hide_an_unknown_name(module):
    with pytest.raises(NameError, match="Engine"):
        await python.execute("def main():\n    return lambda: Engine()", module)
