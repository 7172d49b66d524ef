"""The manual's examples do what their pages say."""

import json
from pathlib import Path

import pytest

from docs import shell
from docs.manual import blocks, save_files
from docs.python import execute
from mas_actors import Engine, RunWaiting
from support.command import started
from support.model_server import KEY, ModelServer, answer, call


def only(page, language):
    [block] = blocks(page, language)
    return block.text


async def test_the_readmes_program_is_short_and_returns_its_own_type(module):
    program = only("README.md", "python")
    await execute(only("docs/models.md", "python"), module)
    # The manual's own client stands in for OpenAI.
    await execute(program.replace('"runs.db"', '"runs.db", providers={"Main": Client()}'), module)
    assert module.advice == module.Advice(umbrella=True)
    assert len([line for line in program.splitlines() if line]) < 15


def test_the_tutorials_last_lines_reach_a_model(monkeypatch):
    save_files("docs/tutorial.md")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    # No list has a price for the mock's host.
    price = 'price { input 0.25 output 2.00 } model "'
    Path("refund.mail").write_text(Path("refund.mail").read_text().replace('model "', price))
    lines = blocks("docs/tutorial.md", "sh")[-1].text.replace("your-key", KEY)
    assert lines.count("type openai") == 1

    def check(path, headers, body):
        if (headers["Authorization"], body["model"]) != (f"Bearer {KEY}", "gpt-5-mini"):
            yield "the wrong key or model"

    verdict = answer({"amount": "42.50", "reason": "It broke."})
    with ModelServer(call("GetOrder", order="A1001"), verdict, check=check) as server:
        mock = f'type openai base_url "{server.url}" api_key env("OPENAI_API_KEY") stream false'
        status, output = shell.run(lines.replace("type openai", mock.replace("/", r"\/")))
    assert status == 3, output
    assert "Refund 42.50? It broke." in output


async def test_the_builders_example_asks_only_for_large_refunds(db, module):
    await execute(only("docs/builder.md", "python"), module)
    async with Engine(db) as engine:
        assert await engine.run(module.refund, module.Claim("c1", ["A1"])) == "receipt-1"
        with pytest.raises(RunWaiting) as waiting:
            await engine.run(module.refund, module.Claim("c1", ["A1", "A2"]))
    assert waiting.value.pending[0].prompt == "Refund 120.00?"


async def test_the_agents_example_runs_with_its_source(mail, db, module):
    await execute(only("docs/agents.md", "python"), module)
    scripts = {"Assistant": [{"type": "text", "text": "Hello"}]}
    async with Engine(db, tools=[module.handbook], scripts=scripts) as engine:
        chat = mail(only("docs/agents.md", "mail"))
        assert await engine.run(chat, {"user": "ann", "text": "Hi"}) == "Hello"


def test_the_host_protocols_conversation_is_real(mail):
    mail("""
        schema Order { id: String }
        schema Priced { total: Decimal }
        tool Price { input { id: String } output { total: Decimal } }
        workflow Shop {
          input Order  output Priced
          step price { call Price { id: input.id } save as priced }
          finish with priced
        }""")
    Path("main.mail").rename("shop.mail")
    with started("integrate") as host:
        replies = (reply for reply in map(json.loads, host.stdout) if reply["type"] != "event")
        for line in only("docs/integrate.md", "text").splitlines():
            arrow, message = line.split(" ", 1)
            if arrow == "→":
                print(message, file=host.stdin, flush=True)
            else:
                assert next(replies) == json.loads(message)
