"""Which of its source's calls a fork may reuse."""

from typing import Any

from attrs import frozen

from mas_actors import errors
from mas_actors.fork.definitions import WHOLE_RUN, defined_alike, with_changed_bounds
from mas_actors.fork.origin import Origin
from mas_actors.fork.recording import Recorded
from mas_actors.fork.source import Source
from mas_actors.fork.steps import steps_on
from mas_actors.journal.paths import is_within
from mas_compiler.workflow import Workflow


@frozen
class Reusable:
    """A call that may be reused.

    is_redefined: its tool, agent or bounds have changed, and an option keeps it all the same
    is_pinned:    this turn is reused at its own path even if its conversation differs
    went_on:      the agent of this turn or recall came to a valid answer
    """

    call: Recorded
    is_redefined: bool = False
    is_pinned: bool = False
    went_on: bool = True


class Selection:
    def __init__(
        self, source: Source, origin: Origin, workflow: Workflow[Any, Any], *, same_input: bool
    ) -> None:
        self._recording = recording = source.recording
        self._alike = defined_alike(source.workflow, workflow)
        self._with_changed_bounds = with_changed_bounds(source.workflow, workflow)
        self._from_path = origin.from_path
        self._only_failed = origin.only_failed
        self._same_input = same_input
        self._redone = recording.span(origin.from_path) if origin.from_path else None

    def judge(self, call: Recorded) -> Reusable | None:
        went_on = call.sort != "model" or call.activation in self._recording.confirmed
        if call.sort == "memory":
            # Always kept: read anew, it would show the agent what it went on to say in the source.
            return Reusable(call, went_on=call.path in self._recording.confirmed)
        is_before = self._redone is not None and call.seq < self._redone.start
        if self._redone and (call.seq >= self._redone.stop or self.redoes(call.path)):
            return None
        if not self._has_an_outcome_to_keep(call, is_before=is_before):
            return None
        is_redefined = call.sort != "wait" and self._is_redefined(call)
        if is_redefined and not (is_before or (self._only_failed and went_on)):
            return None
        is_pinned = is_before and self._same_input and call.sort == "model"
        return Reusable(call, is_redefined, is_pinned, went_on)

    def redoes(self, path: str) -> bool:
        return self._from_path is not None and is_within(path, self._from_path)

    def _is_redefined(self, call: Recorded) -> bool:
        if (call.sort, call.name) not in self._alike:
            return True
        if not _may_have_met_a_bound(call):
            return False
        steps = [("step", step) for step in steps_on(call.path)]
        bounded_by = [(call.sort, call.name), *steps, WHOLE_RUN]
        return not self._with_changed_bounds.isdisjoint(bounded_by)

    def _has_an_outcome_to_keep(self, call: Recorded, *, is_before: bool) -> bool:
        recording = self._recording
        if call.has_failed:
            return call.path in recording.caught and not self._only_failed
        if call.sort == "wait" and call.opening.data["kind"] == "approval":
            return False  # It goes with its call's result, or not at all.
        is_rejected = call.sort == "model" and call.path in recording.rejected
        if is_rejected and call.activation not in recording.confirmed:
            was_caught = recording.failures.get(call.activation) in recording.caught
            return (was_caught or is_before) and not self._only_failed
        return call.has_succeeded


def _may_have_met_a_bound(call: Recorded) -> bool:
    """Such as a timeout, a contract or a cap. A tool that declined did so on its own account."""
    ending = call.ending.data
    if call.sort == "tool":
        return call.has_failed and not ending.get("declined")
    is_cut_short = call.has_failed and ending["error"]["code"] == errors.CAP_SPENT
    return is_cut_short or "had_no_tools" in ending
