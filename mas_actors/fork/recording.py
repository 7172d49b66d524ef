"""What a run did, folded from its events: how each call, wait and recall came out in the end."""

from collections.abc import Iterator
from typing import Any, Literal, TypeAlias

import orjson
from attrs import Factory, define

from mas_actors.journal.events import Event
from mas_actors.journal.fingerprints import fingerprint
from mas_actors.journal.paths import is_within
from mas_compiler.jsontext import encode_json

Sort: TypeAlias = Literal["tool", "model", "wait", "memory"]

_OPENINGS: dict[str, Sort] = {
    "tool.started": "tool",
    "tool.reused": "tool",
    "tool.continued": "tool",
    "model.requested": "model",
    "model.reused": "model",
    "wait.opened": "wait",
    "memory.recalled": "memory",
}
_OUTCOMES = ("completed", "responded", "reused", "answered", "expired", "recalled")
_INFORMING = ("tool.denied", "model.fallback")


@define(eq=False)
class Recorded:
    """All the tries at one path. `seq` is the first's; `opening` and `ending` are the last's.

    A call `is_inherited` from the run's own source. `nonce` made its idempotency key.
    """

    sort: Sort
    path: str
    seq: int
    opening: Event
    ending: Event
    nonce: str
    is_inherited: bool = False
    tries: int = 0

    @property
    def name(self) -> str:
        """The tool's or the agent's. A wait or a recall is told by its inputs alone."""
        member = {"tool": "tool", "model": "agent"}.get(self.sort)
        return str(self.opening.data[member]) if member else ""

    @property
    def inputs(self) -> str:
        data = self.opening.data
        return fingerprint_of_args(data["args"]) if self.sort == "tool" else data["digest"]

    @property
    def activation(self) -> str:
        """The path of the agent that a turn belongs to."""
        return self.path.rpartition("/")[0]

    @property
    def has_failed(self) -> bool:
        """So has a question that nobody answered in time, and an approval that was refused."""
        if self.sort != "wait":
            return "error" in self.ending.data
        kind = self.opening.data["kind"]
        if self.ending.kind == "wait.expired":
            return bool(kind != "timer")
        answer = self.ending.data.get("value")
        return kind == "approval" and answer is not None and not answer["approved"]

    @property
    def has_succeeded(self) -> bool:
        return self.ending.kind.endswith(_OUTCOMES) and not self.has_failed

    @property
    def may_have_acted(self) -> bool:
        """Of a tool call. Only an effectful one is sure that its earlier tries did nothing."""
        ending, is_effectful = self.ending, self.opening.data["effect"] == "effectful"
        if ending.data.get("declined"):
            return not is_effectful and (ending.data["attempt"] > 1 or self.is_inherited)
        return not (is_effectful and ending.kind in ("tool.released", "tool.aborted"))


@define
class Recording:
    """`lists` has the fingerprint of what each `for` went through, by its path.

    `failures` has, for each activation that failed, the path at which it did.
    """

    created: dict[str, Any] = Factory(dict)
    calls: dict[tuple[Sort, str], Recorded] = Factory(dict)
    lists: dict[str, str] = Factory(dict)
    confirmed: set[str] = Factory(set)
    failures: dict[str, str] = Factory(dict)
    rejected: set[str] = Factory(set)
    caught: set[str] = Factory(set)
    _seqs: dict[str, list[int]] = Factory(dict)

    def add(self, event: Event) -> None:
        kind, path, data = event.kind, event.path, event.data
        self._seqs.setdefault(path, []).append(event.seq)
        if sort := _OPENINGS.get(kind):
            self._open(sort, event)
        elif kind == "execution.created":
            self.created = data
        elif kind == "loop.started" and "digest" in data:
            self.lists[path] = data["digest"]
        elif kind == "activation.confirmed":
            self.confirmed.add(path)
        elif kind == "activation.failed":
            self.failures[path] = data["error"]["path"]
        elif kind == "contract.rejected":
            self.rejected.add(path)
        elif kind == "failure.caught":
            self.caught.add(data["error"]["path"] if "error" in data else path)
        elif kind not in _INFORMING and (call := self._call_ended_by(event)):
            call.ending = event

    @property
    def inputs(self) -> str | None:
        return fingerprint_of_args(self.created["input"]) if self.created else None

    @property
    def paths(self) -> Iterator[str]:
        return filter(None, self._seqs)

    def span(self, scope: str) -> range:
        """From the first event within the scope to the last. Empty if the run never got there."""
        seqs = [seq for path in self.paths if is_within(path, scope) for seq in self._seqs[path]]
        return range(min(seqs), max(seqs) + 1) if seqs else range(0)

    def uncertain(self) -> dict[int, Event]:
        endings = (call.ending for call in self.calls.values())
        return {event.seq: event for event in endings if event.kind == "tool.uncertain"}

    def _open(self, sort: Sort, event: Event) -> None:
        first = Recorded(sort, event.path, event.seq, event, event, self.created["nonce"])
        call = self.calls.setdefault((sort, event.path), first)
        call.opening = call.ending = event
        call.tries += event.data.get("tries", 1)
        call.is_inherited |= "reused" in event.data
        call.nonce = event.data.get("nonce") or call.nonce

    def _call_ended_by(self, event: Event) -> Recorded | None:
        subject: Any = event.kind.partition(".")[0]
        return self.calls.get((subject, event.path))


def fingerprint_of_args(args: object) -> str:
    """The same for values as for their JSON, in whatever order their fields are declared."""
    in_order = orjson.dumps(orjson.loads(encode_json(args)), option=orjson.OPT_SORT_KEYS)
    return fingerprint(orjson.Fragment(in_order))
