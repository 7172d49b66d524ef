"""Folds a run's events into its attempts."""

from collections.abc import Iterator

from mas_actors.journal.events import Event
from mas_actors.views import Attempt, AttemptStatus, Error, tokens_in

_OUTCOMES: dict[str, AttemptStatus] = {
    "confirmed": "completed",
    "completed": "completed",
    "responded": "completed",
    "failed": "failed",
    "aborted": "aborted",
    "released": "aborted",
    "uncertain": "uncertain",
}
RESOLVED_AS: dict[str, AttemptStatus] = {
    "output": "completed",
    "retry": "aborted",
    "fail": "failed",
}


class Attempts:
    """`all` is in the order in which they began. `uncertain` is by the event that said so."""

    def __init__(self) -> None:
        self.all: list[Attempt] = []
        self.uncertain: dict[int, Attempt] = {}
        self._latest: dict[tuple[str, str], Attempt] = {}
        self._effectful: set[str] = set()

    def add(self, event: Event) -> None:
        subject, _, verb = event.kind.partition(".")
        data = event.data
        if event.kind == "tool.started":
            self._begin(subject, event, "tool", data["tool"])
            if data["effect"] == "effectful":
                self._effectful.add(event.path)
        elif event.kind == "model.requested":
            self._begin(subject, event, "model", data["model"])
        elif verb == "reused":
            self._begin(subject, event, subject, data[subject])
            attempt = self.all[-1]
            attempt.status = "failed" if "error" in data else "completed"
            attempt.reused, attempt.ended_at = True, event.time
            attempt.error = Error.of(data.get("error"))
        elif event.kind == "activation.started" and data["kind"] != "tool":
            self._begin(subject, event, data["kind"], data["name"])
        elif verb in _OUTCOMES and (subject, event.path) in self._latest:
            attempt = self._latest[subject, event.path]
            attempt.status, attempt.error = _OUTCOMES[verb], Error.of(data.get("error"))
            if not data.get("resolved"):  # The call ended long before an operator settled it.
                attempt.ended_at = event.time
            if subject == "model":
                for payer in (attempt, *self._around(event.path)):
                    payer.charge(tokens_in(data), data.get("cost"))
            if verb == "uncertain":
                self.uncertain[event.seq] = attempt

    def stop(self, *, has_ended: bool) -> None:
        """No process is working on the run, so no call of it is running."""
        for attempt in self.all:
            is_call = attempt.kind in ("tool", "model")
            if attempt.status == "running" and (is_call or has_ended):
                is_effect = attempt.kind == "tool" and attempt.path in self._effectful
                attempt.status = "uncertain" if is_effect else "aborted"

    def _around(self, path: str) -> Iterator[Attempt]:
        while path := path.rpartition("/")[0]:
            if activation := self._latest.get(("activation", path)):
                yield activation

    def _begin(self, subject: str, event: Event, kind: str, name: str) -> None:
        attempt = Attempt(event.path, kind, name, started_at=event.time)
        lost = self._latest.get((subject, attempt.path))
        if lost and lost.status == "running":
            lost.status = "aborted"
        self._latest[subject, attempt.path] = attempt
        self.all.append(attempt)
