"""A fork at work. Before a call, its actors ask here, and what is reused is copied to its journal.

So replay finds it there as it would the run's own.
"""

from decimal import Decimal
from typing import Any

from mas_actors.actors.inbox import Question, digests_of
from mas_actors.actors.scope import Scope
from mas_actors.fork.origin import Origin
from mas_actors.fork.recording import Recorded, Sort, fingerprint_of_args
from mas_actors.fork.selection import Reusable, Selection
from mas_actors.fork.source import Source
from mas_actors.fork.stock import Stock
from mas_actors.fork.writes import Writes
from mas_actors.journal.events import Event, Kind
from mas_actors.journal.paths import is_within
from mas_actors.models.conversation import Conversation
from mas_actors.models.prices import exactly
from mas_actors.views import tokens_in
from mas_compiler.plan.model import ToolPlan
from mas_compiler.values import Invalid, Value
from mas_compiler.workflow import Workflow

# They hold only for the prompt, and the model, that the reply was given to.
_BOUND_TO_THE_REQUEST = ("opaque", "usage")


class Fork:
    """`nonces` has, by path, those that give a call the idempotency key that it had before."""

    def __init__(
        self, origin: Origin, source: Source, workflow: Workflow[Any, Any], given: Value
    ) -> None:
        recording = source.recording
        same_input = fingerprint_of_args(given) == recording.inputs
        selection = Selection(source, origin, workflow, same_input=same_input)
        is_unedited = workflow.version == source.workflow.version
        self.origin = origin
        self.nonces: dict[str, str] = {}
        self._taken: set[int] = set()
        self._remembered: set[str] = set()
        self._has_reused_an_answer = False
        self._is_as_its_source = same_input and is_unedited and not origin.from_path
        self._stock = Stock(selection, workflow.document, self._taken)
        self._writes = Writes(source.writes(workflow), origin.writes, recording.lists)

    def see(self, event: Event) -> None:
        """Takes in an event of the fork's own."""
        if (seq := event.data.get("reused")) is None:
            return
        self._taken.add(seq)
        self._writes.take_over(seq)
        if event.data.get("nonce"):
            self.nonces[event.path] = event.data["nonce"]
        if event.data.get("is_remembered"):
            self._remembered.add(event.path)
        self._has_reused_an_answer |= event.data.get("kind") in ("input", "signal")

    def reuse_call(self, scope: Scope, path: str, tool: ToolPlan, args: Value) -> Event | None:
        """The source's outcome, if that stands for this call. A resume voids a failure."""
        journal = scope.run.journal
        last = journal.latest("tool", path)
        if last is None and not journal.latest("wait", path):
            last = self._copy_call(scope, path, tool, args)
        if last is None or last.kind != "tool.reused":
            return None
        return last if "output" in last.data or last.seq > journal.totals.forgiven else None

    def concern_about(self, scope: Scope, path: str, tool: ToolPlan, args: Value) -> str | None:
        """Why a person should approve this call, which is about to be made for real."""
        if tool.declared.effect == "read" or self._continue(scope, path, tool, args):
            return None
        inputs = fingerprint_of_args(args)
        clash = self._writes.clash_with(scope.run.journal, path, tool.name, inputs)
        if not clash and self._has_reused_an_answer and not self._is_as_its_source:
            clash = "was given the answers that lead to this call, and did not make it"
        return clash and f"this run is a fork of {self.origin.source}, which {clash}"

    def reuse_turn(self, scope: Scope, path: str, conversation: Conversation) -> None:
        digest = str(conversation.fingerprint)
        if not (found := self._find("model", path, conversation.agent.name, digest)):
            return
        call, ending = found.call, found.call.ending.data
        record = call.opening.data | _moved(ending, path)
        record |= {"digest": digest, "went_on": found.went_on}
        if found.is_redefined or call.inputs != digest:
            record = {name: record[name] for name in record if name not in _BOUND_TO_THE_REQUEST}
        self._copy(scope, "model.reused", path, call, record | _count(scope, call))
        _save(scope, "tokens", tokens_in(ending))
        _save_cost(scope, ending.get("cost", "0"))

    def reuse_answer(self, scope: Scope, questions: dict[str, Question]) -> bool:
        """Whether one of them has now ended as it did in the source. Several are a race."""
        for path, digest in digests_of(questions).items():
            if found := self._find("wait", path, "", digest):
                opening, ending = found.call.opening, found.call.ending
                self._copy(scope, opening.kind, path, found.call, opening.data)
                scope.run.journal.add(ending.kind, path, ending.data)
                _save(scope, "waits", 1)
                return True
        return False

    def reuse_recall(self, scope: Scope, path: str, digest: str) -> None:
        if found := self._find("memory", path, "", digest):
            recalled = found.call.opening.data
            is_remembered = found.went_on or recalled.get("is_remembered", False)
            data = recalled | {"is_remembered": is_remembered}
            self._copy(scope, "memory.recalled", path, found.call, data)

    def is_remembered(self, path: str) -> bool:
        """Whether the source has added this step's exchange to the agent's memory."""
        return path in self._remembered

    def _find(self, sort: Sort, path: str, name: str, inputs: str) -> Reusable | None:
        redone = self.origin.from_path
        if redone and is_within(path, redone) and sort != "memory":
            return None
        return self._stock.find(sort, path, name, inputs)

    def _copy_call(self, scope: Scope, path: str, tool: ToolPlan, args: Value) -> Event | None:
        if not (found := self._find("tool", path, tool.name, fingerprint_of_args(args))):
            return None
        call = found.call
        if not (call.has_failed or _fits(call.ending.data["output"], scope, tool, args)):
            return None
        data = call.opening.data | _moved(call.ending.data, path) | _count(scope, call)
        data["nonce"] = call.nonce if _can_continue(call, path, tool, args) else None
        return self._copy(scope, "tool.reused", path, call, data)

    def _continue(self, scope: Scope, path: str, tool: ToolPlan, args: Value) -> bool:
        call = self._writes.outstanding_at(path)
        if call and _can_continue(call, path, tool, args):
            self._copy(
                scope,
                "tool.continued",
                path,
                call,
                call.opening.data | {"nonce": call.nonce, "tries": 0},
            )
        return path in self.nonces

    def _copy(
        self, scope: Scope, kind: Kind, path: str, call: Recorded, data: dict[str, Any]
    ) -> Event:
        event = scope.run.journal.add(kind, path, data | {"reused": call.seq})
        scope.budget.keep(data)
        self.see(event)
        return event


def _moved(ending: dict[str, Any], path: str) -> dict[str, Any]:
    return ending | {"error": ending["error"] | {"path": path}} if "error" in ending else ending


def _fits(output: Any, scope: Scope, tool: ToolPlan, args: Value) -> bool:
    try:
        tool.contract.accept(scope.run.id, args, output)
    except Invalid:
        return False
    return True


def _can_continue(call: Recorded, path: str, tool: ToolPlan, args: Value) -> bool:
    """An idempotent call that the source left unfinished is safe to repeat with its key."""
    is_idempotent = tool.declared.effect == call.opening.data["effect"] == "idempotent"
    is_same = (call.path, call.name, call.inputs) == (path, tool.name, fingerprint_of_args(args))
    return is_idempotent and is_same and not call.has_succeeded


def _count(scope: Scope, call: Recorded) -> dict[str, int]:
    """Against the caps on calls, or a fork could make the payment that its source was denied."""
    cap = f"{call.sort}_calls"
    scope.budget.charge(cap, call.tries)
    _save(scope, cap, call.tries)
    return {"tries": call.tries}


def _save(scope: Scope, what: str, count: int) -> None:
    saved = _saved_in(scope)
    saved[what] = saved.get(what, 0) + count


def _save_cost(scope: Scope, cost: str) -> None:
    saved = _saved_in(scope)
    with exactly():
        saved["cost"] = format(Decimal(saved.get("cost", 0)) + Decimal(cost), "f")


def _saved_in(scope: Scope) -> dict[str, Any]:
    saved: dict[str, Any] = scope.budget.accounts[-1].spent.setdefault("saved", {})
    return saved
