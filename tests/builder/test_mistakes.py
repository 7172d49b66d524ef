"""Each mistake is reported at its own Python line, with the right spelling."""

import inspect
import json
import shutil
import subprocess
import sys
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import pydantic
import pytest

from mas_actors import (
    Agent,
    CompileError,
    Limits,
    ask,
    each,
    loop,
    or_else,
    parallel,
    select,
    sleep,
    tool,
    when,
    workflow,
)
from support import ROOT


@dataclass
class Ticket:
    total: int
    tags: list[str]
    note: str | None


@tool
def pay(amount: int) -> str:
    return "paid"


@tool(effect="read")
def find(total: int) -> str | None:
    return None


@tool(effect="read")
def now() -> datetime:
    return datetime.now()


MISTAKES = [
    (lambda t: sleep(f"{t.total}s"), "TMAS1011", "switch"),
    (lambda t: "a" if t.total in {1, 2} else "b", "TMAS1011", "contains(["),
    (lambda t: {1: "a"}.get(t.total, "b"), "TMAS1011", "switch("),
    (lambda t: "none" if find(t.total) is None else "some", "TMAS1011", "or_else("),
    (lambda t: "none" if (found := find(1)) is None else found, "TMAS1011", "or_else("),
    (lambda t: "text" if isinstance(t.note, str) else "none", "TMAS1011", "or_else("),
    (lambda t: f"{t.total}"[:100], "TMAS1011", "in a tool"),
    (lambda t: f"{t.note}".strip(), "TMAS1011", "in a tool"),
    (lambda t: f"a {t.note}".replace("x", "y"), "TMAS1011", "in a tool"),
    (lambda t: "a" if "urgent" in f"{t.note}" else "b", "TMAS1011", "in a tool"),
    (lambda t: select(t.total > 1, pay(1), pay(2)), "TMAS1011", "when(condition"),
    (lambda t: or_else(t.note, pay(2)), "TMAS1011", "when(condition"),
    (lambda t: pay(abs(t.total)), "TMAS1011", "in a tool"),
    (lambda t: select(now() > now(), "a", "b"), "TMAS1011", "in a tool"),
    (lambda t: t.nte, "TMAS1004", "did you mean `note`?"),
    (lambda t: "a" if t.total > 1 else "b", "TMAS1011", "when(condition"),
    (lambda t: t.total > 1 and t.total < 5, "TMAS1011", "`&`"),
    (lambda t: [tag for tag in t.tags], "TMAS1011", "each(items"),  # noqa: C416
    (lambda t: len(t.tags), "TMAS1011", "length(value)"),
    (lambda t: "x" in t.tags, "TMAS1011", "contains(items"),
    (lambda t: range(t.total), "TMAS1011", "in a tool"),
    (lambda t: t.note.upper(), "TMAS1011", "in a tool"),
    (lambda t: "none" if t.note is None else "some", "TMAS1011", "or_else("),
    (lambda t: f"{t.total:.2f}", "TMAS1011", "format it in a tool"),
    (lambda t: pay(t.total / 2), "TMAS1011", "a // b"),
    (lambda t: when(t.total > 1, pay(1), pay(2)), "TMAS1011", "lambda"),
    (lambda t: pay(amout=1), "TMAS1011", "it takes (amount)"),
    (lambda t: pay(object()), "TMAS1011", "use plain values"),
    (lambda t: pay(t.totl), "TMAS1004", "did you mean `total`?"),
    (lambda t: pay(t.tags), "TMAS1004", "`Int`"),
    (lambda t: pay.using(retry=1)(1), "TMAS1011", 'effect="idempotent"'),
    (lambda t: each(t.tags, lambda tag: tag, max=0)[0], "TMAS1007", "raise it"),
]


@pytest.mark.parametrize(("body", "code", "hint"), MISTAKES)
def test_a_mistake_names_its_line_and_its_remedy(body, code, hint):
    with pytest.raises(CompileError) as raised:

        @workflow
        def broken(ticket: Ticket) -> str:
            return body(ticket)

    [diagnostic] = raised.value.diagnostics
    assert (diagnostic.code, diagnostic.span.line) == (code, inspect.getsourcelines(body)[1])
    assert diagnostic.span.source.path == __file__
    assert hint in diagnostic.hint


def test_the_carets_are_under_the_python_expression():
    with pytest.raises(CompileError) as raised:

        @workflow
        def broken(ticket: Ticket) -> str:
            return pay(amount=ticket.totl)

    source, carets = str(raised.value).splitlines()[1:3]
    assert source[carets.index("^") :][: carets.count("^")] == "ticket.totl"


def refusal(body):
    with pytest.raises(CompileError) as raised:

        @workflow
        def broken(ticket: Ticket) -> str:
            return body(ticket)

    return str(raised.value)


def test_text_that_was_changed_after_formatting_is_refused():
    assert "unchanged" in refusal(lambda t: f"total {t.total}".upper())
    assert "unchanged" in refusal(lambda t: Agent("A", provider="P", model="m", system=f"{t}")())


def test_text_that_was_escaped_after_formatting_is_refused():
    assert "unchanged" in refusal(lambda t: json.dumps({"q": f"hi {t.total}"}))


def test_a_branch_cannot_change_python_values():
    def appending(ticket):
        flags = []
        when(ticket.total > 100, lambda: flags.append("fraud"))
        return "".join(flags)

    def counting(ticket):
        count = 0

        def bump():
            nonlocal count
            count += 1

        each(ticket.tags, lambda tag: bump(), max=3)
        return str(count)

    def setting(ticket):
        draft = Ticket(0, [], None)
        when(ticket.total > 100, lambda: setattr(draft, "note", "big"))
        return draft.note

    assert "changes `flags`" in refusal(appending)
    assert "changes `count`" in refusal(counting)
    assert "changes `draft`" in refusal(setting)


def test_a_return_in_a_branch_is_not_an_early_return():
    def body(ticket):
        when(ticket.total > 100, lambda: "too big")
        return pay(ticket.total)

    assert "leaves only its branch" in refusal(body)


def test_pythons_own_tests_and_handlers_are_found_in_helpers():
    def describe(note):
        return "none" if note is None else "some"

    def matching(ticket):
        match ticket.note:
            case None:
                return "none"
        return "some"

    def catching(ticket):
        try:
            return pay(ticket.total)
        except ValueError:
            return "fallback"

    assert "cannot test it" in refusal(lambda t: describe(t.note))
    assert "cannot test it" in refusal(matching)
    assert "try_(" in refusal(catching)


def test_a_union_of_classes_is_refused():
    @dataclass
    class Other:
        name: str

    assert "union of classes" in refusal(lambda t: ask(Ticket | Other, "Which?"))


def test_a_value_cannot_leak_into_another_workflow():
    def body(ticket):
        @workflow
        def inner(other: Ticket) -> str:
            return pay(ticket.total)

    assert "belongs to another workflow" in refusal(body)


def test_a_loop_is_continued_with_again_and_never_across_parallel_work():
    @loop(max=2)
    def recursive(n: int) -> str:
        return recursive(n + 1)

    @loop(max=2)
    def crossing(n: int) -> str:
        return parallel(lambda: crossing.again(n), lambda: pay(n))[1]

    assert "recursive.again(" in refusal(lambda t: recursive(1))
    assert "cannot cross" in refusal(lambda t: crossing(1))


def test_two_tools_cannot_share_a_name():
    other = tool(name="pay")(lambda amount: "free")
    assert "two different tools are named `pay`" in refusal(lambda t: pay(1) + other(1))


def test_a_contract_cannot_call():
    checked = tool(name="checked", require_input=lambda input: pay(1) == "paid")(lambda: "x")
    assert "can only compute" in refusal(lambda t: checked())


def test_options_of_the_wrong_type_are_refused():
    assert "/limits/time" in refusal(lambda t: pay.using(limits=Limits(time=5))(1))


def test_a_class_that_checks_itself_is_neither_built_early_nor_asked_for():
    @dataclass
    class Cents:
        amount: int

        def __post_init__(self):
            self.amount *= 100

    class Bounded(pydantic.BaseModel):
        amount: int = pydantic.Field(le=100)

    assert "record(Cents" in refusal(lambda t: Cents(t.total))
    assert "use a plain class" in refusal(lambda t: ask(list[Bounded], "How much?"))


def test_a_workflow_must_be_a_plain_annotated_function():
    async def awaited(n: int) -> int:
        return n

    with pytest.raises(CompileError, match="plain `def`"):
        workflow(awaited)
    with pytest.raises(CompileError, match="lacks a type"):
        workflow(lambda n: n)


TYPED = """\
from dataclasses import dataclass
from mas_actors import Agent, Engine, ToolContext, each, tool, workflow

@dataclass
class Order:
    id: str
    lines: list[int]

@tool(effect="read")
async def fetch(ctx: ToolContext, id: str) -> Order: return Order(id, [])

judge = Agent("Judge", provider="Main", model="m", output=Order)

@workflow
def review(id: str) -> list[int]:
    order = fetch(id)
    fetch(order.lines)  # wrong
    fetch(ident=id)  # wrong
    judge(order).total  # wrong
    each(order.lines, lambda line: line.upper(), max=3)  # wrong
    return each(judge(order).lines, lambda line: line + 1, max=3)

async def main(engine: Engine) -> None:
    lines: list[int] = await engine.run(review, "A1")
    text: str = await engine.run(review, "A1")  # wrong
    await engine.run(review, 7)  # wrong
"""


@pytest.mark.parametrize(
    "checker",
    [
        ["mypy", "--strict"],
        pytest.param(
            ["pyright", "--pythonpath", sys.executable],
            marks=pytest.mark.skipif(not shutil.which("node"), reason="pyright needs Node.js"),
        ),
    ],
    ids=["mypy", "pyright"],
)
def test_type_checkers_catch_a_wrong_field_or_argument(checker, monkeypatch):
    monkeypatch.setenv("MYPY_CACHE_DIR", str(ROOT / ".mypy_cache/users"))
    monkeypatch.setenv("PYRIGHT_PYTHON_IGNORE_WARNINGS", "1")
    Path("program.py").write_text(TYPED)
    command = [sys.executable, "-m", *checker, "program.py"]
    report = subprocess.run(command, capture_output=True, text=True).stdout
    errors = [line for line in report.splitlines() if "program.py:" in line and " error" in line]
    flagged = {int(line.partition("program.py:")[2].partition(":")[0]) for line in errors}
    wrong = {n for n, line in enumerate(TYPED.splitlines(), 1) if line.endswith("# wrong")}
    assert flagged == wrong, report
