import json
import os

import pytest

from mas_actors import Engine, tool
from support.command import mas
from support.model_server import refund_example_at

URL = os.environ.get("MAS_TEST_MODEL_URL")
JUDGE = """
enum Action { Refund, Reject }
schema Verdict { action: Action }
/// Looks up how an order was delivered.
tool TrackOrder { input { order_id: String } output { delivery: String } effect read }
agent Judge {
  provider Local  model "smol360"  temperature 0  max_tokens 200
  system "You handle refunds. Refund an order that was damaged or lost; otherwise reject."
  output Verdict
  tools { allow TrackOrder }
}
workflow Main {
  input String  output Verdict
  let task = input
  step judge { agent Judge context { task } save as verdict }
  finish with verdict
}"""

pytestmark = pytest.mark.skipif(
    not URL,
    reason="set MAS_TEST_MODEL_URL to a llama.cpp server that has the model smol360, "
    "such as http://127.0.0.1:8089",
)


def test_the_refund_example_calls_a_tool_and_gives_a_typed_answer(tmp_path):
    refund_example_at(URL, tmp_path)
    done = mas("run", "refund.mail", "--input", "@ticket.json", "--tools", "shop.py", "--id", "r1")
    assert done.json["action"] in ("Refund", "Reject")
    events = map(json.loads, mas("events", "r1", "--json").stdout.splitlines())
    results = [event["data"]["output"] for event in events if event["kind"] == "tool.completed"]
    assert {"delivery": "Damaged"} in results


@pytest.mark.parametrize("api", ["openai", "openai_responses", "anthropic"])
async def test_a_built_in_provider_calls_a_tool_and_streams_a_typed_answer(api, db, mail):
    tracked = []

    @tool(name="TrackOrder")
    async def track(order_id):
        tracked.append(order_id)
        return {"delivery": "Damaged"}

    workflow = mail(f'provider Local {{ type {api}  base_url "{URL}"  retry 0 }}' + JUDGE)
    async with Engine(db, tools=[track]) as engine:
        handle = await engine.start(workflow, "Track order A1. The customer says: it is broken.")
        events = [event async for event in handle.events()]
        assert (await handle.result())["action"] in ("Refund", "Reject")
    assert tracked == ["A1"]
    replies = [event.data for event in events if event.kind == "model.responded"]
    deltas = [event.data["text"] for event in events if event.kind == "model.delta"]
    assert len(deltas) > 1
    assert "".join(deltas) == "".join(reply["text"] for reply in replies)
    assert all(reply["usage"]["input"] and reply["usage"]["output"] for reply in replies)
