from pathlib import Path

import pytest

from support.command import mas, started
from support.model_server import HANG, answer, call

PAYER = """
tool Pay { input { to: String } output { receipt: String } }
agent Payer { provider Chat  model "m"  output String  tools { allow Pay } }
workflow Main {
  input Json  output String
  step pay { agent Payer save as said }
  finish with said
}"""
BANK = """
import threading
from mas_actors import tool

@tool
def Pay(to, ctx):
    with open("ledger", "a") as ledger:
        print(to, file=ledger)
    if to == "slow" and ctx.attempt == 1:
        print("paying slowly", flush=True)
        threading.Event().wait()
    return {"receipt": to}
"""
FAN_OUT = """
agent Reader { provider Chat  model "m"  output String }
workflow Main {
  input List<Int>  output List<String>
  limits { model_calls 50  concurrency 200 }
  for item in input max 200 concurrency 200 {
    step read { agent Reader context { item } save as note }
    yield note
    save as notes
  }
  finish with notes
}"""
RUN = "run", "main.mail", "--id", "r1"
TOOLS = "--tools", "bank.py"


@pytest.fixture
def ledger(server):
    """Reads whom the tool has paid."""
    Path("main.mail").write_text(server.provider + PAYER)
    Path("bank.py").write_text(BANK)
    return lambda: Path("ledger").read_text().split()


def test_only_the_lost_request_repeats_after_the_program_is_deleted(server, ledger):
    server.replies += [call("Pay", to="ada"), HANG, answer("paid")]
    with started(*RUN, *TOOLS):
        server.wait_for_requests(2)
    Path("main.mail").unlink()
    assert mas("resume", "r1", *TOOLS).json == "paid"
    assert server.requests[2] == server.requests[1]
    assert ledger() == ["ada"]


@pytest.mark.parametrize(
    ("resolution", "status", "told", "paid"),
    [
        (["--output", '{"receipt": "by hand"}'], 0, '{"receipt":"by hand"}', ["ada", "slow"]),
        (["--retry"], 0, '{"receipt":"slow"}', ["ada", "slow", "slow"]),
        (["--fail"], 1, '{"receipt":"ada"}', ["ada", "slow"]),
    ],
)
def test_an_effect_in_flight_waits_for_resolve(server, ledger, resolution, status, told, paid):
    server.replies += [call("Pay", to="ada"), call("Pay", to="slow"), answer("paid")]
    with started(*RUN, *TOOLS) as running:
        running.read_until("paying slowly")
    waiting = mas("resume", "r1", *TOOLS)
    assert (waiting.status, waiting.stdout) == (3, "")
    assert 'Pay {"to":"slow"}' in waiting.stderr
    assert "mas-actors resolve r1 'pay/turn[2]/call[1]'" in waiting.stderr
    assert mas("resolve", "r1", *resolution).status == 0
    assert mas("resume", "r1", *TOOLS).status == status
    assert (server.requests[-1]["messages"][-1]["content"], ledger()) == (told, paid)


def test_a_cap_holds_over_200_branches_and_a_kill_and_can_be_topped_up(server):
    def echo(request):
        return answer(request["messages"][-1]["content"])

    Path("main.mail").write_text(server.provider + FAN_OUT)
    lost = 30
    server.replies += [echo] * 20 + [HANG] * lost
    server.otherwise = echo
    with started(*RUN, "--input", list(range(200))) as running:
        for _ in range(20):
            running.read_until("model.responded")
        server.wait_for_requests(50)
    spent = mas("resume", "r1", "--quiet")
    assert (spent.status, len(server.requests)) == (1, 50)
    assert "TMAS2009" in spent.stderr
    done = mas("resume", "r1", "--quiet", "--limit", f"model_calls={200 + lost}")
    assert done.json == [f"item: {item}" for item in range(200)]
    assert len(server.requests) == 200 + lost
