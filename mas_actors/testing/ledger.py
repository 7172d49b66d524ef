"""What really happened, seen from outside the engine, and the promises that it must keep."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextvars import ContextVar
from math import inf
from typing import Any, Literal

from attrs import Factory, define, field

from mas_actors.actors.budget import Account
from mas_actors.errors import ToolError
from mas_actors.journal.events import Event
from mas_actors.models.messages import ModelRequest
from mas_actors.testing.snapshots import Changes
from mas_actors.views import Spend

CLAIMS = ("execution.created", "execution.started", "execution.resumed")


class Unexpected(Exception):
    """The run asked for what the test has not provided. No workflow gets to catch that."""


@define
class Call:
    """A call that reached a tool or a model. One that was cut off has not `ended`.

    `changes` are those that it made to the test's world, which it can reach if it `has_ctx`.
    """

    path: str
    name: str
    effect: Literal["read", "idempotent", "effectful", "model"]
    args: Any
    worker: int
    intent: Event = field(repr=False)
    ended: bool = False
    result: Any = None
    error: Exception | None = field(default=None, eq=repr)
    request: ModelRequest | None = None
    is_told_to_stop: Callable[[], object] = field(default=bool, eq=False, repr=False)
    has_ctx: bool = False
    is_in_thread: bool = False
    changes: Changes = Factory(dict)

    @property
    def may_have_had_effect(self) -> bool:
        return not isinstance(self.error, ToolError)


# The call whose code is running. Tasks and threads that it starts inherit it.
CALLING: ContextVar[Call | None] = ContextVar("calling", default=None)


class Ledger:
    def __init__(self) -> None:
        self.calls: list[Call] = []
        self.events: list[Event] = []
        self.broken: list[str] = []
        self._owner: int | None = None
        self._spent: Counter[tuple[str, str]] = Counter()
        self._by_path: dict[str, list[Call]] = {}
        self._in_flight: Counter[tuple[int, str]] = Counter()
        self._uncharged_reads: list[tuple[Event, Sequence[Account]]] = []
        self._unfinished: set[str] = set()
        self._repeats: set[int] = set()

    def effect_at(self, path: str) -> Call | None:
        return next((c for c in self._by_path.get(path, ()) if c.may_have_had_effect), None)

    def commit(self, worker: int, events: list[Event]) -> None:
        first = events[0]
        is_owner = first.kind in CLAIMS or worker == self._owner
        if not is_owner or first.seq != len(self.events) + 1:
            self.broken.append(f"worker {worker} wrote event {first.seq} after it lost the run")
        self._owner = worker
        self.events += events
        for event in events:
            if event.kind == "tool.started" and event.path in self._unfinished:
                self._repeats.add(event.seq)
            elif event.kind == "tool.started":
                self._unfinished.add(event.path)
            elif event.kind.startswith("tool."):
                self._unfinished.discard(event.path)
        self._charge_reads()

    def begin(self, worker: int, intent: Event, accounts: Sequence[Account]) -> Call:
        data = intent.data
        name, effect = data.get("tool") or data["agent"], data.get("effect", "model")
        call = Call(intent.path, name, effect, data.get("args"), worker, intent)
        if effect != "read" and not self._is_committed(intent):
            self.broken.append(f"`{call.path}` was called before its intent was committed")
        if effect == "effectful" and self.effect_at(call.path):
            self.broken.append(f"the effectful call at `{call.path}` was made twice")
        if effect == "read":
            self._uncharged_reads.append((intent, accounts))
            self._charge_reads()
        for account in accounts:
            if effect != "read":
                self._charge(account, "model_calls" if effect == "model" else "tool_calls", 1)
            self._in_flight[worker, account.path] += 1
            self._hold(account, "concurrency", self._in_flight[worker, account.path])
        self.calls.append(call)
        self._by_path.setdefault(call.path, []).append(call)
        return call

    def end(self, call: Call, accounts: Sequence[Account]) -> None:
        usage = getattr(call.result, "usage", None) if call.effect == "model" else None
        for account in accounts:
            self._in_flight[call.worker, account.path] -= 1
            if usage:
                self._charge(account, "tokens", usage.input_tokens + usage.output_tokens)

    def audit(self, spend: Spend) -> Iterator[str]:
        """Once the run is over."""
        for cap in ("model_calls", "tokens"):
            if (used := self._spent["", cap]) > getattr(spend, cap):
                yield f"the run used {used} `{cap}`, and was charged {getattr(spend, cap)}"
        finished = set[str]()
        for event in self.events:
            if event.kind in ("tool.started", "model.requested") and event.path in finished:
                yield f"`{event.path}` was called again after its result was recorded"
            elif event.kind in ("tool.completed", "model.responded"):
                finished.add(event.path)

    def _is_committed(self, intent: Event) -> bool:
        stored = self.events[intent.seq - 1 : intent.seq]
        return [(e.time, e.kind, e.path) for e in stored] == [
            (intent.time, intent.kind, intent.path)
        ]

    def _charge_reads(self) -> None:
        """A read that a crash lost is free, whether or not its intent had been committed."""
        reads, self._uncharged_reads = self._uncharged_reads, []
        for intent, accounts in reads:
            if intent.seq > len(self.events):
                self._uncharged_reads.append((intent, accounts))
            elif self._is_committed(intent) and intent.seq not in self._repeats:
                for account in accounts:
                    self._charge(account, "tool_calls", 1)

    def _charge(self, account: Account, cap: str, amount: int) -> None:
        self._spent[account.path, cap] += amount
        self._hold(account, cap, self._spent[account.path, cap])

    def _hold(self, account: Account, cap: str, used: int) -> None:
        if used > account.caps.get(cap, inf):
            whose = f"`{account.path}`" if account.path else "the run"
            self.broken.append(f"{whose} passed its cap `{cap}` of {account.caps[cap]:g}")
