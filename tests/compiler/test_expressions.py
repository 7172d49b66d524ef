"""What expressions mean, seen by running them."""

from decimal import Decimal

import pytest

from mas_actors import RunFailed

DECLARATIONS = """enum Mood { Glad Sad }
schema Point { x: Decimal  label: String optional }
schema In { n: Int  d: Decimal  f: Float  s: String  mood: Mood  xs: List<Int>  j: Json
  absent: Int optional  nil: Nullable<Int>  nowhere: Nullable<Point>  point: Point }
"""
INPUT = {
    "n": 7,
    "d": "0.10",
    "f": 0.5,
    "s": "né",
    "mood": "Sad",
    "xs": [3, 1, 2],
    "j": {"a": [1, True]},
    "nil": None,
    "nowhere": None,
    "point": {"x": "1"},
}
LONG = "1234567890123456789012345678901234567890"


@pytest.fixture
def evaluate(mail, run):
    def value_of(type_, expression):
        source = f"workflow W {{ input In output {type_} finish with {expression} }}"
        return run(mail(DECLARATIONS + source), INPUT)

    return value_of


@pytest.mark.parametrize(
    ("type_", "expression", "expected"),
    [
        ("Int", "1 + 2 * 3 - 4 - -1", 4),
        ("List<Int>", "[7 / 2, -7 / 2, -7 % 2, -input.n, input.n -1]", [3, -3, -1, -7, 6]),
        ("Int", "-9223372036854775808", -(2**63)),
        ("Bool", "not 1 > 2 and false or true", True),
        ("List<Bool>", "[false and 1 / 0 == 1, true or 1 / 0 == 1]", [False, True]),
        ("Int", "if true then 1 else 1 / 0", 1),
        ("Decimal", "input.n", Decimal(7)),
        ("Float", "input.n", 7.0),
        ("List<Decimal>", "input.xs + [0.5]", [Decimal(3), Decimal(1), Decimal(2), Decimal("0.5")]),
        ("Decimal", "input.d + 0.20", Decimal("0.30")),
        ("Decimal", "input.n / 2.0", Decimal("3.5")),
        ("Decimal", "1.0 / 3", Decimal("0." + "3" * 34)),
        ("Decimal", f"{LONG}.5 + 0.01", Decimal(f"{LONG}.51")),
        ("Decimal", f"-({LONG}.5) * 1", Decimal(f"-{LONG}.5")),
        ("Decimal", f"{LONG}.5 % 2", Decimal("0.5")),
        ("Decimal", "-1.5 * 0", Decimal("0.0")),
        ("Float", "0.25 + input.f * 2", 1.25),
        ("Bool", "1.0 / 4 < input.f", True),
        ("Bool", "(if true then 0.5 else -0.5) == input.f", True),
        ("List<Bool>", '[1 == 1.00, "a" < "b", input.xs == [3, 1, 2]]', [True] * 3),
        ("List<Bool>", '[input.mood == Mood.Sad, "Glad" != input.mood]', [True] * 2),
        ("List<Bool>", "[input.nil == null, input.point == Point { x: 1.0 }]", [True] * 2),
        ("List<Bool>", "[2 in input.xs, input.mood in [Mood.Glad]]", [True, False]),
        ("List<Bool>", "[2.0 in input.xs, input.nil in input.xs]", [True, False]),
        ("List<Int>", "[input.absent ?? 1, input.nil ?? input.absent ?? 2]", [1, 2]),
        ("Decimal", "input.nowhere.x ?? 2", Decimal(2)),
        ("Decimal", "input.n ?? 0.5", Decimal(7)),
        ("Int", "input.nil ?? 1 + 2", 3),
        ("Point", "Point { x: 1, label: input.point.label }", {"x": Decimal(1)}),
        ("Nullable<Int>", "if false then 1 else null", None),
        ("Json", '[1, "a", null, 0.5, input.j]', [1, "a", None, 0.5, {"a": [1, True]}]),
        ("String", 'input.s + "e"', "née"),
        ("String", 'f"{input.d} {input.mood} {true} {input.nil} {{x}}"', "0.10 Sad true null {x}"),
        ("String", 'f"{input.xs}\\n{f"{"a"}"}"', "[3,1,2]\na"),
        ("String", 'f"""a "{input.n}"\n"""', 'a "7"\n'),
        ("List<Int>", "[len(input.s), len([]), sum(input.xs), sum([])]", [2, 0, 6, 0]),
        ("List<Int>", "[min(input.xs), max(1, input.n), input.xs[2]]", [1, 7, 2]),
        ("Decimal", "sum([input.d, 1])", Decimal("1.10")),
        ("String", 'join(["a", input.s], ", ")', "a, né"),
    ],
)
async def test_value(evaluate, type_, expression, expected):
    # Unlike `==`, this tells 7 from 7.0, and 0.3 from 0.30.
    assert repr(await evaluate(type_, expression)) == repr(expected)


@pytest.mark.parametrize(
    ("type_", "expression", "cause"),
    [
        ("Int", "9223372036854775807 + input.n", "overflow"),
        ("Int", "-9223372036854775808 / -1", "overflow"),
        ("Int", "-(-9223372036854775808)", "overflow"),
        ("Int", "sum([9223372036854775807, 1])", "overflow"),
        ("Float", f"input.f * {'9' * 300}.0 * {'9' * 300}.0", "overflow"),
        ("Decimal", f"{'9' * 600}.0 * {'9' * 600}.0", "overflow"),
        ("Int", "input.n / 0", "division by zero, in `input.n / 0`"),
        ("Decimal", "input.d % 0", "division by zero"),
        ("Float", "input.f / 0", "division by zero"),
        ("Int", "input.xs[3]", "bad index"),
        ("Int", "input.xs[-1]", "bad index"),
        ("Int", "input.xs[3] ?? 0", "bad index"),
        ("Int", "input.absent", "`input.absent` is absent"),
        ("Decimal", "input.nowhere.x", "`input.nowhere` is null"),
    ],
    ids=lambda text: text[:30],
)
async def test_failure_is_named(evaluate, type_, expression, cause):
    with pytest.raises(RunFailed) as raised:
        await evaluate(type_, expression)
    assert raised.value.code == "TMAS2004"
    assert cause in raised.value.message


@pytest.mark.parametrize(
    "expression",
    [
        'input.n + §"a"',
        "input.d + §input.f",
        "input.nil + §input.s",
        "§input.nil + 1",
        "§true < false",
        "not §1",
        "§input.s[0]",
        "input.xs[§0.5]",
        "len(§1)",
        "§len()",
        '§sum(["a"])',
        "§input.s in input.xs",
    ],
)
def test_ill_typed(assert_errors, expression):
    source = f"workflow W {{ input In output Int let x = {expression} finish with 1 }}"
    assert_errors("SEM", DECLARATIONS + source)
