"""What a run looks like from outside."""

from datetime import UTC, datetime
from decimal import Decimal
from typing import Any, Literal, TypeAlias, cast

import orjson
from attrs import asdict, define, evolve, fields_dict, frozen

from mas_actors.models.prices import exactly
from mas_actors.redaction import Absence, Redact, redacted
from mas_compiler.values import Value
from mas_stores import Run, Status, Wait

AttemptStatus: TypeAlias = Literal["running", "completed", "failed", "aborted", "uncertain"]
Need: TypeAlias = Literal["resolution", "approval", "input", "signal"]

_LAST_YEAR = datetime(9999, 1, 1, tzinfo=UTC).timestamp()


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


@frozen
class Error:
    code: str
    message: str | None
    path: str

    @classmethod
    def of(cls, stored: dict[str, Any] | None) -> "Error | None":
        return cls(stored["code"], stored["message"], stored["path"]) if stored else None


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
    error: Error | None = None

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
            "attempts": [asdict(attempt, recurse=bool(attempt.error)) for attempt in self.attempts],
        }


def tokens_in(ending: dict[str, Any]) -> int:
    usage = ending.get("usage")
    return int(usage["input"] + usage["output"] if usage else ending.get("estimated_tokens", 0))


def add_costs(first: str, second: str) -> str:
    with exactly():
        return format(Decimal(first) + Decimal(second), "f")


def timestamp(seconds: float) -> str:
    return datetime.fromtimestamp(min(seconds, _LAST_YEAR), UTC).isoformat(timespec="milliseconds")
