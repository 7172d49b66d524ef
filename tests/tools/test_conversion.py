"""Arguments become what their annotations say, and results become plain values."""

from __future__ import annotations

import io
from dataclasses import dataclass
from datetime import UTC, date, datetime
from decimal import Decimal
from enum import Enum, IntEnum, StrEnum, auto
from pathlib import Path
from types import MappingProxyType
from typing import TYPE_CHECKING, Annotated, Any, Literal, NamedTuple, TypedDict
from uuid import UUID

import attrs
import pydantic
import pytest

from mas_actors import Engine, RunFailed

if TYPE_CHECKING:
    from mas_actors import ToolContext


class Colour(Enum):
    RED = "Red"
    GREEN = "Green"


class Lettered(StrEnum):
    Green = "Green"


class Numbered(IntEnum):
    Red = auto()
    Green = auto()


@dataclass
class DataLine:
    price: Decimal
    colour: Colour
    day: date
    note: str | None = None


@attrs.frozen
class AttrsLine:
    price: Decimal
    colour: Colour
    day: date


class ModelLine(pydantic.BaseModel):
    price: Decimal = pydantic.Field(gt=0)
    colour: Colour
    day: date


class DictLine(TypedDict):
    price: Decimal
    colour: Colour
    day: date


class Point(NamedTuple):
    x: int
    y: int


class Totalled(pydantic.BaseModel):
    @pydantic.computed_field
    def total(self) -> int:
        return 3


DAY = date(2027, 1, 2)
LINE = {"price": Decimal("1.10"), "colour": "Red", "day": "2027-01-02"}
FIELDS = {"price": Decimal("1.10"), "colour": Colour.RED, "day": DAY}


def echo(annotation, received):
    def work(value):
        received.append(value)
        return {"value": value}

    work.__annotations__["value"] = annotation
    return work


@pytest.mark.parametrize(
    ("annotation", "declared", "plain", "held"),
    [
        ("Decimal", "Decimal", Decimal("1.10"), Decimal("1.10")),
        ("float", "Decimal", Decimal("1.5"), 1.5),
        ("str", "Decimal", Decimal("0.00000001"), "0.00000001"),
        ("date", "String", "2027-01-02", DAY),
        ("date | None", "Nullable<String>", None, None),
        ("datetime", "String", "2027-01-02T00:00:00+00:00", datetime(2027, 1, 2, tzinfo=UTC)),
        ("UUID", "String", str(UUID(int=1)), UUID(int=1)),
        ("Path", "String", "a b", Path("a b")),
        ("Colour", "Colour", "Green", Colour.GREEN),
        ("Lettered", "Colour", "Green", Lettered.Green),
        ("dict[Colour, int]", "Json", {"Red": 1}, {Colour.RED: 1}),
        ("Numbered", "Colour", "Green", Numbered.Green),
        (Literal["Red", "Green"], "Colour", "Red", "Red"),
        (Annotated[date, "when"], "String", "2027-01-02", DAY),
        ("set[int]", "List<Int>", [1], {1}),
        ("tuple[date, ...]", "List<String>", ["2027-01-02"], (DAY,)),
        ("dict[str, date]", "Json", {"on": "2027-01-02"}, {"on": DAY}),
        ("int | str", "Json", "7", "7"),
        (Any, "Line", LINE, LINE),
        ("dict", "Line", LINE, LINE),
        ("DataLine", "Line", LINE, DataLine(**FIELDS)),
        ("AttrsLine", "Line", LINE, AttrsLine(**FIELDS)),
        ("DictLine", "Line", LINE, FIELDS),
        ("list[ModelLine]", "List<Line>", [LINE], [ModelLine(**FIELDS)]),
    ],
)
async def test_a_value_goes_there_and_back(call, annotation, declared, plain, held):
    received = []
    assert await call(echo(annotation, received), plain, declared, declared) == plain
    assert repr(received) == repr([held])


@pytest.mark.parametrize(
    ("annotation", "declared", "value"),
    [
        ("date", "String", "tomorrow"),
        ("ModelLine", "Line", LINE | {"price": -1}),
        ("str", "Nullable<String>", None),
        ("bool", "Nullable<Bool>", None),
        ("list[str]", "List<Nullable<String>>", [None]),
        ("bool", "Json", "false"),
        ("int", "Json", 2.7),
        ("float", "Json", True),
        ("str", "Json", {"a": 1}),
    ],
)
async def test_an_argument_that_does_not_fit_is_never_forced(call, annotation, declared, value):
    received = []
    with pytest.raises(RunFailed, match="`value`"):
        await call(echo(annotation, received), value, declared, declared)
    assert received == []


async def test_an_import_for_type_checkers_spoils_no_other_annotation(call):
    def work(value: date, ctx: ToolContext) -> dict:
        return {"value": value.year + ctx.attempt}

    assert await call(work, "2027-01-02", "String") == 2028


async def test_a_result_is_read_by_its_values_and_not_its_annotations(call):
    @dataclass
    class Local:
        value: DataLine
        unresolvable: Local | None = None

    loosely_typed = Local(DataLine("1.10", "Red", "2027-01-02"))
    assert await call(lambda value: loosely_typed, gives="Line") == LINE


@pytest.mark.parametrize(
    ("returned", "plain"),
    [(MappingProxyType({"on": DAY}), {"on": "2027-01-02"}), (Totalled(), {"total": 3})],
)
async def test_other_mappings_and_computed_fields_are_results_too(call, returned, plain):
    assert await call(lambda value: {"value": returned}, gives="Json") == plain


@pytest.mark.parametrize(
    ("returned", "gives", "message"),
    [
        ({"file": io.StringIO()}, "Json", "`value.file`.*StringIO"),
        ({"grid": {Point(0, 1): 2}}, "Json", "`value.grid`.*strings as keys"),
        ([1.0, float("nan")], "List<Float>", r"`value\[1\]`.*finite"),
        (2**63, "Int", "`value`.*64-bit"),
        (True, "Int", "`value`: expected an Int"),
        (b"raw", "String", "`value`.*bytes"),
        ("\ud800", "String", "`value`.*surrogate"),
        (DataLine(Decimal(1), Colour.RED, None), "Line", "`value.day`: expected a String"),
    ],
)
async def test_a_result_that_cannot_be_stored_is_named_by_field(call, returned, gives, message):
    with pytest.raises(RunFailed, match=message) as failed:
        await call(lambda value: {"value": returned}, gives=gives)
    assert (failed.value.code, failed.value.path) == ("TMAS2004", "work")


async def test_a_result_that_contains_itself_is_refused(call):
    endless = {}
    endless["value"] = endless
    with pytest.raises(RunFailed, match="contains itself"):
        await call(lambda value: endless, gives="Json")


async def test_a_tool_that_changes_its_arguments_changes_nothing_in_the_run(mail, db):
    def Spoil(rows):
        rows[0].clear()

    workflow = mail("""
        tool Spoil { input { rows: List<List<Int>> } output {} }
        workflow Main {
          input List<List<Int>>  output List<List<Int>>
          step spoil { call Spoil { rows: input } save as nothing }
          finish with input
        }""")
    async with Engine(db, tools=[Spoil]) as engine:
        assert await engine.run(workflow, [[1, 2]]) == [[1, 2]]
