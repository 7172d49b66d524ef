"""A fork at work. Before a call, its actors ask here, and what is reused is copied to its journal.

So replay finds it there as it would the run's own.
"""

from typing import Any

from mas_actors.actors.inbox import Question, digests_of
from mas_actors.actors.scope import Scope
from mas_actors.fork.matching import Matcher, Wanted
from mas_actors.fork.origin import Origin
from mas_actors.fork.places import place_in
from mas_actors.fork.recording import Recorded, Sort, fingerprint_of_args
from mas_actors.fork.savings import count_reuse
from mas_actors.fork.selection import Selection
from mas_actors.fork.source import Source
from mas_actors.fork.steps import Steps
from mas_actors.fork.writes import Writes
from mas_actors.journal.events import Event, Kind
from mas_actors.models.conversation import Conversation
from mas_compiler.plan.model import ToolPlan
from mas_compiler.values import Invalid, Value
from mas_compiler.workflow import Workflow


class Fork:
    """`idempotency_keys` has, by path, the keys that calls have inherited from the source.

    The events that it copies have `reused`, the `seq` of the call in the source, and may have:

    is_write:        it takes over one of the source's writes
    idempotency_key: the key to use if the call is made again
    is_remembered:   the source has added this step's exchange to the agent's memory
    is_borrowed:     the answer may have been given for something else than it now leads to
    """

    def __init__(
        self, origin: Origin, source: Source, workflow: Workflow[Any, Any], given: Value
    ) -> None:
        same_input = fingerprint_of_args(given) == source.recording.inputs
        same_workflow = workflow.version == source.workflow.version
        selection = Selection(source, origin, workflow, same_input=same_input)
        self.origin = origin
        self.idempotency_keys: dict[str, str] = {}
        self._remembered: set[str] = set()
        self._has_borrowed_an_answer = False
        self._has_same_input = same_input
        self._is_unedited = same_input and same_workflow and not origin.from_path
        self._recording = source.recording
        self._steps = Steps(source.workflow.document, workflow.document)
        self._matcher = Matcher(source, selection, self._steps)
        self._writes = Writes(source, workflow, given, origin.writes)

    def see(self, event: Event) -> None:
        """Takes in an event of the fork's own."""
        data = event.data
        if "reused" not in data:
            return
        self._matcher.taken.add(data["reused"])
        if data.get("is_write"):
            self._writes.take_over(data["reused"])
        if key := data.get("idempotency_key"):
            self.idempotency_keys[event.path] = key
        if data.get("is_remembered"):
            self._remembered.add(event.path)
        self._has_borrowed_an_answer |= data.get("is_borrowed", False)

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
        if tool.declared.effect == "read" and not self._writes.were_made_by(tool.name):
            return None
        wanted = _wanted(scope, "tool", path, fingerprint_of_args(args), tool.name)
        if self._continue_unfinished(scope, wanted, tool):
            return None
        clash = self._writes.clash_with(wanted)
        if not clash and self._has_borrowed_an_answer:
            clash = "was given the answers that lead to this call, and did not make it"
        return clash and f"this run is a fork of {self.origin.source}, which {clash}"

    def reuse_turn(self, scope: Scope, path: str, conversation: Conversation) -> None:
        digest, agent = str(conversation.fingerprint), conversation.agent.name
        if not (found := self._matcher.find(_wanted(scope, "model", path, digest, agent))):
            return
        call = found.call
        record = call.outcome_at(path) | {"digest": digest, "went_on": found.went_on}
        if found.is_redefined or call.inputs != digest:
            # They hold only for the prompt, and the model, that the reply was given to.
            record.pop("opaque", None)
            record.pop("usage", None)
        count_reuse(scope.budget, call)
        self._copy(scope, "model.reused", path, call, record)

    def reuse_answer(self, scope: Scope, questions: dict[str, Question]) -> bool:
        """Whether one of them has now ended as it did in the source. Several are a race."""
        kinds = {question.kind for question in questions.values()}
        for path, digest in digests_of(questions).items():
            wanted = _wanted(scope, "wait", path, digest)
            if not (found := self._matcher.find(wanted)):
                continue
            call = found.call
            is_its_own = self._is_in_place(call, wanted)
            if "signal" in kinds and not is_its_own:
                continue  # A signal's name does not say what it was about.
            opening = call.opening.data
            if kinds & {"input", "signal"} and not (is_its_own and self._is_unedited):
                opening = opening | {"is_borrowed": True}
            count_reuse(scope.budget, call)
            self._copy(scope, call.opening.kind, path, call, opening)
            scope.run.journal.add(call.ending.kind, path, call.ending.data)
            return True
        return False

    def reuse_recall(self, scope: Scope, path: str, digest: str) -> None:
        if found := self._matcher.find(_wanted(scope, "memory", path, digest)):
            recalled = found.call.opening.data
            is_remembered = found.went_on or recalled.get("is_remembered", False)
            data = recalled | {"is_remembered": is_remembered}
            self._copy(scope, "memory.recalled", path, found.call, data)

    def is_remembered(self, path: str) -> bool:
        return path in self._remembered

    def _is_in_place(self, call: Recorded, wanted: Wanted) -> bool:
        """Whether it is for the same input, item, iteration and step."""
        is_same_item = self._has_same_input and call.place == wanted.place
        return is_same_item and self._steps.is_same_step(call.path, wanted.path)

    def _copy_call(self, scope: Scope, path: str, tool: ToolPlan, args: Value) -> Event | None:
        wanted = _wanted(scope, "tool", path, fingerprint_of_args(args), tool.name)
        if not (found := self._matcher.find(wanted)):
            return None
        call = found.call
        if not (call.has_failed or _meets_contract(call.ending.data["output"], scope, tool, args)):
            return None
        count_reuse(scope.budget, call)
        data = call.outcome_at(path) | self._inherited_from(call, tool)
        return self._copy(scope, "tool.reused", path, call, data)

    def _continue_unfinished(self, scope: Scope, wanted: Wanted, tool: ToolPlan) -> bool:
        """Gives the call the key of one that the source left unfinished. False if there is none."""
        if wanted.path in self.idempotency_keys:
            return True
        for call in self._writes.unfinished_like(wanted):
            if _is_repeatable(call, tool) and self._steps.is_same_step(call.path, wanted.path):
                data = call.opening.data | self._inherited_from(call, tool) | {"tries": 0}
                self._copy(scope, "tool.continued", wanted.path, call, data)
                return True
        return False

    def _inherited_from(self, call: Recorded, tool: ToolPlan) -> dict[str, Any]:
        """What the fork, and any fork of it, must know of a tool call that it takes over."""
        key = self._recording.key_of(call) if _is_repeatable(call, tool) else None
        return {"is_write": self._writes.includes(call), "idempotency_key": key}

    def _copy(
        self, scope: Scope, kind: Kind, path: str, call: Recorded, data: dict[str, Any]
    ) -> Event:
        event = scope.run.journal.add(kind, path, data | {"reused": call.seq})
        scope.budget.keep(data)
        self.see(event)
        return event


def _wanted(scope: Scope, sort: Sort, path: str, inputs: str, name: str = "") -> Wanted:
    return Wanted(sort, path, place_in(scope.run.journal, path), name, inputs)


def _meets_contract(output: Any, scope: Scope, tool: ToolPlan, args: Value) -> bool:
    try:
        tool.contract.accept(scope.run.id, args, output)
    except Invalid:
        return False
    return True


def _is_repeatable(call: Recorded, tool: ToolPlan) -> bool:
    """An idempotent call that did not succeed is safe to make again with its key."""
    is_idempotent = tool.declared.effect == call.opening.data["effect"] == "idempotent"
    return is_idempotent and not call.has_succeeded
