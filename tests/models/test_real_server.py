import json
import os

import pytest

from support.command import mas
from support.model_server import refund_example_at

URL = os.environ.get("MAS_TEST_MODEL_URL")


@pytest.mark.skipif(
    not URL,
    reason="set MAS_TEST_MODEL_URL to a Chat Completions server that has the model smol360, "
    "such as http://127.0.0.1:8089",
)
def test_the_refund_example_calls_a_tool_and_gives_a_typed_answer(tmp_path):
    refund_example_at(URL, tmp_path)
    done = mas("run", "refund.mail", "--input", "@ticket.json", "--tools", "shop.py", "--id", "r1")
    assert done.json["action"] in ("Refund", "Reject")
    events = map(json.loads, mas("events", "r1", "--json").stdout.splitlines())
    results = [event["data"]["output"] for event in events if event["kind"] == "tool.completed"]
    assert {"delivery": "Damaged"} in results
