"""`respond` and `signal`: what is taken, what is refused, and who wins."""

import asyncio
import sqlite3
from contextlib import closing

import pytest

from mas_actors import Refused, ToolError
from mas_stores import Unavailable
from mas_stores.waits import _Settlement
from support.engine_world import attempt, call, committed, loop, parallel
from waits.helpers import HOUR, opened, paths_of, pending_after, question, race, receive


async def refusal(awaitable):
    with pytest.raises(Refused) as refused:
        await awaitable
    assert refused.value.code == "TMAS2007"
    return refused.value.message


async def test_an_answer_sent_twice_does_not_reach_the_next_question(engine, world, flow):
    workflow = flow(loop(2, question("q") + call("Pay", "pay", given="q")))
    [first] = await pending_after(engine.run(workflow, "in", run_id="r"))
    await asyncio.gather(*(engine.respond("r", "one", key="k") for _ in range(3)))
    second = await pending_after(engine.resume("r"))
    await engine.respond("r", "one", key="k")
    assert "'k'" in await refusal(engine.respond("r", "other", key="k"))
    await refusal(engine.respond("r", "one", second[0].path, key="k"))
    await refusal(engine.respond("r", "one", first.path))
    assert await pending_after(engine.resume("r")) == second
    await engine.respond("r", "two", key="k2")
    assert await engine.resume("r") == "done"
    await engine.respond("r", "two", key="k2")
    assert "completed" in await refusal(engine.respond("r", "three"))
    assert world.calls == ["one", "two"]


async def test_a_bad_answer_is_refused_and_leaves_the_question_open(engine, flow):
    body = parallel(question("a", answer="Review"), question("b"), receive("c"))
    workflow = flow(body, declarations="schema Review { ok: Bool }")
    pending = await pending_after(engine.run(workflow, "in", run_id="r"))
    assert "colour" in await refusal(engine.respond("r", {"ok": True, "colour": 1}, "a"))
    assert "ok" in await refusal(engine.respond("r", {"ok": "yes"}, "a"))
    assert "path" in await refusal(engine.respond("r", "which?"))
    await refusal(engine.respond("r", "not for people", "c"))
    assert "`news`" in await refusal(engine.signal("r", "newz", "text"))
    await refusal(engine.signal("r", "news", 1))
    assert await pending_after(engine.resume("r")) == pending


async def test_of_two_racing_answers_exactly_one_wins(engine, world, flow, db):
    workflow = flow(question("q"), "q")
    async with world.engine(db) as other:
        for run_id in "abcde":
            await pending_after(engine.run(workflow, "in", run_id=run_id))
            answers = engine.respond(run_id, "0"), other.respond(run_id, "1")
            outcomes = await asyncio.gather(*answers, return_exceptions=True)
            assert [lost.code for lost in outcomes if lost] == ["TMAS2007"]
            assert await engine.resume(run_id) == str(outcomes.index(None))


async def test_answers_to_two_branches_of_a_race_have_one_winner(engine, world, flow, db):
    workflow = flow(race(question("a") + "let won = a", question("b") + "let won = b"), "won")
    a, b = await pending_after(engine.run(workflow, "in", run_id="r"))
    async with world.engine(db) as other:
        answers = engine.respond("r", "0", a.path), other.respond("r", "1", b.path)
        outcomes = await asyncio.gather(*answers, return_exceptions=True)
    assert [lost.code for lost in outcomes if lost] == ["TMAS2007"]
    assert await engine.resume("r") == str(outcomes.index(None))


@pytest.mark.parametrize(("hours", "outcome"), [(0.9, "passed"), (1.1, "TMAS2007")])
async def test_the_deadline_decides_whenever_the_run_wakes(world, flow, store, hours, outcome):
    workflow = flow(attempt(question("q", "expires 1h")), "outcome")
    async with world.engine(store) as engine:
        await pending_after(engine.run(workflow, "in", run_id="r"))
        store.skipped += hours * HOUR
        answering = engine.respond("r", "yes")
        await (answering if outcome == "passed" else refusal(answering))
        store.skipped += HOUR
        assert await engine.resume("r") == outcome


async def test_an_answer_that_races_with_expiry_counts_only_if_it_was_accepted(engine, flow):
    async def answer_within(milliseconds):
        workflow = flow(attempt(question("q", f"expires {milliseconds}ms")), "outcome")
        handle = await engine.start(workflow, "in")
        [refused] = await asyncio.gather(engine.respond(handle.id, "yes"), return_exceptions=True)
        assert await handle.result() == (refused.code if refused else "passed")

    for milliseconds in (1, 2, 3, 5, 8, 13, 21):
        await answer_within(milliseconds)


async def test_early_signals_are_kept_and_consumed_once_in_order(engine, world, flow):
    workflow = flow(question("q") + loop(4, receive("s") + call("Pay", "pay", given="s")))
    await pending_after(engine.run(workflow, "in", run_id="r"))
    for value, key in [("1", "k"), ("1", "k"), ("2", None), ("2", None)]:
        await engine.signal("r", "news", value, key=key)
    await refusal(engine.signal("r", "news", "other", key="k"))
    await engine.respond("r", "yes")
    [waiting] = await pending_after(engine.resume("r"))
    assert (waiting.kind, waiting.signal, world.calls) == ("signal", "news", ["1", "2", "2"])
    await engine.signal("r", "news", "3")
    assert await engine.resume("r") == "done"
    await engine.signal("r", "news", "1", key="k")
    assert "ended" in await refusal(engine.signal("r", "news", "4"))


async def test_the_losers_of_a_race_consume_nothing(engine, flow):
    first = race(receive("a") + "let won = a", receive("b", signal="other") + "let won = b")
    workflow = flow(question("q") + first + receive("rest"), "won + rest")
    await pending_after(engine.run(workflow, "in", run_id="r"))
    await engine.signal("r", "other", "older ")
    await engine.signal("r", "news", "newer")
    await engine.respond("r", "yes")
    assert await engine.resume("r") == "older newer"


async def test_a_signal_after_a_timer_has_won_is_kept_for_later(world, flow, store):
    workflow = flow(race(receive("a"), "sleep 1h") + receive("rest"), "rest")
    async with world.engine(store) as engine:
        await pending_after(engine.run(workflow, "in", run_id="r"))
        store.skipped += 2 * HOUR
        await engine.signal("r", "news", "late")
        assert await engine.resume("r") == "late"


async def test_a_signal_that_meets_a_withdrawal_goes_to_the_next_wait(world, flow, store):
    async def read_while_failing(run, seqs):
        if asyncio.current_task() is not engine.actors()[0].task:
            raise Unavailable("only a reader outside the `try` can overlap with its withdrawal")
        await is_sent.wait()
        gate.set()
        await committed(engine, "failure.caught", lost.removesuffix("/lost"))
        del store.waits.by_seq
        return await store.waits.by_seq(run, seqs)

    async def fail_when_told():
        await gate.wait()
        raise ToolError("no")

    gate, is_sent = asyncio.Event(), asyncio.Event()
    world.on("bad", fail_when_told)
    doomed = attempt(parallel(receive("lost"), call("Read", "bad")))
    workflow = flow(parallel(doomed, question("q") + receive("kept")), "kept")
    async with world.engine(store) as engine:
        handle = await engine.start(workflow, "in", run_id="r")
        lost = await opened(engine, "lost")
        await engine.respond("r", "yes", await opened(engine, "q"))
        await opened(engine, "kept")
        store.waits.by_seq = read_while_failing
        await engine.signal("r", "news", "only")
        is_sent.set()
        assert await handle.result(through_waits=False) == "only"


async def test_a_signal_is_not_spent_on_a_wait_withdrawn_as_it_is_delivered(
    world, flow, store, monkeypatch
):
    async def withdraw_first(settlement, seq, *ending):
        monkeypatch.setattr(_Settlement, "settle", settle)
        await settlement.session.query(
            "UPDATE waits SET outcome = 'withdrawn' WHERE seq = ?", [seq]
        )
        return await settlement.settle(seq, *ending)

    settle = _Settlement.settle
    async with world.engine(store) as engine:
        workflow = flow(parallel(receive("a"), receive("b")))
        await pending_after(engine.run(workflow, "in", run_id="r"))
        monkeypatch.setattr(_Settlement, "settle", withdraw_first)
        await engine.signal("r", "news", "only")
        assert await store.waits.pending((await store.run("r")).key) == []


async def test_a_run_finishes_on_the_version_that_it_began_with(world, flow, db):
    async with world.engine(db) as old:
        await pending_after(old.run(flow(question("q") + call("Pay", "v1"), "q"), "in", run_id="r"))
    newer = flow(question("other", answer="Int") + call("Pay", "v2"))
    async with world.engine(db, workflows=[newer]) as worker:
        await worker.respond("r", "yes")
        assert await worker.handle("r").result() == "yes"
        assert await paths_of(worker, "wait.opened") == ["q"]
    assert world.calls == ["v1"]


async def test_an_answer_waits_for_another_process_to_unlock_sqlite(world, flow):
    async with world.engine("locked.db") as engine:
        await pending_after(engine.run(flow(question("q"), "q"), "in", run_id="r"))
        with closing(sqlite3.connect("locked.db")) as other:
            other.execute("BEGIN IMMEDIATE")
            answering = asyncio.create_task(engine.respond("r", "yes"))
            _, held_up = await asyncio.wait([answering], timeout=0.2)
        assert held_up
        await answering
        assert await engine.resume("r") == "yes"


async def test_a_repeat_may_give_its_fields_in_another_order(engine, flow):
    workflow = flow(question("q", answer="Pair"), declarations="schema Pair { a: Int  b: Int }")
    await pending_after(engine.run(workflow, "in", run_id="r"))
    await engine.respond("r", {"a": 1, "b": 2}, key="k")
    await engine.respond("r", {"b": 2, "a": 1}, key="k")
    await refusal(engine.respond("r", {"b": 1, "a": 2}, key="k"))


async def test_a_repeated_json_answer_may_give_its_members_in_another_order(engine, flow):
    await pending_after(engine.run(flow(question("q", answer="Json")), "in", run_id="r"))
    await engine.respond("r", {"a": 1, "b": 2}, key="k")
    await engine.respond("r", {"b": 2, "a": 1}, key="k")
    assert "something else" in await refusal(engine.respond("r", {"a": True, "b": 2}, key="k"))
