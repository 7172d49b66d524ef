"""Caps over real HTTP, against a mock that bills for what it receives."""

import json
import threading
import time

import pytest

from mas_actors import Engine, RunFailed, tool
from support.apis import APIS, ApiServer, Call, Turn, event_stream
from support.apis.base import Result
from support.model_server import Reply

CROWD = """
tool Look {{ input {{ id: String }} output String effect read }}
agent Member {{ provider Chat  model "m1"  output String  tools {{ allow Look }} {agent} }}
workflow Crowd {{
  input List<Int>  output List<String>
  limits {{ tokens 100000  model_calls 1000  concurrency 50 }}
  for n in input max 50 concurrency 50 {{
    step work {{ agent Member context {{ n }} save as answer }}
    yield answer
    save as answers
  }}
  finish with answers
}}"""


class Till:
    """Calls a tool three times, then answers. It stops at the request's output limit."""

    def __init__(self, type_):
        self.billed = self.most_in_flight = self.longest = 0
        self._api, self._in_flight, self._lock = APIS[type_], 0, threading.Lock()

    def __call__(self, body):
        results = sum(isinstance(entry, Result) for entry in self._api.transcript(body))
        turn = Turn("Hm.", (Call(f"id_{results}", "Look", '{"id": "A"}'),))
        turn = turn if results < 3 else Turn("done")
        # Instructions of the provider's own, and a token for three bytes.
        prompt, wanted = 300 + len(json.dumps(body)) // 3, 200 + 100 * results
        output = min(wanted, self._api.max_tokens(body))
        with self._lock:
            self.billed += prompt + output
            self.longest = max(self.longest, results + 1)
            self._in_flight += 1
            self.most_in_flight = max(self.most_in_flight, self._in_flight)
        time.sleep(0.02)
        with self._lock:
            self._in_flight -= 1
        events = self._api.events(turn if output == wanted else Turn("Hm", stop="cut_off"))
        stream = event_stream([_billing(event, prompt, output) for event in events])
        return Reply(stream.decode(), headers={"Content-Type": "text/event-stream"})


def _billing(event, prompt, output):
    match event:
        case {"type": "message_delta"}:
            usage = {"input_tokens": prompt, "cache_read_input_tokens": 0, "output_tokens": output}
            return event | {"usage": usage}
        case {"choices": []}:
            return event | {"usage": {"prompt_tokens": prompt, "completion_tokens": output}}
    return event


@tool(name="Look")
async def look(id):
    return "an order " * 20


@pytest.mark.parametrize("type_", ["openai", "anthropic"])
@pytest.mark.parametrize("agent", ["", "max_tokens 500"], ids=["default limit", "declared limit"])
async def test_fifty_agents_use_most_of_a_cap_and_are_never_billed_past_it(db, mail, type_, agent):
    till = Till(type_)
    with ApiServer(type_, Turn("done"), otherwise=till, keep_alive=True) as server:
        workflow = mail(server.provider + CROWD.format(agent=agent))
        async with Engine(db, tools=[look]) as engine:
            # The mock cannot load its SDK's types in several threads at once.
            await engine.run(mail(server.provider + CROWD.format(agent="")), [0])
            with pytest.raises(RunFailed, match="cap `tokens` of 100000"):
                await engine.run(workflow, list(range(50)), run_id="r1")
            spend = await engine.spend("r1")
    print(f"billed {till.billed} in {spend.model_calls} requests, {till.most_in_flight} at once")
    assert 80_000 <= till.billed == spend.tokens <= 100_000
    assert till.most_in_flight > 1
    assert till.longest > 1
