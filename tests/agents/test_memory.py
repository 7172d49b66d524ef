"""Conversations that outlast their runs, on both databases."""

import asyncio
import itertools

import pytest

from mas_actors import Agent, Engine, ModelError, RunFailed, RunWaiting, UserMessage, workflow
from mas_stores import Unavailable
from support.clients import Model, calling, results_in, said_by_user
from support.command import mas
from support.engine_store import Crash, faulty


@pytest.fixture
def db(either_db):
    return either_db


@pytest.fixture
def chat(mail):
    def compile_chat(agent="", tools="allow Look"):
        return mail(f"""
            provider Main {{ type host }}
            schema Said {{ by: String  text: String }}
            tool Look {{ input {{ size: Int optional }} output String effect read }}
            agent Friend {{ provider Main  model "m1"  output String  tools {{ {tools} }} {agent} }}
            workflow Chat {{
              input Said  output String
              step talk {{ agent Friend context {{ t: input.text }} memory input.by save as reply }}
              finish with reply
            }}""")

    return compile_chat


def recounting():
    """Answers with all that the user has said. Before that, it calls a tool if told to look."""

    def reply(request):
        said = [text.removeprefix("t: ") for text in said_by_user(request)]
        if said[-1] == "fail":
            raise ModelError("no")
        if said[-1].startswith("look") and isinstance(request.messages[-1], UserMessage):
            return calling("Look", '{"size": 300}', opaque="thoughts")
        return ",".join(said)

    return Model(reply)


def ann(text):
    return {"by": "ann", "text": text}


async def test_a_key_continues_its_own_conversation_across_engines(chat, engine_with):
    model = recounting()
    for given, expected in [
        (ann("look"), "look"),
        ({"by": "bob'; --", "text": "other"}, "other"),
        (ann("look again"), "look,look again"),
    ]:
        async with engine_with(model) as engine:
            assert await engine.run(chat(), given) == expected
    assert len(results_in(model.requests[-1])) == 2
    assert [m.opaque for m in model.requests[-1].messages if hasattr(m, "opaque")] == [
        None,
        None,
        "thoughts",
    ]


async def test_a_failed_step_adds_nothing_and_an_empty_key_is_refused(chat, engine_with):
    async with engine_with(recounting()) as engine:
        with pytest.raises(RunFailed, match="no"):
            await engine.run(chat(), ann("fail"))
        with pytest.raises(RunFailed, match="key of `memory` is empty"):
            await engine.run(chat(), {"by": "", "text": "a"})
        assert await engine.run(chat(), ann("b")) == "b"


@pytest.mark.parametrize("when", ["before", "after"])
async def test_turns_are_added_exactly_once_whatever_commit_is_lost(chat, engine_with, db, when):
    for commit in itertools.count(1):
        said = {"by": f"user {commit}", "text": "look"}
        async with faulty(db) as store, engine_with(recounting(), store=store) as engine:
            store.crash(when, lambda _, store=store, commit=commit: store.writes == commit)
            try:
                await engine.run(chat(), said, run_id=said["by"])
                break
            except Crash:
                pass
        async with engine_with(recounting()) as engine:
            assert await engine.run(chat(), said, run_id=said["by"]) == "look"
            assert await engine.run(chat(), said | {"text": "b"}) == "look,b"
    assert commit > 3


async def test_concurrent_runs_in_two_engines_lose_nothing(chat, engine_with):
    texts, talk = [f"look {number}" for number in range(20)], chat()
    async with engine_with(recounting()) as one, engine_with(recounting()) as two:
        engines = itertools.cycle([one, two])
        await asyncio.gather(*(next(engines).run(talk, ann(text)) for text in texts))
        assert sorted((await one.run(talk, ann("z"))).split(",")) == sorted([*texts, "z"])


async def test_a_step_that_wakes_sees_the_history_that_it_began_from(chat, engine_with):
    gated = chat(tools="allow Look approve")
    async with engine_with(recounting()) as engine:
        await engine.run(gated, ann("a"))
        with pytest.raises(RunWaiting):
            await engine.run(gated, ann("look"), run_id="r1")
        await engine.run(gated, ann("b"))
        await engine.respond("r1", {"approved": True})
        assert await engine.resume("r1") == "a,look"
        assert await engine.run(gated, ann("c")) == "a,b,look,c"


async def test_forgetting_also_stops_a_step_under_way_from_remembering(chat, engine_with):
    gated = chat(tools="allow Look approve")
    async with engine_with(recounting()) as engine:
        await engine.run(gated, ann("a"))
        await engine.run(gated, {"by": "bob", "text": "his"})
        with pytest.raises(RunWaiting):
            await engine.run(gated, ann("look"), run_id="r1")
        assert await engine.forget("ann") == 1
        assert await engine.run(gated, ann("b")) == "b"
        await engine.respond("r1", {"approved": True})
        assert await engine.resume("r1") == "look"
        assert await engine.run(gated, ann("c")) == "b,c"
        assert await engine.run(gated, {"by": "bob", "text": "own"}) == "his,own"


async def test_the_command_line_forgets(chat, engine_with, db):
    async with engine_with(recounting()) as engine:
        await engine.run(chat(), ann("a"))
        assert mas("forget", "ann", "--db", db).json == {"forgotten": 1}
        assert await engine.run(chat(), ann("b")) == "b"


async def test_a_long_memory_is_trimmed_and_each_run_stores_only_its_own(chat, engine_with, db):
    model, talk, written = recounting(), chat("history 5000"), []
    async with faulty(db) as store, engine_with(model, store=store) as engine:
        for number in range(30):
            before = store.bytes_written
            said = await engine.run(talk, ann(f"look{number}"))
            written.append(store.bytes_written - before)
    assert said.endswith("look27,look28,look29")
    assert "look0" not in said
    assert written[-1] < 1.5 * written[0]


async def test_an_outage_while_recalling_is_waited_out(chat, engine_with, db):
    async with faulty(db) as store, engine_with(recounting(), store=store) as engine:
        await engine.run(chat(), ann("a"))

        async def down(*arguments):
            del store.memories.read
            raise Unavailable("the database is down")

        store.memories.read = down
        assert await engine.run(chat(), ann("b")) == "a,b"


async def test_a_later_step_of_the_same_run_remembers_an_earlier_one(db):
    friend = Agent("Friend", provider=recounting(), model="m1")

    @workflow
    def twice(user: str) -> str:
        friend(t="a", memory=user)
        return friend(t="b", memory=user)

    async with Engine(db) as engine:
        assert await engine.run(twice, "ann") == "a,b"


async def test_a_simulated_model_takes_no_remembered_turn_for_its_own(mail, db):
    echo = mail("""
        provider Main { type simulated }
        tool Echo { input { t: String } output String effect read }
        agent Friend { provider Main  model "m1"  output String  tools { allow Echo } }
        workflow Chat {
          input String  output String
          step talk { agent Friend context { t: input } memory "ann" save as reply }
          finish with reply
        }""")

    def Echo(t):
        return t

    async with Engine(db, tools=[Echo]) as engine:
        assert [await engine.run(echo, text) for text in "ab"] == ["a", "b"]


async def test_memory_goes_by_an_agents_name_whatever_else_is_imported(mail, engine_with):
    friend = """
        provider Main { type host }
        agent Friend { provider Main  model "m1"  output String }"""
    main = """import "friend.mail" as Lib
        {other}
        workflow Chat {{
          input String  output String {first}
          step talk {{ agent Lib.Friend context {{ t: input }} memory "ann" save as reply }}
          finish with reply
        }}"""
    alone = mail(main.format(other="", first=""), friend=friend)
    first = "step other { agent Friend save as unused }"
    beside = mail(main.format(other=friend, first=first), friend=friend)
    async with engine_with(recounting()) as engine:
        assert [await engine.run(alone, "a"), await engine.run(beside, "b")] == ["a", "a,b"]
