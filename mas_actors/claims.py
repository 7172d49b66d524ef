"""Taking a run: a new one, or one that no live process owns.

A claim is only the first commit of the run's new owner. It lands if no other has come first.
"""

import os
import random
from time import time, time_ns
from typing import Any

from attrs import frozen

from mas_actors.actors.budget import without_indexes
from mas_actors.actors.run import Walk
from mas_actors.actors.scope import Host, RunState
from mas_actors.actors.uncertainty import apply_resolutions, recover
from mas_actors.binding import Bindings
from mas_actors.journal.events import Event
from mas_actors.journal.journal import Journal
from mas_compiler.ir.limits import Caps
from mas_compiler.plan.model import Plan
from mas_compiler.values import Value
from mas_stores import Program, Run, Status, StoreError, Transition

_RANDOM_BITS = 11


@frozen
class Claim:
    state: RunState
    walk: Walk


class Keys:
    """Run keys grow with time, which keeps the newest runs' rows together on disk."""

    def __init__(self) -> None:
        self._microseconds = 0

    def next(self) -> int:
        self._microseconds = max(self._microseconds + 1, time_ns() // 1000)
        return self._microseconds << _RANDOM_BITS | random.getrandbits(_RANDOM_BITS)


def record_creation(
    journal: Journal, run_id: str, name: str, program: Program, given: Value, owner: str | None
) -> str:
    """Returns the run's nonce. With no owner, the run is only queued."""
    now, nonce = time(), os.urandom(16).hex()
    status: Status = "running" if owner else "queued"
    row = Run(journal.key, run_id, name, program.version, status, owner, 0, now, now)
    journal.created = row, program
    data = {"workflow": name, "version": program.version, "input": given, "nonce": nonce}
    journal.add("execution.created", "", data)
    if owner:
        journal.add("execution.started", "", {})
    return nonce


async def reclaim(
    run: Run, journal: Journal, plan: Plan, bindings: Bindings, host: Host, owner: str, top_up: Caps
) -> Claim | None:
    """`None` if the run changed while it was being read."""
    last = journal.load(await host.store.needed_pages(run.key))
    created = journal.latest("run", "")
    if created is None:
        raise StoreError(f"the database is damaged: run {run.id} has lost its first event")
    state = RunState(run.id, created.data["nonce"], journal, host, bindings)
    claimed = journal.add("execution.started" if last is created else "execution.resumed", "", {})
    recover(state, run.owner)
    waits = await host.store.waits(run.key, [event.seq for event in state.unresolved.values()])
    if await host.store.run(run.id) != run:
        return None
    if run.status == "failed":
        journal.totals.forgiven = claimed.seq
    _raise_caps(journal, last, top_up)
    apply_resolutions(state, waits)
    journal.transition = Transition("running", owner, run.notices, time())
    given = plan.entry.contract.check_input(created.data["input"])
    return Claim(state, Walk(plan, given, run.notices))


def _raise_caps(journal: Journal, last: Event, top_up: Caps) -> None:
    """For the run, and for the scope that ran out. Other scopes keep their own caps."""
    spent: Any = last.data.get("cap") if last.kind == "execution.ended" else None
    for cap, value in top_up.items():
        scopes = {"", without_indexes(spent[1]) if spent and spent[0] == cap else ""}
        for scope in scopes:
            raised = journal.totals.raised.setdefault(scope, {})
            raised[cap] = max(value, raised.get(cap, 0))
