"""The manual's code is real: each block compiles or runs, and each link leads somewhere."""

import ast
import inspect
import json
import re
from typing import get_args

import pytest

from mas_actors import Engine, RunWaiting, Workflow, load_provider, validate
from mas_actors.journal.events import Kind
from support import EXAMPLES, ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    text = (ROOT / page).read_text("utf-8")
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.DOTALL | re.MULTILINE)


async def execute(source, **names):
    outcome = eval(compile(source, "<docs>", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT), names)
    if inspect.iscoroutine(outcome):
        await outcome
    return names


async def test_the_readmes_program_is_short_and_returns_its_own_type():
    [program] = blocks("README.md", "python")
    client = (await execute(*blocks("docs/models.md", "python")))["Client"]()
    # The manual's own client stands in for OpenAI.
    offline = program.replace('"runs.db"', '"runs.db", providers={"Main": client}')
    names = await execute(offline, client=client)
    assert names["advice"] == names["Advice"](umbrella=True)
    assert len([line for line in program.splitlines() if line]) < 15


async def test_the_builders_example_asks_only_for_large_refunds(db):
    names = await execute(*blocks("docs/builder.md", "python"))
    refund, claim = names["refund"], names["Claim"]
    async with Engine(db) as engine:
        assert await engine.run(refund, claim("c1", ["A1"])) == "receipt-1"
        with pytest.raises(RunWaiting) as waiting:
            await engine.run(refund, claim("c1", ["A1", "A2"]))
    assert waiting.value.pending[0].prompt == "Refund 120.00?"


@pytest.mark.parametrize(
    ("page", "defined"),
    [("engine", "main"), ("http", "make_app"), ("operations", "hide_inputs")],
)
async def test_the_other_python_blocks_import_what_exists(page, defined):
    assert callable((await execute(*blocks(f"docs/{page}.md", "python")))[defined])


async def test_the_agents_example_runs_with_its_source(mail, db):
    handbook = (await execute(*blocks("docs/agents.md", "python")))["handbook"]
    scripts = {"Assistant": [{"type": "text", "text": "Hello"}]}
    async with Engine(db, tools=[handbook], scripts=scripts) as engine:
        chat = mail(*blocks("docs/agents.md", "mail"))
        assert await engine.run(chat, {"user": "ann", "text": "Hi"}) == "Hello"


def test_the_language_and_ir_examples_are_valid(mail):
    assert isinstance(mail(*blocks("docs/language.md", "mail")), Workflow)
    assert validate(json.loads(*blocks("docs/ir.md", "json"))) == []


def test_a_template_from_a_file_can_be_a_python_agents_provider():
    provider = load_provider(EXAMPLES / "refund/local_model.mail", "Chat")
    assert (provider.name, provider.definition.key_variable) == ("Chat", "MODEL_KEY")


def test_every_event_kind_is_listed():
    manual = (ROOT / "docs/engine.md").read_text("utf-8")
    for kind in get_args(Kind):
        prefix, _, verb = kind.rpartition(".")
        assert f"`{kind}`" in manual or re.search(rf"\| `{prefix}\.` \|.*`{verb}`", manual), kind


@pytest.mark.parametrize("page", ["docs/guarantees.md", "tests/field_faults/README.md"])
def test_each_promise_names_tests_that_exist(page):
    sources = "".join(file.read_text("utf-8") for file in ROOT.glob("tests/**/test_*.py"))
    tests = set(re.findall(r"^(?:async )?def (test_\w+)", sources, re.MULTILINE))
    rows = re.findall(r"^\| .*\n(?!\|-)", (ROOT / page).read_text("utf-8"), re.MULTILINE)
    assert rows
    for row in rows:
        named = set(re.findall(r"`(test_\w+)`", row))
        assert named, row
        assert not named - tests


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text("utf-8"), re.MULTILINE)
            assert anchor in [h.lower().replace("`", "").replace(" ", "-") for h in headings]
