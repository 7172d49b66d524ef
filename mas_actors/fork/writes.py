"""The writes that a fork's source made, and whether one of the fork's own could repeat any."""

from collections import Counter
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any

from mas_actors.fork.batches import EditedBatch, edited_batches
from mas_actors.fork.definitions import tools_called
from mas_actors.fork.matching import Wanted
from mas_actors.fork.places import Place, lists_and_items, places_around
from mas_actors.fork.recording import Recorded
from mas_actors.fork.source import Source
from mas_actors.journal.paths import scopes_around
from mas_compiler.values import Value
from mas_compiler.workflow import Workflow


class Writes:
    """A write is outstanding until the fork has taken it over.

    `counts` has, by tool, those of all the fork's relatives, the source among them.
    """

    def __init__(
        self, source: Source, workflow: Workflow[Any, Any], given: Value, counts: Mapping[str, int]
    ) -> None:
        self._source = source
        self._given = given
        self._counts = Counter(counts) | source.count_writes(workflow)
        self._retired_tools = sorted(self._counts.keys() - tools_called(workflow))
        self._taken: set[int] = set()
        self._taken_within: Counter[tuple[str, Place]] = Counter()
        self._for_dropped_items: dict[tuple[str, str], int] = {}

    def were_made_by(self, tool: str) -> bool:
        return tool in self._counts

    def includes(self, call: Recorded) -> bool:
        return self.were_made_by(call.name) and call.may_have_acted

    def unfinished_like(self, call: Wanted) -> Iterator[Recorded]:
        unfinished = self._source.unfinished.get((call.name, call.inputs, call.place), ())
        return filter(self._is_outstanding, unfinished)

    def take_over(self, seq: int) -> None:
        if call := self._source.acts.get(seq):
            self._taken.add(seq)
            self._taken_within.update((call.name, place) for place in places_around(call.place))

    def clash_with(self, call: Wanted) -> str | None:
        """What the source did that this call may do again, in words."""
        if (call.name, call.inputs) in self._source.made:
            return "made this very call"
        here = self._source.recording.calls.get(("tool", call.path))
        if here and self._is_outstanding(here):
            if here.name != call.name:
                return f"made this call with tool `{here.name}`"
            if here.place == call.place:
                return "made this call with other arguments"
        if self._could_be_repeated(call.name, call.place):
            return f"called `{call.name}` too, itself or in a fork, and this may be the same call"
        if substitute := next(self._substitutes_for(call.path), None):
            return f"called `{substitute.name}` instead when a write here failed"
        for tool in self._retired_tools:
            if self._could_be_repeated(tool, call.place):
                return f"called `{tool}`, and this call may have taken its place"
        return None

    def _is_outstanding(self, call: Recorded) -> bool:
        return self.includes(call) and call.seq not in self._taken

    def _substitutes_for(self, path: str) -> Iterator[Recorded]:
        """What a `catch` wrote after a write had failed, such as a payment by other means."""
        recording = self._source.recording
        for scope in scopes_around(path):
            failed = recording.calls.get(("tool", recording.catches.get(scope, "")))
            if failed and failed.opening.data["effect"] != "read" and path.startswith(f"{scope}/"):
                yield from filter(self._is_outstanding, self._source.in_catch.get(scope, ()))

    def _could_be_repeated(self, tool: str, place: Place) -> bool:
        """What was written for one item of a list is no repeat for another of the same list."""
        outstanding = self._counts[tool] - self._taken_within[tool, ()]
        for whole_list, item in lists_and_items(place):
            outstanding -= self._outstanding_within(whole_list, tool)
            outstanding += self._outstanding_within(item, tool)
        return outstanding > self._for_kept_items(tool, place)

    def _for_kept_items(self, tool: str, place: Place) -> int:
        """Nor is what was written for another item that an edited list still has."""
        if not place or place[:1] in self._source.lists or place[0] not in self._batches:
            return 0
        digest, index = place[:2]
        batch, acts = self._batches[digest], self._source.acts_within
        if (tool, digest) not in self._for_dropped_items:
            self._for_dropped_items[tool, digest] = sum(acts[tool, item] for item in batch.dropped)
        its_own = sum(self._outstanding_within(item, tool) for item in batch.equals[index])
        for_the_rest = self._outstanding_within(batch.whole, tool) - its_own
        return max(for_the_rest - self._for_dropped_items[tool, digest], 0)

    @cached_property
    def _batches(self) -> dict[str, EditedBatch]:
        return dict(edited_batches(self._source.recording.created.get("input"), self._given))

    def _outstanding_within(self, place: Place, tool: str) -> int:
        return self._source.acts_within[tool, place] - self._taken_within[tool, place]
