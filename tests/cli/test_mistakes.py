"""A mistake gets a message and an exit status before anything is spent."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from mas_actors import Engine
from support.command import mas

RUN = "run", "refund.mail", "--input", "@ticket.json"
BOUND = *RUN, "--tools", "shop.py"

FILES = {
    "syntax.py": "def (",
    "raises.py": "import os\nos.environ['NO_SUCH_SETTING']",
    "exits.py": "raise SystemExit(0)",
    "plain.py": "def Pay(): ...",
    "partial.py": "from shop import track_order",
    "empty.json": "[]",
}
MISTAKES = {
    "no program": (["run", "absent.mail"], "cannot load absent.mail: no such file"),
    "not JSON": ([*BOUND, "--input", "{'order_id': 1}"], "straight double quotes"),
    "in a fence": ([*BOUND, "--input", "```json\n{}\n```"], "near '```json"),
    "no @": ([*BOUND, "--input", "ticket.json"], "write @ticket.json"),
    "unknown field": ([*BOUND, "--input", '{"orderid": "A"}'], "did you mean `order_id`"),
    "no tools file": ([*RUN, "--tools", "absent.py"], "cannot import absent.py"),
    "syntax error": ([*RUN, "--tools", "syntax.py"], "syntax.py, line 1"),
    "import raises": ([*RUN, "--tools", "raises"], "raises.py:2"),
    "import exits": ([*RUN, "--tools", "exits.py"], "SystemExit"),
    "nothing marked": ([*RUN, "--tools", "plain.py"], "no function marked @tool"),
    "unbound": ([*RUN, "--tools", "partial.py"], "`IssueRefund` is not bound"),
    "no script": ([*BOUND, "--script", "absent.json"], "cannot read absent.json"),
    "script is a list": ([*BOUND, "--script", "empty.json"], "expected replies by agent"),
    "script misspelt": ([*BOUND, "--script", '{"Jugde": []}'], "did you mean `Judge`"),
    "no folder": ([*BOUND, "--db", "absent/runs.db"], "there is no folder"),
    "a folder": ([*BOUND, "--db", "."], "it is a folder"),
    "name too long": (["runs", "--db", "x" * 300], "too long"),
    "no such home": ([*BOUND, "--db", "~nobody-at-all/runs.db"], "home directory"),
    "no database": (["show", "r1"], "there is no database at .mas/runs.db"),
}


def assert_refused(finished, message):
    assert (finished.status, finished.stdout) == (1, "")
    assert message in finished.stderr


@pytest.mark.parametrize(("arguments", "message"), MISTAKES.values(), ids=MISTAKES)
def test_a_mistake_is_explained(server, arguments, message):
    for name, content in FILES.items():
        Path(name).write_text(content)
    assert_refused(mas(*arguments), message)


def test_a_missing_key_is_named(server):
    assert_refused(mas(*BOUND, env={"MODEL_KEY": ""}), "[MAIL-CONFIG-002] provider `Chat`")


def test_validate_reports_every_error_with_its_line(server):
    assert mas("validate", "refund.mail").status == 0
    program = Path("refund.mail")
    program.write_text(program.read_text().replace("order.total", "order.totl"))
    invalid = mas("validate", "refund.mail")
    assert_refused(invalid, "2 errors")
    assert "(refund.mail:48:" in invalid.stderr
    assert "amount: order.totl" in invalid.stderr


@pytest.mark.parametrize(
    ("sql", "message"),
    [
        (None, "not a database"),
        ("PRAGMA application_id=7", "another program's database"),
        ("PRAGMA user_version=99", "upgrade mas-actors"),
    ],
)
async def test_a_file_that_is_not_our_database_is_left_untouched(server, db, sql, message):
    if sql:
        async with Engine(db):
            pass
        with closing(sqlite3.connect(db)) as connection:
            connection.execute(sql)
    else:
        Path(db).write_text("Dear diary,\n" * 100)
    before = Path(db).read_bytes()
    assert_refused(mas(*BOUND, "--db", db), message)
    assert Path(db).read_bytes() == before


@pytest.mark.parametrize(
    "arguments", [["run"], ["resolve", "r1", "--retry", "--fail"], ["resume", "r1", "--limit", "5"]]
)
def test_wrong_usage_exits_with_2(arguments):
    finished = mas(*arguments)
    assert (finished.status, finished.stdout) == (2, "")
    assert "Usage:" in finished.stderr
