"""The run that a fork comes from, indexed for what the fork will ask of it."""

from collections import Counter
from collections.abc import Iterable
from typing import Any, TypeAlias

from attrs import Factory, frozen

from mas_actors import errors
from mas_actors.fork.origin import Origin
from mas_actors.fork.places import Place, lists_and_items, places_around
from mas_actors.fork.recording import Recorded, Recording, Sort
from mas_actors.journal.paths import scopes_around, without_indexes
from mas_compiler.diagnostics import listing, suggest
from mas_compiler.workflow import Workflow

# A call's sort, name and inputs.
Signature: TypeAlias = tuple[Sort, str, str]

_CATCH = "[catch]"


@frozen
class Source:
    """Its *acts* are the tool calls that may have done something.

    by_signature: all its calls, oldest first
    lists:        the place of each list that it went through
    acts:         by `seq`
    made:         the tool and inputs of each act
    unfinished:   the acts that did not succeed, by tool, inputs and place
    in_catch:     the acts in a `catch`, by the path of its `try`
    acts_within:  how many acts there are, by tool and by each place around them
    """

    id: str
    workflow: Workflow[Any, Any]
    recording: Recording = Factory(Recording)
    by_signature: dict[Signature, list[Recorded]] = Factory(dict)
    lists: set[Place] = Factory(set)
    acts: dict[int, Recorded] = Factory(dict)
    made: set[tuple[str, str]] = Factory(set)
    unfinished: dict[tuple[str, str, Place], list[Recorded]] = Factory(dict)
    in_catch: dict[str, list[Recorded]] = Factory(dict)
    acts_within: Counter[tuple[str, Place]] = Factory(Counter)

    def index(self, call: Recorded) -> None:
        self.by_signature.setdefault((call.sort, call.name, call.inputs), []).append(call)
        self.lists.update(whole_list for whole_list, _ in lists_and_items(call.place))
        if call.sort != "tool" or not call.may_have_acted:
            return
        self.acts[call.seq] = call
        self.made.add((call.name, call.inputs))
        self.acts_within.update((call.name, place) for place in places_around(call.place))
        for scope in scopes_around(call.path) if _CATCH in call.path else ():
            if scope.endswith(_CATCH):
                self.in_catch.setdefault(scope.removesuffix(_CATCH), []).append(call)
        if not call.has_succeeded:
            self.unfinished.setdefault((call.name, call.inputs, call.place), []).append(call)

    def writes(self, other: Workflow[Any, Any]) -> list[Recorded]:
        """A tool that either workflow, or an earlier one, declares a write was one all along."""
        plans = (*self.workflow.plan.tools.values(), *other.plan.tools.values())
        writers = {tool.name for tool in plans if tool.declared.effect != "read"}
        writers.update(self._earlier_writes())
        return [call for call in self.acts.values() if call.name in writers]

    def count_writes(self, fork: Workflow[Any, Any]) -> Counter[str]:
        """By tool: its own, and those that it began with as a fork and did not take over."""
        writes = self.writes(fork)
        taken_over = Counter(call.name for call in writes if call.is_taken_over)
        return Counter(call.name for call in writes) + (self._earlier_writes() - taken_over)

    def locate(self, given: str) -> str:
        """The whole path. Its end will do, such as a step's name, if only one has that end."""
        scopes = _scopes_of(path for path in self.recording.paths if given in path)
        found = [given] if given in scopes else [s for s in scopes if s.endswith(f"/{given}")]
        if len(found) == 1:
            return found[0]
        if found:
            message = f"`{given}` could be any of {listing(sorted(found)[:20])}; give one of those"
        else:
            scopes = _scopes_of(set(map(without_indexes, self.recording.paths)))
            names = {scope.rpartition("/")[2] for scope in scopes}
            hint = suggest(given, names, "`show` lists its paths")
            message = f"run {self.id} did nothing at `{given}`; {hint}"
        raise errors.Malformed(errors.INVALID, message)

    def _earlier_writes(self) -> Counter[str]:
        origin = Origin.of(self.recording.created)
        return Counter(origin.writes if origin else {})


def _scopes_of(paths: Iterable[str]) -> set[str]:
    return {scope for path in paths for scope in scopes_around(path)}
