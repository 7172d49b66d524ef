"""The collector counts objects, not bytes, so a cycle would hold a run's payloads for long."""

import gc
import weakref

import pytest

from mas_actors import tool
from support.engine_world import call, failure_of, forever
from support.polling import eventually


class Payload:
    pass


@pytest.fixture(autouse=True)
def no_collector():
    gc.disable()
    yield
    gc.enable()


@pytest.fixture
def db(tmp_path):
    return tmp_path / "runs.db"


@pytest.mark.parametrize("name", ["Read", "Pay"])
@pytest.mark.parametrize("ending", ["cancelled", "failed in a thread"])
async def test_an_ended_run_holds_nothing_that_its_tool_held(world, db, flow, name, ending):
    async def hang(name):
        held.append(weakref.ref(payload := Payload()))
        await forever()
        return payload

    def fail(name):
        held.append(weakref.ref(payload := Payload()))
        raise ValueError(type(payload).__name__)

    held, function = [], hang if ending == "cancelled" else fail
    async with world.engine(db, replace=[tool(name=name)(function)]) as engine:
        handle = await engine.start(flow(call(name, "a")), "")
        await eventually(lambda: held)
        await (handle.cancel() if ending == "cancelled" else failure_of(handle.result()))
        await eventually(lambda: held[0]() is None, patience=5)
