"""Providers and model settings, as they are written."""

import pytest

from mas_actors import (
    Agent,
    Catalog,
    CompileError,
    Model,
    Price,
    Provider,
    Workflow,
    validate,
    workflow,
)

SOURCE = """
    provider Main { type anthropic  stream false  concurrency 4  retry 1  timeout 30s }
    provider Spare { type openai  base_url "http://127.0.0.1:1/v1"  api_key env("SPARE") }
    agent Writer {
      provider Main  model "m1"  output String
      max_tokens 500  temperature 0.2  options { "stop" ["a"]  "top" { "p" 0.50  "k" -1 } }
      price { input 3.00  output 15.00  cached 0.30 }
      fallback Spare "m2" { max_tokens 100 }
      history 9000  on_limit answer  sources { notes max_chars 100 }
    }
    workflow write {
      input String  output String
      step Writer { agent Writer context { topic: input } memory input save as text }
      finish with text
    }"""


def test_mail_python_and_json_agree(mail):
    def notes(query): ...

    spare = Provider("Spare", "openai", base_url="http://127.0.0.1:1/v1", key_variable="SPARE")
    writer = Agent(
        "Writer",
        provider=Provider("Main", "anthropic", stream=False, concurrency=4, retry=1, timeout="30s"),
        model="m1",
        max_tokens=500,
        temperature=0.2,
        options={"stop": ["a"], "top": {"p": 0.5, "k": -1}},
        price=Price("3.00", "15.00", cached="0.30"),
        fallback=Model(spare, "m2", max_tokens=100),
        history=9000,
        on_limit="answer",
        sources={notes: 100},
    )

    @workflow
    def write(topic: str) -> str:
        return writer(topic=topic, memory=topic)

    written = mail(SOURCE)
    assert written.to_json() == write.to_json()
    assert Workflow.from_json(written.to_json()).version == written.version


@pytest.mark.parametrize(
    ("right", "wrong", "said"),
    [
        ("type anthropic", "type antropic", "did you mean `anthropic`"),
        ("type anthropic", "type host", "has no `stream`"),
        ("concurrency 4", "concurrency 0", "at least 1"),
        ("127.0.0.1:1", "user:secret@127.0.0.1", "holds a credential"),
        ("fallback Spare", "fallback Spar", "MAIL-SEM-P01"),
        ('"stop" ["a"]', '"max_tokens" 9', "set `max_tokens` on the agent"),
        ('"stop" ["a"]', '"generationConfig" { "candidateCount" 3 }', "cannot set"),
        ('"stop" ["a"]', '"stop" $model', "plain JSON"),
        ('"stop" ["a"]', '"top" 1', "each key once"),
        ("output 15.00", "", "has no `output`"),
        ("max_tokens 500", "max_tokens 0", "at least 1"),
        ("on_limit answer", "on_limit stop", "`answer` or `fail`"),
        ("memory input", "memory 7", "the key of `memory`"),
    ],
)
def test_mistakes_are_named(mail, right, wrong, said):
    with pytest.raises(CompileError) as raised:
        mail(SOURCE.replace(right, wrong))
    [diagnostic] = raised.value.diagnostics
    assert said in f"{diagnostic.code} {diagnostic.message} {diagnostic.hint}"
    assert diagnostic.span


def test_a_catalog_must_grant_the_fallback_too(mail):
    document = mail(SOURCE).to_json()

    def refusals(*models):
        profiles = {
            model: {"provider": name, "definition": document["providers"][name], "model": model}
            for name, model in models
        }
        catalog = Catalog.from_json({"profiles": profiles, "sources": ["notes"]})
        return [issue.code for issue in validate(document, catalog=catalog)]

    assert refusals(("Main", "m1")) == ["TMAS1009"]
    assert refusals(("Main", "m1"), ("Spare", "m2")) == []
