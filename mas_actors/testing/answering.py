"""What a test answers to questions, approvals and awaited signals."""

from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any, Final, TypeAlias

from mas_actors.testing.replies import name_of
from mas_actors.views import Pending
from mas_compiler import ir
from mas_compiler.diagnostics import listing, suggest
from mas_compiler.ir.part import walk
from mas_compiler.workflow import Workflow

NO_ANSWER: Final[Any] = object()

Answer: TypeAlias = Callable[[Pending], Any]


def read_answers(answers: Mapping[Any, Any], workflow: Workflow[Any, Any]) -> dict[str, Any]:
    """A misspelt name is refused, or its question would quietly expire."""
    named = {name_of(key): value for key, value in answers.items()}
    questions = [part.id for part in walk(workflow.document) if isinstance(part, ir.Interaction)]
    approved = [o.name for agent in workflow.plan.agents for o in agent.offers if o.approval]
    known = sorted({*questions, *approved, *workflow.plan.signals})
    for name in named:
        if name not in known:
            hint = suggest(name, known, f"it waits for: {listing(known)}")
            raise ValueError(f"`answer` names `{name}`, which the workflow never waits for; {hint}")
    return named


class Respondent:
    """Answers each wait of one trial once, however often the operator comes across it."""

    def __init__(self, answers: Mapping[str, Any] | Answer) -> None:
        self._answers = answers
        self._places: Counter[str] = Counter()
        self._given: dict[tuple[str, str | None], Any] = {}

    def answer(self, pending: Pending) -> Any:
        # A retry asks again at the same path, with a later deadline.
        wait = pending.path, pending.expires_at
        if wait not in self._given:
            self._given[wait] = self._choose(pending)
        value = self._given[wait]
        is_verdict = pending.kind == "approval" and isinstance(value, bool)
        return {"approved": value} if is_verdict else value

    def _choose(self, pending: Pending) -> Any:
        if callable(self._answers):
            return self._answers(pending)
        name = pending.signal or pending.tool or pending.path.rpartition("/")[2]
        given = self._answers.get(name, NO_ANSWER)
        if isinstance(given, tuple):
            place = self._places[name]
            self._places[name] += 1
            return given[place] if place < len(given) else NO_ANSWER
        return given(pending) if callable(given) else given
