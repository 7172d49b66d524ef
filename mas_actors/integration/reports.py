"""A run's events, reduced to the protocol's shape. They carry no payloads."""

from typing import Any

from mas_actors.integration.messages import fitted
from mas_actors.journal.events import Event
from mas_actors.views import timestamp

LONGEST_MESSAGE = 2000

_BEGINNINGS = {"created", "started", "requested", "opened"}
_ENDINGS = {"ended", "confirmed", "completed", "responded", "answered", "expired", "withdrawn"}
_ENDINGS |= {"failed", "aborted", "uncertain"}
_NAMES = ("tool", "agent", "workflow", "name", "status", "kind")


class Reports:
    """Ids are paths, which are unique within a run."""

    def __init__(self, run_id: str) -> None:
        self._run_id = run_id
        self._begun: dict[tuple[str, str], tuple[float, str]] = {}

    def describe(self, event: Event) -> dict[str, Any]:
        subject, _, verb = event.kind.partition(".")
        key, name = (subject, event.path), self._name_in(event)
        if verb in _BEGINNINGS:
            self._begun.setdefault(key, (event.time, name))
        report: dict[str, Any] = {"kind": event.kind, "timestamp": timestamp(event.time)}
        report |= self._ids(event.path)
        if verb in _ENDINGS and key in self._begun:
            since, name = self._begun.pop(key)
            report["duration_ms"] = max(0, round(1000 * (event.time - since)))
        return report | {"message": fitted(_message(event, name), LONGEST_MESSAGE)}

    def _name_in(self, event: Event) -> str:
        if not event.path and event.kind.startswith("execution."):
            return f"run {self._run_id}"
        return next((str(event.data[member]) for member in _NAMES if member in event.data), "")

    def _ids(self, path: str) -> dict[str, str]:
        """The operation's parent is the agent or child workflow that it is part of."""
        if not path:
            return {}
        ids = {"operation_id": path}
        if parent := self._activation_around(path):
            ids["parent_operation_id"] = ids["activation_id"] = parent
        if ("activation", path) in self._begun:
            ids["activation_id"] = path
        turn, _, last = path.rpartition("/")
        if last.startswith("call[") and turn.startswith(f"{parent}/turn["):
            ids["call_id"] = path
        return ids

    def _activation_around(self, path: str) -> str:
        while path := path.rpartition("/")[0]:
            if ("activation", path) in self._begun:
                break
        return path


def _message(event: Event, name: str) -> str:
    data = event.data
    heading = " ".join(filter(None, [event.kind, name, event.path and f"at {event.path}"]))
    error = data.get("error") or {}
    detail = error.get("message") or data.get("message") or data.get("reason") or data.get("status")
    return f"{heading}: {detail}" if detail else heading
