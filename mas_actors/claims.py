"""Taking a run: a new one, or one that no live process owns.

A claim is only the first commit of the run's new owner. It lands if no other has come first.
"""

import orjson
from attrs import asdict

from mas_actors.actors.inbox import Inbox
from mas_actors.actors.scope import Host, RunState
from mas_actors.binding import Bindings
from mas_actors.journal.events import Event
from mas_actors.journal.journal import Journal
from mas_actors.journal.paths import without_indexes
from mas_actors.submission import Submission
from mas_actors.surroundings import SURROUNDINGS
from mas_stores import Creation, Run, StoreError, Transition

_RANDOM_BITS = 11
_LEFT_IN_ORDER = ("execution.created", "execution.suspended", "execution.ended")


class Keys:
    """Run keys grow with time, which keeps the newest runs' rows together on disk."""

    def __init__(self) -> None:
        self._microseconds = 0

    def next(self) -> int:
        around = SURROUNDINGS.get()
        self._microseconds = max(self._microseconds + 1, int(around.time() * 1e6))
        return self._microseconds << _RANDOM_BITS | int(around.random() * 2**_RANDOM_BITS)


def record_creation(journal: Journal, creation: Creation, submission: Submission) -> Event:
    run, nonce = creation.run, SURROUNDINGS.get().random_bytes(16).hex()
    journal.extras.created = creation
    journal.totals.owner = run.owner
    data = {
        "workflow": run.workflow,
        "version": run.version,
        "input": submission.input,
        "nonce": nonce,
    }
    if submission.traceparent:
        data["traceparent"] = submission.traceparent
    if submission.fork:
        data["fork"] = asdict(submission.fork.origin)
        journal.totals.raised = submission.raised or {}
    created = journal.add("execution.created", "", data)
    if run.owner:
        journal.add("execution.started", "", {})
    return created


async def reclaim(
    run: Run, journal: Journal, bindings: Bindings, host: Host, owner: str
) -> tuple[RunState, Event] | None:
    """The run's state and its first event. `None` if it changed while it was being read."""
    pages = await host.store.needed_pages(run.key)
    if await host.store.run(run.id) != run:
        return None
    last, created = journal.load(pages) if pages else None, journal.latest("run", "")
    if last is None or created is None:
        raise StoreError(f"the database is damaged: run {run.id} has lost its first event")
    claimed = journal.add("execution.started" if last is created else "execution.resumed", "", {})
    totals, inbox = journal.totals, Inbox(run.id, journal, host.store, run.notices)
    inbox.recover(totals.owner)
    totals.owner = owner
    totals.deaths = 0 if last.kind in _LEFT_IN_ORDER else totals.deaths + 1
    if last.kind == "execution.ended":
        totals.forgiven, totals.forgiven_at = claimed.seq, claimed.time
    if run.top_up:
        _raise_caps(journal, last, orjson.loads(run.top_up))
    journal.extras.transition = Transition("running", owner, run.notices, host.store.now())
    state = RunState(run.id, created.data["nonce"], journal, host, bindings, inbox)
    return state, created


def _raise_caps(journal: Journal, last: Event, top_up: dict[str, float]) -> None:
    """For the run, and for the scope that ran out. Other scopes keep their own caps."""
    spent_cap, spent_scope = last.data.get("cap", (None, ""))
    raised = {scope: dict(caps) for scope, caps in journal.totals.raised.items()}
    for cap, value in top_up.items():
        for scope in {"", without_indexes(spent_scope) if cap == spent_cap else ""}:
            caps = raised.setdefault(scope, {})
            caps[cap] = max(value, caps.get(cap, 0))
    journal.totals.raised = raised
