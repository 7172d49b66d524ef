"""A trace stays whole, however its run passes from one owner to the next."""

import time
from collections import Counter
from contextlib import suppress
from itertools import count

import pytest

from mas_actors import Engine, RunFailed, ToolError, tool
from mas_actors.surroundings import SURROUNDINGS, Surroundings
from support.engine_store import Crash, faulty
from support.traces import Traces

WORKFLOW = """
    tool Put { input { id: String } output String effect idempotent }
    workflow Desk {
      input String  output String
      loop again {
        params { n: Int = 1 } output Int max 2
        step put { call Put { id: "a" } save as put }
        if n == 2 { break n }
        continue { n: n + 1 }
        save as rounds
      }
      try { step bad { call Put { id: "bad" } save as never } } catch error {}
      step last { call Put { id: "last" } save as last }
      finish with last
    }"""


@pytest.fixture
def broken():
    return {"bad"}


@pytest.fixture
def owner(db, mail, broken):
    """Works on a run until it ends, or dies after a commit that `is_fatal`. Gives its spans."""
    workflow = mail(WORKFLOW)

    async def work(run_id, is_fatal=lambda store, events: False):
        traces = Traces()

        @tool(name="Put")
        async def put(id):
            traces.tracer.start_span("query").end()
            if id in broken:
                raise ToolError("no")
            return id

        async with (
            faulty(db) as store,
            Engine(store, tools=[put], tracer_provider=traces.provider) as engine,
        ):
            store.crash("after", lambda events: is_fatal(store, events))
            with suppress(Crash, RunFailed):
                is_new = run_id not in [run.id for run in await engine.runs()]
                await (engine.run(workflow, "", run_id=run_id) if is_new else engine.resume(run_id))
        return list(traces.spans)

    return work


def whole(spans):
    """Counts names. A span that was sent again is the same, and only one has no parent."""
    by_id = {span.context.span_id: span for span in spans}
    assert all(span.to_json() == by_id[span.context.span_id].to_json() for span in spans)
    assert (
        sum(span.parent is None or span.parent.span_id not in by_id for span in by_id.values()) == 1
    )
    return Counter(span.name for span in by_id.values())


async def test_no_span_is_lost_whichever_commit_is_the_last(owner):
    for fatal in count(1):
        first = await owner(f"r{fatal}", lambda store, events, fatal=fatal: store.writes == fatal)
        second = await owner(f"r{fatal}")
        if not second:
            break
        names = whole(first + second)
        assert [names[f"step {step}"] for step in ("put", "bad", "last")] == [2, 1, 1]
        # The first owner's exporter may have sent none of them.
        assert whole([span for span in first if span.name == "query"] + second) == names
    assert fatal > 4


async def test_spans_outlast_a_second_death_soon_after_a_late_takeover(owner):
    await owner("r", lambda store, events: events[-1].path.endswith("/bad"))
    before = SURROUNDINGS.set(Surroundings(time=lambda: time.time() + 3600))
    await owner("r", lambda store, events: events[-1].path == "last")
    spans = await owner("r")
    SURROUNDINGS.reset(before)
    assert whole(spans)["step put"] == 2
