"""Each test breaks one of the engine's rules, and sees the simulation catch it."""

import asyncio

import pytest

from mas_actors.actors.reservation import Reservation
from mas_actors.journal.journal import Journal
from mas_actors.testing import Violation
from mas_actors.worker import Worker
from mas_stores import batch
from support.engine_world import World, ask, call, each, parallel

PAYMENTS = call("Pay", "a") + call("Pay", "b")


def caught(simulation, *kinds):
    """What was broken. The failure's seed and faults must break the same again."""
    with pytest.raises(Violation) as first:
        list(simulation.everywhere(*kinds))
    with pytest.raises(Violation) as again:
        simulation.run(first.value.seed, first.value.faults)
    assert str(again.value) == str(first.value)
    return first.value.broken[0]


def test_calling_before_the_commit(simulated, monkeypatch):
    async def hasty(journal):
        journal.flush()

    monkeypatch.setattr(Journal, "sync", hasty)
    assert "before its intent was committed" in caught(simulated(PAYMENTS), "crash before")


def test_no_fence(simulated, monkeypatch):
    simulation = simulated(PAYMENTS)
    assert list(simulation.everywhere("freeze before"))
    monkeypatch.setattr(batch, "_APPEND", batch._APPEND.replace("INSERT", "INSERT OR REPLACE"))
    assert "after it lost the run" in caught(simulation, "freeze before")


def charge_afterwards(monkeypatch):
    def only_look(self, path):
        if account := self._scope.budget.exhausted(self._cap):
            raise account.spent_out(self._cap, path)

    def charge_and_settle(self, settle=Reservation.settle):
        self._scope.budget.charge(self._cap, self._in_flight)
        settle(self)

    monkeypatch.setattr(Reservation, "_spend", only_look)
    monkeypatch.setattr(Reservation, "settle", charge_and_settle)


def test_no_reservation_where_calls_overlap(simulated, monkeypatch):
    items = each("abcd", call("Put", "put", given="item"), "concurrency 4")
    simulation = simulated("limits { tool_calls 2 }" + items)
    assert list(simulation.everywhere("crash after"))
    charge_afterwards(monkeypatch)
    assert caught(simulation, "crash after") == "the run passed its cap `tool_calls` of 2"


def test_no_reservation_where_a_crash_loses_a_request(simulated, monkeypatch):
    simulation = simulated("limits { model_calls 1 }" + ask("Talker", "talk"))
    assert list(simulation.everywhere("crash after"))
    charge_afterwards(monkeypatch)
    simulation.run()
    assert caught(simulation, "crash after") == "the run passed its cap `model_calls` of 1"


def test_forgetting_an_unfinished_effect(simulated, monkeypatch):
    monkeypatch.setattr("mas_actors.actors.inbox.Inbox.recover", lambda *_: None)
    assert "was made twice" in caught(simulated(PAYMENTS), "crash after")


def test_taking_no_run_over(simulated, monkeypatch):
    async def nothing(worker):
        pass

    monkeypatch.setattr(Worker, "_take_over_orphans", nothing)
    monkeypatch.setattr("mas_actors.testing.stage.PATIENCE_IN_TURNS", 2000)
    assert "never came to rest" in caught(simulated(PAYMENTS), "crash after")


def test_leaving_a_task_behind(simulated):
    world, strays = World(), []
    world.on("b", lambda: strays.append(asyncio.create_task(asyncio.sleep(10**6))))
    with pytest.raises(Violation, match="left a task behind"):
        simulated(parallel(call("Read", "a"), call("Read", "b")), world=world).run()
