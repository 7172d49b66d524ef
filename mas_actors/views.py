"""What a run looks like from outside."""

from collections.abc import Iterator
from datetime import UTC, datetime
from decimal import Decimal
from typing import Any, Literal, TypeAlias, cast

import orjson
from attrs import asdict, define, evolve, fields_dict, frozen

from mas_actors.journal.events import Event
from mas_actors.models.prices import exactly
from mas_actors.redaction import Absence, Redact, redacted
from mas_compiler.values import Value
from mas_stores import Run, Status, Wait

AttemptStatus: TypeAlias = Literal["running", "completed", "failed", "aborted", "uncertain"]
Need: TypeAlias = Literal["resolution", "approval", "input", "signal"]

_LAST_YEAR = datetime(9999, 1, 1, tzinfo=UTC).timestamp()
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


@frozen
class RunSummary:
    id: str
    workflow: str
    version: str
    status: Status
    created_at: str
    updated_at: str
    labels: dict[str, str]

    @classmethod
    def of(cls, run: Run, labels: dict[str, str]) -> "RunSummary":
        times = timestamp(run.created_at), timestamp(run.updated_at)
        return cls(run.id, run.workflow, run.version, run.status, *times, labels)

    def to_json(self) -> dict[str, Any]:
        return asdict(self)


@frozen
class Pending:
    """One thing that a run waits for. `schema` is the JSON Schema of the answer.

    `seq` tells an uncertain call, or a wait for a signal, from a later one at the same path.
    """

    kind: Literal["input", "approval", "signal", "resolution", "timer", "worker"]
    path: str = ""
    prompt: str | None = None
    context: Value = None
    schema: Value = None
    signal: str | None = None
    tool: str | None = None
    args: Value = None
    reason: str | None = None
    expires_at: str | None = None
    seq: int | None = None
    absent: dict[str, Absence] | None = None

    @classmethod
    def of(cls, wait: Wait, redact: Redact | None) -> "Pending":
        request = redacted(orjson.loads(wait.request), redact)
        shown = {name: request[name] for name in request.keys() & fields_dict(cls)}
        expires_at = None if wait.deadline is None else timestamp(wait.deadline)
        seq = wait.seq if wait.kind in ("resolution", "signal") else None
        return cls(cast(Any, wait.kind), wait.path, expires_at=expires_at, seq=seq, **shown)

    def to_json(self) -> dict[str, Any]:
        members = asdict(self, recurse=False).items()
        return {name: v for name, v in members if v is not None or name in (self.absent or ())}


@frozen
class WaitingRun:
    run: RunSummary
    pending: list[Pending]

    def to_json(self) -> dict[str, Any]:
        return {"run": self.run.to_json(), "pending": [item.to_json() for item in self.pending]}


@frozen
class Erasure:
    """`spared` names the runs that are unfinished or have an uncertain call."""

    erased: int
    spared: list[str]


@define
class Attempt:
    """One try at a tool call or a model request, or an activation of an agent or workflow.

    Times are in seconds since the Unix epoch. An attempt that a crash cut off has no `ended_at`.
    An activation's `tokens` and `cost` are those of all the model requests within it.
    A call that a fork `reused` was not made, and cost nothing.
    """

    path: str
    kind: str
    name: str
    status: AttemptStatus = "running"
    started_at: float = 0
    ended_at: float | None = None
    tokens: int = 0
    cost: str | None = None
    reused: bool = False

    def charge(self, tokens: int, cost: str | None) -> None:
        self.tokens += tokens
        if cost is not None:
            self.cost = add_costs(self.cost or "0", cost)


@frozen
class Saved:
    """What a fork took from its source, and what those model calls had cost."""

    model_calls: int = 0
    tool_calls: int = 0
    waits: int = 0
    tokens: int = 0
    cost: str = "0"


@frozen
class Spend:
    """`tokens` is estimated where a provider reports none; `cost` counts what has a price."""

    model_calls: int = 0
    tool_calls: int = 0
    activations: int = 0
    tokens: int = 0
    cost: str = "0"
    time: float = 0
    trace_bytes: int = 0
    saved: Saved | None = None

    @classmethod
    def of(cls, counted: dict[str, Any]) -> "Spend":
        """The caps count the calls that a fork has reused, but it spent nothing on those."""
        spend = cls(**counted)
        if "saved" not in counted:
            return spend
        saved = Saved(**counted["saved"])
        return evolve(
            spend,
            model_calls=spend.model_calls - saved.model_calls,
            tool_calls=spend.tool_calls - saved.tool_calls,
            saved=saved,
        )


@frozen
class Error:
    code: str
    message: str | None
    path: str


@frozen
class RunView(RunSummary):
    """`output` is as JSON holds it, so a `Decimal` is a string.

    `caps` are the run's own, with `time` in seconds: defaults, declared caps and top-ups.
    `absent` says why `output`, `error`'s message, `attempts` or `spend`'s cost is not there.
    """

    output: Value
    error: Error | None
    spend: Spend
    caps: dict[str, float]
    pending: list[Pending]
    attempts: list[Attempt]
    absent: dict[str, Absence]

    def to_json(self) -> dict[str, Any]:
        return asdict(evolve(self, pending=[], attempts=[])) | {
            "pending": [item.to_json() for item in self.pending],
            "attempts": [asdict(attempt, recurse=False) for attempt in self.attempts],
        }


class Attempts:
    """Folds a run's events into its attempts, in the order in which they began."""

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
        elif event.kind == "activation.started" and data["kind"] != "tool":
            self._begin(subject, event, data["kind"], data["name"])
        elif verb in _OUTCOMES and (subject, event.path) in self._latest:
            attempt = self._latest[subject, event.path]
            attempt.status = _OUTCOMES[verb]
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


def tokens_in(ending: dict[str, Any]) -> int:
    usage = ending.get("usage")
    return int(usage["input"] + usage["output"] if usage else ending.get("estimated_tokens", 0))


def add_costs(first: str, second: str) -> str:
    with exactly():
        return format(Decimal(first) + Decimal(second), "f")


def timestamp(seconds: float) -> str:
    return datetime.fromtimestamp(min(seconds, _LAST_YEAR), UTC).isoformat(timespec="milliseconds")
