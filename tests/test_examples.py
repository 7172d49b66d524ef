import json
import subprocess
import sys

import pytest

from mas_actors import load_provider
from support import EXAMPLES, ROOT


def python(*args):
    return subprocess.run(
        [sys.executable, *args], capture_output=True, text=True, check=True
    ).stdout


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("research.py", "Report(title='Tidal power', body='The Moon makes tides, and turbines"),
        ("two_desks.py", 'those are: `is_locked`"}\nstaff: u17 is unlocked'),
    ],
)
def test_python_examples(name, expected):
    assert expected in python(EXAMPLES / name)


def test_the_supervisor_delegates():
    folder = EXAMPLES / "supervisor"
    given = ["--tools", folder / "accounts.py", "--script", folder / "script.json", "--id", "s"]
    python(
        "-m",
        "mas_actors",
        "run",
        folder / "support.mail",
        *given,
        "--input",
        f"@{folder}/ticket.json",
    )
    shown = json.loads(python("-m", "mas_actors", "show", "s", "--json"))
    assert [attempt["name"] for attempt in shown["attempts"] if attempt["kind"] != "model"] == [
        "Supervisor", "Billing", "ListInvoices", "Goodwill", "AddCredit",
    ]  # fmt: skip
    assert shown["status"] == "completed"


def test_bounds_and_graph_take_a_python_workflow():
    file = f"{EXAMPLES}/research.py:research"
    worst = json.loads(python("-m", "mas_actors", "bounds", file, "--json"))
    assert (worst["model_calls"], worst["caps"]["model_calls"]) == (380, 60)
    assert "loop revise, max 3" in python("-m", "mas_actors", "graph", file)


def test_a_template_from_a_file_can_be_a_python_agents_provider():
    provider = load_provider(EXAMPLES / "refund/local_model.mail", "Chat")
    assert (provider.name, provider.definition.key_variable) == ("Chat", "MODEL_KEY")


def test_the_published_schema_is_current():
    published = (ROOT / "docs/workflow.schema.json").read_text("utf-8")
    assert published == python("-m", "mas_actors", "schema")
