"""What a run did, folded from its events: how each call, wait and recall came out in the end."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any, Literal, TypeAlias

import orjson
from attrs import Factory, define

from mas_actors.actors.tool_call import idempotency_key
from mas_actors.fork.places import Place, place_of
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

    In a run that is itself a fork, a call `is_inherited` if it came from the source, whose
    idempotency key it may have. It `is_taken_over` if it was one of that source's writes.
    """

    sort: Sort
    path: str
    seq: int
    opening: Event
    ending: Event
    place: Place
    tries: int = 0
    is_inherited: bool = False
    is_taken_over: bool = False
    inherited_key: str | None = None
    may_have_acted_before: bool = False

    @property
    def name(self) -> str:
        """The tool's or the agent's. A wait or a recall is told by its inputs alone."""
        member = {"tool": "tool", "model": "agent"}.get(self.sort)
        return str(self.opening.data[member]) if member else ""

    @cached_property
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
        """Of a tool call. Only an effectful one is never aborted once it has begun."""
        ending, is_effectful = self.ending, self.opening.data["effect"] == "effectful"
        never_began = is_effectful and ending.kind in ("tool.released", "tool.aborted")
        return self.may_have_acted_before or not (never_began or ending.data.get("declined"))

    def outcome_at(self, path: str) -> dict[str, Any]:
        """All that there is to say of it, for one event of a run that reuses it at that path."""
        outcome = self.opening.data | self.ending.data
        if "error" in outcome:
            outcome["error"] = outcome["error"] | {"path": path}
        return outcome | {"tries": self.tries}


@define
class Recording:
    """`created` is the data of its first event. The rest is by path.

    lists:     the fingerprint of what each `for` went through
    confirmed: the activations that succeeded
    failures:  for each activation that failed, the path at which it did
    rejected:  where a contract refused a value
    caught:    where a failure arose that was caught
    catches:   for each `try` that caught a failure, where that arose
    """

    created: dict[str, Any] = Factory(dict)
    calls: dict[tuple[Sort, str], Recorded] = Factory(dict)
    lists: dict[str, str] = Factory(dict)
    confirmed: set[str] = Factory(set)
    failures: dict[str, str] = Factory(dict)
    rejected: set[str] = Factory(set)
    caught: set[str] = Factory(set)
    catches: dict[str, str] = Factory(dict)
    _first_seqs: dict[str, int] = Factory(dict)
    _last_seqs: dict[str, int] = Factory(dict)

    def add(self, event: Event) -> None:
        kind, path, data = event.kind, event.path, event.data
        self._first_seqs.setdefault(path, event.seq)
        self._last_seqs[path] = event.seq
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
            self.catches[path] = data["error"]["path"] if "error" in data else path
            self.caught.add(self.catches[path])
        elif kind not in _INFORMING and (call := self._call_ended_by(event)):
            call.ending = event

    @property
    def inputs(self) -> str | None:
        return fingerprint_of_args(self.created["input"]) if self.created else None

    @property
    def paths(self) -> Iterator[str]:
        return filter(None, self._first_seqs)

    def span(self, scope: str) -> range:
        """From the first event within the scope to the last. Empty if the run never got there."""
        paths = [path for path in self.paths if scope in path and is_within(path, scope)]
        if not paths:
            return range(0)
        return range(self._first_seqs[paths[0]], max(self._last_seqs[path] for path in paths) + 1)

    def key_of(self, call: Recorded) -> str:
        return call.inherited_key or idempotency_key(self.created["nonce"], call.path)

    def uncertain(self) -> dict[int, Event]:
        endings = (call.ending for call in self.calls.values())
        return {event.seq: event for event in endings if event.kind == "tool.uncertain"}

    def _open(self, sort: Sort, event: Event) -> None:
        path, data = event.path, event.data
        if call := self.calls.get((sort, path)):
            call.may_have_acted_before = sort == "tool" and call.may_have_acted
            call.opening = call.ending = event
        else:
            place = place_of(path, self.lists.get)
            call = self.calls[sort, path] = Recorded(sort, path, event.seq, event, event, place)
        call.tries += data.get("tries", 1)
        call.is_inherited |= "reused" in data
        call.inherited_key = data.get("idempotency_key") or call.inherited_key
        if data.get("is_write"):
            call.is_taken_over = call.may_have_acted_before = True

    def _call_ended_by(self, event: Event) -> Recorded | None:
        subject: Any = event.kind.partition(".")[0]
        return self.calls.get((subject, event.path))


def fingerprint_of_args(args: object) -> str:
    """The same for values as for their JSON, in whatever order their fields are declared."""
    in_order = orjson.dumps(orjson.loads(encode_json(args)), option=orjson.OPT_SORT_KEYS)
    return fingerprint(orjson.Fragment(in_order))
