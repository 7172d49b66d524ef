import json
import shlex
import shutil
import socket
from pathlib import Path

import pytest

from support import EXAMPLES
from support.command import mas

TOOLS = "--tools", "payments.py"
RUN = "run", "approval.mail", *TOOLS, "--input", "@ticket.json"
APPROVE = "--input", '{"decision": "Approve", "amount": 10.10}'

GREETING = """
from dataclasses import dataclass
from mas_actors import receive, tool, workflow

@dataclass
class Greeting:
    text: str

@tool
def greet(name: str) -> Greeting:
    return Greeting(f"hello {name}")

@workflow
def welcome(unused: int) -> Greeting:
    return greet(name=receive(str, "name"))
"""


@pytest.fixture
def approval(tmp_path):
    shutil.copytree(EXAMPLES / "approval", tmp_path, dirs_exist_ok=True)


def test_the_approval_example_waits_pays_once_and_is_erased(approval, either_db, monkeypatch):
    monkeypatch.setenv("MAS_DB", either_db)
    waiting = mas(*RUN, "--id", "r1", "--label", "customer=ann", "--quiet")
    assert (waiting.status, waiting.stdout) == (3, "")
    assert waiting.stderr.splitlines()[1:] == [
        "  Refund 42.50 for order A1001?",
        "    complaint: The teapot arrived in pieces.",
        "  mas-actors respond r1 review --input "
        """'{"decision": "Approve"|"Decline", "amount"?: "…"}'""",
    ]
    spared = mas("erase", "--label", "customer=ann")
    assert (spared.status, json.loads(spared.stdout)) == (1, {"erased": 0, "spared": ["r1"]})

    assert mas("respond", "r1", *APPROVE, "--key", "k", "--by", "bob").status == 0
    paid = mas("resume", "r1", *TOOLS)
    assert (paid.json["refunded"], paid.stderr.count("paying")) == ("10.10", 1)
    assert "by=bob" in paid.stderr
    assert mas("respond", "r1", *APPROVE, "--key", "k").status == 0
    late = mas("respond", "r1", *APPROVE)
    assert (late.status, "TMAS2007" in late.stderr) == (1, True)

    [listed] = mas("runs", "--label", "customer=ann", "--json").json
    assert listed["labels"] == {"customer": "ann"}
    assert mas("erase", "--label", "customer=ann").json == {"erased": 1, "spared": []}
    again = mas(*RUN, "--id", "r1")
    assert (again.status, "TMAS2008" in again.stderr, "paying" in again.stderr) == (1, True, False)


def test_a_python_workflow_goes_on_by_the_commands_that_are_suggested():
    Path("greeting.py").write_text(GREETING)
    waiting = mas("run", "greeting.py:welcome", "--input", "1", "--id", "r 1", "--db", "my runs.db")
    assert waiting.status == 3
    sent = mas(*shlex.split(waiting.stderr.splitlines()[-1].replace("…", "ann"))[1:])
    suggested = sent.stderr.partition("mas-actors")[2]
    resume = suggested.replace("[--tools FILE] [--script FILE]", "--tools greeting.py:welcome")
    assert mas(*shlex.split(resume)).json == {"text": "hello ann"}
    assert mas("prune", "--older-than", "0s", "--db", "my runs.db").json == {"pruned": 1}


def test_erase_does_not_quietly_drop_one_of_two_customers():
    refused = mas("erase", "--label", "customer=ann", "--label", "customer=bob")
    assert (refused.status, "one at a time" in refused.stderr) == (2, True)


@pytest.mark.parametrize(
    ("url", "message"),
    [
        ("postgresql://ann:hunter2@127.0.0.1:{port}/runs", "cannot reach PostgreSQL"),
        ("postgresql://ann:hunter2@127.0.0.1:port/runs", "URL cannot be read"),
        ("postgresql:/ann:hunter2@127.0.0.1:{port}/runs", "write a PostgreSQL URL as"),
        ("host=127.0.0.1 port={port} password=hunter2", "write a PostgreSQL URL as"),
    ],
)
def test_a_wrong_url_is_explained_without_its_password(url, message):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        refused = mas("runs", "--db", url.format(port=deaf.getsockname()[1]))
    assert (refused.status, message in refused.stderr) == (1, True)
    assert "hunter2" not in refused.stderr


def test_a_url_that_works_is_not_repeated_in_suggestions(approval, cluster):
    waiting = mas(*RUN, "--db", cluster.emptied().replace("@", ":hunter2@"))
    assert (waiting.status, waiting.stderr.split()[-2:]) == (3, ["--db", "URL"])
