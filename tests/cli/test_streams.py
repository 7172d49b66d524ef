"""What goes to stdout and stderr."""

import json
from pathlib import Path

from support.command import mas

ESCAPES = "\x1b]0;title\x07\x9b2J\u202e\u200f\U000e0041\r"


def test_stdout_holds_only_the_result_whatever_tools_print(one_tool):
    run = one_tool("print('from Python'); os.system('echo from a child')")
    done = mas(*run, "--input", '"hi"')
    assert done.stdout == '"hi"\n'
    assert {"imported", "from Python", "from a child"} <= set(done.stderr.splitlines())


def test_the_c_locale_and_paths_with_spaces(one_tool):
    run = one_tool("text += '!'")
    Path("my données").mkdir()
    Path("my données/in put.json").write_text('"Zoë 🫖"', "utf-8")
    env = {"LC_ALL": "C", "MAS_DB": "my données/my runs.db"}
    assert mas(*run, "--input", "@my données/in put.json", env=env).json == "Zoë 🫖!"
    assert mas(*run, "--input", '"Zoë 🫖"', env=env).json == "Zoë 🫖!"
    assert Path(env["MAS_DB"]).exists()
    assert not Path(".mas").exists()


def test_terminal_escapes_stay_text(one_tool):
    failed = mas(*one_tool("raise ToolError(text)"), "--input", json.dumps(ESCAPES))
    as_json = mas("show", "r1", "--json")
    assert failed.status == 1
    assert ESCAPES in as_json.json["error"]["message"]
    for text in (
        failed.stderr,
        as_json.stdout,
        mas("show", "r1").stdout,
        mas("events", "r1").stdout,
    ):
        assert "\\u001b]0;title" in text
        assert text.replace("\n", "").isprintable()
