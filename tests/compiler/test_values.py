"""The value checker at a run's input, and the JSON Schema that tells a model the same."""

from decimal import Decimal

import pytest
from jsonschema import Draft202012Validator

from mas_actors import RunFailed
from mas_compiler.json_schema import json_schema
from mas_compiler.jsontext import parse_json

DECLARATIONS = """enum Mood { Glad Sad }
/// A family.
schema Tree { name: String  kids: List<Tree> optional
  /// In years.
  age: Nullable<Int> optional }
"""


def nested(depth):
    return [nested(depth - 1)] if depth else []


@pytest.fixture
def identity(mail):
    def workflow_of(type_):
        source = f"workflow W {{ input {type_} output {type_} finish with input }}"
        return mail(DECLARATIONS + source)

    return workflow_of


def schema_of(workflow):
    document = workflow.document
    schema = json_schema(document.workflows["W"].input, document.types)
    Draft202012Validator.check_schema(schema)
    return schema


@pytest.mark.parametrize(
    ("type_", "value"),
    [
        ("String", "né 😀 \0"),
        ("Bool", False),
        ("Int", 2**63 - 1),
        ("Int", -(2**63)),
        ("Float", 1e308),
        ("Mood", "Sad"),
        ("Nullable<Mood>", None),
        ("List<List<Nullable<Int>>>", [[1, None], []]),
        ("Json", {"a": [1, 0.5, None, True, {"": "b"}]}),
        ("Tree", {"name": "a", "kids": [{"name": "b", "age": None}]}),
    ],
)
async def test_checker_and_schema_accept(identity, run, type_, value):
    workflow = identity(type_)
    assert repr(await run(workflow, value)) == repr(value)
    assert Draft202012Validator(schema_of(workflow)).is_valid(value)


@pytest.mark.parametrize(
    ("type_", "value", "message"),
    [
        ("String", 1, "expected a String, got the number 1"),
        ("String", None, "expected a String, got null"),
        ("Bool", 1, "expected a Bool"),
        ("Int", True, "expected an Int, got true"),
        ("Int", "1", "expected an Int"),
        ("Int", 1.5, "expected an Int"),
        ("Decimal", "1,5", "expected a Decimal"),
        ("Decimal", "NaN", "expected a Decimal"),
        ("Decimal", True, "expected a Decimal"),
        ("Float", "0.5", "expected a Float"),
        ("Mood", "sad", "expected one of `Glad`, `Sad`"),
        ("List<Int>", {}, "expected a list"),
        ("List<Int>", [1, None], "`[1]`: expected an Int"),
        ("Tree", {}, "`name`: this field is required"),
        ("Tree", {"name": "a", "kid": []}, "`kid`: unknown field; did you mean `kids`?"),
        ("Tree", {"name": "a", "kids": [{"name": "b", "x": 1}]}, "`kids[0].x`: unknown field"),
    ],
)
async def test_checker_and_schema_refuse(identity, run, type_, value, message):
    workflow = identity(type_)
    with pytest.raises(RunFailed) as raised:
        await run(workflow, value)
    assert message in raised.value.message
    assert not Draft202012Validator(schema_of(workflow)).is_valid(value)


@pytest.mark.parametrize(
    ("type_", "value", "expected"),
    [
        ("Decimal", "2.50", Decimal("2.50")),
        ("Decimal", 0.1, Decimal("0.1")),
        ("Decimal", "1e3", Decimal(1000)),
        ("Decimal", parse_json("0.12345678901234567890"), Decimal("0.12345678901234567890")),
        ("Float", 1, 1.0),
        ("Int", parse_json("3.0"), 3),
        ("Int", 3.0, 3),
        ("Tree", {"name": "a", "kids": None}, {"name": "a"}),
    ],
)
async def test_other_spellings_are_converted(identity, run, type_, value, expected):
    assert repr(await run(identity(type_), value)) == repr(expected)


UNSTORABLE = {
    "large Int": ("Int", 2**63, "64-bit"),
    "large Int in Json": ("Json", [2**64], "64-bit"),
    "inexact Int": ("Int", 1e17, "expected an Int"),
    "large Float": ("Float", 10**400, "finite"),
    "NaN": ("Json", {"a": float("nan")}, "finite"),
    "large Decimal": ("Decimal", "1e5000", "at most 1000 digits"),
    "surrogate": ("String", "a\ud800", "surrogate"),
    "surrogate in a key": ("Json", {"\ud800": 1}, "surrogate"),
    "surrogate in a field": ("Tree", {"\ud800": 1}, "unknown field"),
    "number as a key": ("Json", {1: 1}, "strings as keys"),
    "deep": ("Json", nested(200), "nested more than 100"),
}


@pytest.mark.parametrize(("type_", "value", "message"), UNSTORABLE.values(), ids=UNSTORABLE)
async def test_what_cannot_be_stored_is_refused(identity, run, type_, value, message):
    with pytest.raises(RunFailed) as raised:
        await run(identity(type_), value)
    assert message.encode() in raised.value.message.encode()


def test_descriptions_reach_the_schema(identity):
    schema = schema_of(identity("Tree"))
    assert schema["description"] == "A family."
    assert schema["properties"]["age"]["description"] == "In years."
