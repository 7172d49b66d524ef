import json
from decimal import Decimal
from pathlib import Path

import jsonschema
import pytest

from builder import everything, waiting
from mas_actors import Engine, Limits, Workflow, load
from support import ROOT

HERE = Path(__file__).parent
ORDER = {
    "customer": "c1",
    "tier": "Gold",
    "lines": [{"sku": "cup", "count": 2}, {"sku": "pot", "count": 4}],
    "weight": 11.0,
    "coupon": None,
    "extra": None,
}
SCRIPT = {
    "Critic": [
        {"type": "text", "text": '{"approved": true, "advice": ""}'},
    ]
}


@pytest.mark.parametrize(
    ("name", "traced"), [("everything", everything.checkout), ("waiting", waiting.refund)]
)
def test_mail_python_and_json_have_one_version(name, traced):
    assert load(HERE / f"{name}.mail").version == traced.version
    assert load(HERE / f"{name}.json").version == traced.version


def test_a_document_built_from_the_ir_classes_has_that_version_too():
    assert Workflow.from_ir(everything.checkout.document).version == everything.checkout.version


async def test_all_three_give_one_result(db):
    tools = [everything.price, everything.charge]
    text = "Dear c1, you owe 17.01. c1:17.01 paid cup plain"
    async with Engine(db, tools=tools, scripts=SCRIPT) as engine:
        for name in ("everything.mail", "everything.json"):
            assert await engine.run(load(HERE / name), ORDER) == {
                "due": Decimal("17.01"),
                "text": text,
            }
        summary = await engine.run(everything.checkout, ORDER)
    assert summary == everything.Summary(due=Decimal("17.01"), text=text)


def test_the_published_schema_takes_documents_and_refuses_unknown_members():
    schema = json.loads((ROOT / "docs/workflow.schema.json").read_text("utf-8"))
    document = everything.checkout.to_json()
    jsonschema.validate(document, schema)
    jsonschema.validate(waiting.refund.to_json(), schema)
    jsonschema.validate(load(ROOT / "examples/refund/refund.mail").to_json(), schema)
    document["tools"]["charge"]["colour"] = "red"
    with pytest.raises(jsonschema.ValidationError, match="colour"):
        jsonschema.validate(document, schema)


@pytest.mark.parametrize("cost", [0.5, Decimal("0.5")])
def test_a_cap_on_cost_may_be_given_as_a_number(cost):
    assert Limits(cost=cost) == Limits(cost="0.5")
