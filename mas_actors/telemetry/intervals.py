"""Folds a run's events into the stretches of work that they begin and end."""

from collections.abc import Iterable, Iterator
from typing import Literal, TypeAlias

from attrs import define

from mas_actors.journal.events import Event

Work: TypeAlias = Literal["run", "step", "model", "tool", "wait"]

_CALLS: dict[str, Work] = {
    "model.requested": "model",
    "tool.started": "tool",
    "wait.opened": "wait",
}
_CALL_ENDS: dict[str, Work] = {
    **dict.fromkeys(("model.responded", "model.failed", "model.aborted"), "model"),
    **dict.fromkeys(("tool.completed", "tool.failed", "tool.aborted", "tool.uncertain"), "tool"),
    **dict.fromkeys(("wait.answered", "wait.expired", "wait.withdrawn"), "wait"),
}


@define
class Interval:
    """`name` is the same in every process that sees this work. `end` is `None` if it was lost."""

    work: Work
    name: str
    parent: str | None
    start: Event
    end: Event | None
    began: float
    ended: float


def name_of_call(start: Event) -> str:
    """A read may start before its event is committed, so only its attempt's number is certain."""
    return f"{start.kind} {start.path} {start.data.get('attempt', start.seq)}"


class Intervals:
    """A step that fails may yet be retried, so it ends only when its failure is caught, or its run
    ends. If the run is then resumed, after event `resumed`, what goes on again is new work.
    """

    def __init__(self) -> None:
        self.resumed = 0
        self.resumed_at = self._last_time = 0.0
        self._scopes: dict[str, Event] = {}
        self._stops: dict[str, Event] = {}
        self._calls: dict[tuple[Work, str], Event] = {}

    def add(self, events: Iterable[Event]) -> Iterator[Interval]:
        for event in events:
            yield from self._ended_by(event)
            self._last_time = event.time

    def _ended_by(self, event: Event) -> list[Interval]:
        kind, path = event.kind, event.path
        if work := _CALLS.get(kind):
            self._calls[work, path] = event
        elif (work := _CALL_ENDS.get(kind)) and (work, path) in self._calls:
            return [self._end_call(work, path, event)]
        elif kind in ("execution.created", "activation.started"):
            self._scopes[path] = event
        elif kind in ("activation.failed", "activation.aborted"):
            self._stops[path] = event
        elif kind == "activation.confirmed" and path in self._scopes:
            return self._close([path], event, {})
        elif kind == "failure.caught":
            inside = [scope for scope in self._scopes if scope.startswith(f"{path}/")]
            return self._close(inside, event, self._stops)
        elif kind == "execution.ended":
            return [self._scope(scope, self._stops.get(scope, event)) for scope in self._scopes]
        elif kind == "execution.resumed":
            return self._resume()
        return []

    def _resume(self) -> list[Interval]:
        self._stops.clear()  # What an earlier owner gave up goes on.
        lost = [key for key in self._calls if key[0] != "wait"]
        return [self._end_call(work, path, None) for work, path in lost]

    def _close(self, paths: list[str], event: Event, stops: dict[str, Event]) -> list[Interval]:
        closed = [self._scope(path, stops.get(path, event)) for path in paths]
        for path in paths:
            del self._scopes[path]
            self._stops.pop(path, None)
        return closed

    def _scope(self, path: str, end: Event) -> Interval:
        start, name = self._scopes[path], self._name_of_scope(path)
        began = max(start.time, self.resumed_at)
        if path:
            parent = self._around(path.rpartition("/")[0])
            return Interval("step", name, parent, start, end, began, end.time)
        first = self._name_of_scope("", resumed=0)
        return Interval("run", name, None if name == first else first, start, end, began, end.time)

    def _end_call(self, work: Work, path: str, end: Event | None) -> Interval:
        start = self._calls.pop((work, path))
        ended = end.time if end else self._last_time
        return Interval(
            work, name_of_call(start), self._around(path), start, end, start.time, ended
        )

    def _around(self, path: str) -> str:
        while path and path not in self._scopes:
            path = path.rpartition("/")[0]
        return self._name_of_scope(path)

    def _name_of_scope(self, path: str, resumed: int | None = None) -> str:
        resumed = self.resumed if resumed is None else resumed
        return f"scope {path} {resumed if self._scopes[path].seq < resumed else 0}"
