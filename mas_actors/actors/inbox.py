"""A run's open waits, and the news of how they ended.

The store decides how each wait ends, because answers come from any process. The run's owner
copies that into the journal, where the walk finds it.
"""

import asyncio
from math import inf
from typing import Any

import orjson
from attrs import frozen

from mas_actors import errors
from mas_actors.journal.events import Event, Kind
from mas_actors.journal.fingerprints import fingerprint
from mas_actors.journal.journal import Journal
from mas_compiler.jsontext import encode_json
from mas_stores import RESOLUTION, Status, Store, Unavailable, Wait

TRY_AGAIN_AFTER = 0.2

_ENDINGS: dict[str | None, Kind] = {
    "answered": "wait.answered",
    "expired": "wait.expired",
    "withdrawn": "wait.withdrawn",
}


@frozen
class Question:
    """`shown` is for whoever answers. `form` has the answer's type and JSON Schema."""

    kind: str
    shown: dict[str, Any]
    form: dict[str, Any]
    seconds: float | None


def digests_of(questions: dict[str, Question]) -> dict[str, str]:
    """By path. Each covers its rivals too, as which of them ends first depends on them all."""
    race = [(asked.kind, asked.shown, asked.form, asked.seconds) for asked in questions.values()]
    return {path: fingerprint((place, race)) for place, path in enumerate(questions)}


def resolution_of(doubt: Event, answer: Any) -> tuple[Kind, dict[str, Any]]:
    """The event that an operator's answer stands for."""
    data = {"attempt": doubt.data["attempt"], "resolved": True}
    if answer["action"] == "output":
        return "tool.completed", data | {"output": answer["output"]}
    if answer["action"] == "retry":
        return "tool.released", data
    message = f"an operator resolved the call of `{doubt.data['tool']}` as failed"
    error = {"code": errors.INVALID, "message": message, "path": doubt.path}
    return "tool.failed", data | {"error": error}


def _kind_of(opening: Event) -> str:
    return str(opening.data.get("kind", RESOLUTION))


class Inbox:
    """`news` grows whenever a wait ends. `notices` is how many the store had at the last look."""

    __slots__ = (
        "_is_behind",
        "_journal",
        "_listeners",
        "_next_deadline",
        "_open",
        "_run_id",
        "_store",
        "_timer",
        "news",
        "notices",
    )

    def __init__(self, run_id: str, journal: Journal, store: Store, notices: int = 0) -> None:
        self.news = 0
        self.notices = notices
        self._run_id = run_id
        self._journal = journal
        self._store = store
        self._open: dict[int, Event] = {}
        self._next_deadline = inf
        self._is_behind = False
        self._listeners: dict[asyncio.Event, None] = {}
        self._timer: asyncio.TimerHandle | None = None

    def recover(self, previous_owner: str | None) -> None:
        """Finds what is open in a run that was just claimed, before any of it is replayed."""
        journal = self._journal
        for event in [*journal.all_latest("tool"), *journal.all_latest("wait")]:
            if event.kind in ("tool.uncertain", "wait.opened"):
                self._keep(event)
                self._is_behind = True
            elif event.kind == "tool.started" and event.data["effect"] == "effectful":
                reason = f"the process stopped while tool `{event.data['tool']}` was being called"
                self.doubt(event.path, event.data, reason, previous_owner)

    def open(self, questions: dict[str, Question]) -> None:
        """By path. Several are a race: the first to end withdraws the others."""
        journal, now, race = self._journal, self._store.now(), None
        digests = digests_of(questions)
        for path, question in questions.items():
            deadline = None if question.seconds is None else now + question.seconds
            data = {"kind": question.kind, **question.shown, "digest": digests[path]}
            event = journal.add("wait.opened", path, data | {"deadline": deadline})
            race = race or (event.seq if len(questions) > 1 else None)
            request, signal = encode_json(question.shown | question.form), data.get("signal")
            wait = Wait(
                journal.key, event.seq, path, question.kind, request, deadline, signal, race
            )
            journal.extras.waits.append(wait)
            self._keep(event)
            self._is_behind |= signal is not None  # The signal may have come already.

    def doubt(self, path: str, intent: dict[str, Any], reason: str, holder: str | None) -> None:
        """Marks a call as uncertain. `holder` is present while the call may still be running."""
        journal, known = self._journal, {"tool": intent["tool"], "reason": reason}
        event = journal.add("tool.uncertain", path, {"attempt": intent["attempt"], **known})
        request = encode_json({**known, "args": intent["args"], "holder": holder})
        journal.extras.waits.append(Wait(journal.key, event.seq, path, RESOLUTION, request))
        self._keep(event)

    def withdraw(self, path: str) -> None:
        """Takes back the questions of work that was given up. Uncertain calls stay."""
        for event in self._within(path):
            if event.kind == "wait.opened":
                del self._open[event.seq]
                self._journal.add("wait.withdrawn", event.path, {})
                self._journal.extras.withdrawn.append(event.seq)
                if "signal" in event.data:
                    self._fall_behind()  # A signal that had just reached it goes to another wait.

    def has_uncertain_call(self, path: str) -> bool:
        return any(event.kind == "tool.uncertain" for event in self._within(path))

    def status(self) -> Status:
        """Of a run that can only wait."""
        kinds = set(map(_kind_of, self._open.values()))
        if RESOLUTION in kinds:
            return "needs_resolution"
        return "sleeping" if kinds == {"timer"} else "waiting_for_input"

    def due_at(self) -> float | None:
        if self._is_behind:
            return self._store.now()
        return None if self._next_deadline == inf else self._next_deadline

    def hear(self, notices: int) -> None:
        """The store has counted this many."""
        if notices > self.notices:
            self._fall_behind()

    def wake_later(self, listener: asyncio.Event) -> None:
        """Sets the event once there may be news."""
        self._listeners[listener] = None
        self.close()
        left = TRY_AGAIN_AFTER if self._is_behind else self._next_deadline - self._store.now()
        if left < inf:
            self._timer = asyncio.get_running_loop().call_later(left, self._wake_listeners)

    def close(self) -> None:
        if self._timer:
            self._timer.cancel()

    async def catch_up(self) -> None:
        """Reads the store only if something may have happened. An outage leaves it behind."""
        if not self._open:
            return
        is_due = self._next_deadline <= self._store.now()
        if not (self._is_behind or is_due):
            return
        self._is_behind = False
        store, key = self._store, self._journal.key
        try:
            if is_due or any("signal" in event.data for event in self._open.values()):
                await self._journal.sync()
                await store.waits.catch_up(key)
            # Read first, so that whatever happens after the waits are read is still unread.
            run = await store.run(self._run_id)
            waits = await store.waits.by_seq(key, list(self._open))
        except Unavailable:
            self._is_behind = True
            return
        self.notices = max(self.notices, run.notices if run else 0)
        self._take_in([wait for wait in waits if wait.outcome and self._is_open(wait)])

    def _is_open(self, wait: Wait) -> bool:
        """An owner that has lost the run, unawares, may have given that number to another wait."""
        event = self._open.get(wait.seq)
        return event is not None and (event.path, _kind_of(event)) == (wait.path, wait.kind)

    def _take_in(self, settled: list[Wait]) -> None:
        for wait in settled:
            opening = self._open.pop(wait.seq)
            answer = orjson.loads(wait.answer) if wait.answer else None
            by = {"by": wait.answered_by} if wait.answered_by else {}
            if wait.kind == RESOLUTION:
                kind, data = resolution_of(opening, answer)
                self._journal.add(kind, wait.path, data | by)
            else:
                value = {"value": answer} if wait.answer else {}
                self._journal.add(_ENDINGS[wait.outcome], wait.path, value | by)
        deadlines = (event.data.get("deadline") or inf for event in self._open.values())
        self._next_deadline = min(deadlines, default=inf)
        if settled:
            self.news += 1
            self._wake_listeners()

    def _keep(self, event: Event) -> None:
        self._open[event.seq] = event
        self._next_deadline = min(self._next_deadline, event.data.get("deadline") or inf)

    def _within(self, path: str) -> list[Event]:
        prefixes = (f"{path}/", f"{path}[") if path else ""
        return [event for event in self._open.values() if event.path.startswith(prefixes)]

    def _fall_behind(self) -> None:
        self._is_behind = True
        self._wake_listeners()

    def _wake_listeners(self) -> None:
        for listener in self._listeners:
            listener.set()
        self._listeners.clear()
