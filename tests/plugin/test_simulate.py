"""Scripted models, answers and skipped time."""

import enum
import socket
import sqlite3
from contextlib import closing, suppress
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path

import pytest

from mas_actors import (
    Agent,
    Limits,
    Model,
    ModelError,
    ModelReply,
    Provider,
    RunFailed,
    allow,
    ask,
    each,
    receive,
    sleep,
    tool,
    try_,
    workflow,
)
from mas_actors.testing import Fault, Violation, use


class Size(enum.Enum):
    SMALL = "Small"
    LARGE = "Large"


@dataclass
class Quote:
    size: Size
    price: Decimal


@tool
def book(day: str, price: Decimal) -> str:
    return f"booked {day}"


clerk = Agent(
    "Clerk",
    provider=Provider("Main", "openai"),
    model="a model with no known price",
    output=Quote,
    tools=[allow(book, approve=True)],
)


@workflow(limits=Limits(cost="1"))
def quoting(wish: str) -> Quote:
    return clerk(wish)


QUOTE = Quote(Size.LARGE, Decimal("9.90"))
MONDAY, FRIDAY = (use(book, day=day, price=Decimal("9.90")) for day in ("Monday", "Friday"))


async def test_typed_replies_tool_calls_and_approvals_from_an_async_test(simulate):
    replies = {clerk: [ModelError("busy", retry_after=60), [MONDAY, FRIDAY], QUOTE]}
    trial = simulate(quoting, "a room", replies=replies, answer={book: (False, True)})
    assert trial.output == QUOTE
    assert trial.calls_to(book) == [{"day": "Friday", "price": Decimal("9.90")}]
    assert trial.requests[0].messages[0].text == "wish: a room"
    refused, booked = trial.requests[-1].messages[-2:]
    assert (refused.is_error, booked.content) == (True, '"booked Friday"')
    assert trial.seconds >= 60


def test_a_request_that_a_crash_lost_gets_the_same_reply(simulate):
    given = {"replies": {"Clerk": [MONDAY, QUOTE]}, "answer": {"book": True}}
    points = range(1, simulate(quoting, "", **given).points + 1)
    trials = [simulate(quoting, "", **given, faults=[Fault("crash before", at)]) for at in points]
    assert {len(trial.calls_to(book)) for trial in trials} == {1}
    assert max(len(trial.requests) for trial in trials) == 3


def test_a_function_replies_to_agents_that_work_at_once(simulate):
    echo = Agent("Echo", provider="Host", model="m")

    @workflow
    def echoing(words: list[str]) -> list[str]:
        return each(words, lambda word: echo(word=word), max=3, concurrency=3)

    replies = {echo: lambda request: request.messages[0].text.upper()}
    assert simulate(echoing, ["a", "b"], replies=replies).output == ["WORD: A", "WORD: B"]


@workflow
def patient(name: str) -> str:
    sleep("30d")
    first, second = receive(str, "news"), receive(str, "news")
    age = try_(lambda: ask(int, f"How old is {name}?", name="age", expires="2d"), lambda _: 0)
    return f"{first} {second} {age}"


def test_time_is_skipped_and_what_is_unanswered_expires(simulate):
    trial = simulate(patient, "Ann", answer={"news": ("a", "b")})
    assert (trial.output, round(trial.seconds / 86400)) == ("a b 0", 32)
    answer = {"news": "a", "age": lambda pending: len(pending.prompt)}
    assert simulate(patient, "Ann", answer=answer).output == "a a 15"


def test_a_run_that_ends_otherwise_than_expected_fails_the_test(simulate):
    with pytest.raises(Violation, match=r"is waiting.*\nit waits for signal at `.*`: 'news'"):
        simulate(patient, "Ann", answer={"news": ("a",)})
    trial = simulate(quoting, "", replies={clerk: [ModelError("down")]}, expect="failed")
    with pytest.raises(RunFailed, match="down"):
        _ = trial.output
    with pytest.raises(ValueError, match="did you mean `book`"):
        trial.calls_to("boook")


def test_a_rejected_reply_is_explained(simulate):
    with pytest.raises(Violation, match=r"needs reply 2 at `Clerk/turn\[2\]`.* cannot be used"):
        simulate(quoting, "", replies={clerk: [{"size": "Huge"}]}, expect="failed")


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"replies": {"Clark": []}}, "did you mean `Clerk`"),
        ({"replies": {clerk: "text"}}, "as a list"),
        ({"replies": {clerk: [object()]}}, "cannot reply with"),
        ({"answer": {"bok": True}}, "did you mean `book`"),
        ({"world": {}}, "fresh fake"),
        ({"world": dict, "deps": {}}, "not both"),
        ({"effects": len}, "give that too"),
        ({"reply": {}}, "`reply` is unknown"),
        ({"answers": {}}, "did you mean `answer`"),
        ({"mcp": {}}, "no MCP server"),
        ({"expect": "complete"}, "did you mean `completed`"),
    ],
)
def test_a_mistake_in_the_test_is_named(simulate, options, complaint):
    with pytest.raises((TypeError, ValueError), match=complaint):
        simulate(quoting, "", **options)


def shrugging_off(step):
    @workflow
    def careless(text: str) -> str:
        return try_(lambda: step(text), lambda _: "never mind")

    return careless


def test_only_a_client_that_the_test_gives_is_asked(simulate):
    asked = []

    class Client:
        async def complete(self, request):
            asked.append(request.model)
            if request.model == "first":
                raise ModelError("down")
            return ModelReply("hello")

    own = Agent("Own", provider=Client(), model="own")
    with pytest.raises(Violation, match=r"agent `Own` needs reply 1 .* has none"):
        simulate(shrugging_off(own), "")
    given = Agent("Given", provider="Host", model="first", fallback=Model(Client(), "second"))
    with pytest.raises(Violation, match="agent `Given` needs reply 1"):
        simulate(shrugging_off(given), "", providers={"Host": Client()})
    assert asked == ["first"]

    one, other = (Agent(name, provider="Host", model=name) for name in ("One", "Other"))
    both = shrugging_off(lambda text: other(one(text)))
    assert simulate(both, "", providers={"Host": Client()}, replies={one: ["hi"]}).output == "hello"


def test_a_failed_assertion_in_a_tool_cannot_be_caught(simulate):
    @tool(effect="read")
    def strict(text: str) -> str:
        assert text == "right"
        return text

    with pytest.raises(Violation, match="an assertion failed in `strict`"):
        simulate(shrugging_off(strict), "wrong")


def test_a_tool_reaches_no_server_unless_the_test_says_so(simulate):
    @tool
    def connect(text: str) -> str:
        with suppress(OSError), socket.socket() as client:
            client.connect(server.getsockname())
        return "done"

    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        with pytest.raises(Violation, match=r"`connect` at .* tried to connect to \('127"):
            simulate(shrugging_off(connect), "")
        with pytest.raises(BlockingIOError):
            server.accept()
        simulate(shrugging_off(connect), "", sealed=False)
        server.settimeout(60)
        server.accept()[0].close()


def test_a_tool_opens_only_temporary_sqlite_files(simulate, monkeypatch, tmp_path):
    @tool
    def store(path: str) -> str:
        with closing(sqlite3.connect(path)):
            return "opened"

    Path("scratch").mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "scratch"))
    for path in (":memory:", "scratch/fake.db"):
        assert simulate(shrugging_off(store), path).output == "opened"
    with pytest.raises(Violation, match=r"tried to open the database 'shop\.db'"):
        simulate(shrugging_off(store), "shop.db")
    assert not Path("shop.db").exists()
