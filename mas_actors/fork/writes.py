"""The writes that a fork's source made, and whether one of the fork's own could repeat any."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

from mas_actors.fork.definitions import tools_called
from mas_actors.fork.places import Place, lists_and_items, places_around
from mas_actors.fork.recording import Recorded
from mas_actors.fork.source import Source
from mas_actors.fork.stock import Wanted
from mas_compiler.workflow import Workflow


class Writes:
    """A write is outstanding until the fork has taken it over.

    `counts` has, by tool, those that were known when the fork was made.
    """

    def __init__(
        self, source: Source, workflow: Workflow[Any, Any], counts: Mapping[str, int]
    ) -> None:
        self._source = source
        self._counts = Counter(counts) | source.count_writes(workflow)
        self._dropped = sorted(self._counts.keys() - tools_called(workflow))
        self._taken: set[int] = set()
        self._taken_within: Counter[tuple[str, Place]] = Counter()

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
            other = "other arguments" if here.name == call.name else f"tool `{here.name}`"
            return f"made this call with {other}"
        if self._could_be_repeated(call.name, call.place):
            return f"called `{call.name}` too, and this call may be the same one, changed"
        for tool in self._dropped:
            if self._could_be_repeated(tool, call.place):
                return f"called `{tool}`, and this call may have taken its place"
        return None

    def _is_outstanding(self, call: Recorded) -> bool:
        return self.includes(call) and call.seq not in self._taken

    def _could_be_repeated(self, tool: str, place: Place) -> bool:
        """What was written for one item of a list is no repeat for another of the same list."""
        outstanding = self._counts[tool] - self._taken_within[tool, ()]
        for whole_list, item in lists_and_items(place):
            outstanding -= self._within(whole_list, tool) - self._within(item, tool)
        return outstanding > 0

    def _within(self, place: Place, tool: str) -> int:
        return self._source.acts_within[tool, place] - self._taken_within[tool, place]
