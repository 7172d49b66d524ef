"""Matches a fork's calls with its source's. Each of those is given out once."""

from collections import defaultdict, deque
from typing import TypeAlias

from attrs import frozen

from mas_actors.fork.places import Place, lists_and_items, places_around
from mas_actors.fork.recording import Sort
from mas_actors.fork.selection import Reusable, Selection
from mas_actors.fork.source import Signature, Source
from mas_actors.fork.steps import ANY_STEP, Steps, last_step_on

# Calls with one signature, oldest first, by their step's lasting name and each place around them.
_Queues: TypeAlias = defaultdict[tuple[str, Place], deque[Reusable]]


@frozen
class Wanted:
    """A call, a turn, a wait or a recall that the fork has come to."""

    sort: Sort
    path: str
    place: Place
    name: str
    inputs: str


class Matcher:
    """A call is found at its own path, or else where an edit or another list may have moved it:
    under the same step, or one whose name is gone.

    A new step does not take an old one's result, which may be from after a write that it precedes.
    Nor does an item take what belongs to another item of the same list.
    `taken` has the `seq` of each call that has been given out.
    """

    def __init__(self, source: Source, selection: Selection, steps: Steps) -> None:
        self.taken: set[int] = set()
        self._source = source
        self._selection = selection
        self._steps = steps
        self._queues: dict[Signature, _Queues] = {}

    def find(self, wanted: Wanted) -> Reusable | None:
        is_steady = self._steps.is_steady(wanted.path)
        if is_steady and wanted.sort != "memory" and self._selection.redoes(wanted.path):
            return None
        placed = self._at_its_path(wanted) if is_steady else None
        if placed and placed.call.inputs == wanted.inputs:
            return placed
        if moved := self._elsewhere(wanted):
            return moved
        is_pinned = placed and placed.is_pinned and placed.call.place == wanted.place
        return placed if is_pinned else None

    def _at_its_path(self, wanted: Wanted) -> Reusable | None:
        call = self._source.recording.calls.get((wanted.sort, wanted.path))
        if call is None or call.name != wanted.name or call.seq in self.taken:
            return None
        return self._selection.judge(call)

    def _elsewhere(self, wanted: Wanted) -> Reusable | None:
        signature = wanted.sort, wanted.name, wanted.inputs
        if signature not in self._source.by_signature:
            return None
        if signature not in self._queues:
            self._queues[signature] = self._queue_up(signature)
        within = self._known_part_of(wanted.place)
        for step in (self._steps.lasting_name(last_step_on(wanted.path)), ANY_STEP):
            queue = self._queues[signature].get((step, within))
            while queue and queue[0].call.seq in self.taken:
                queue.popleft()
            if queue:
                return queue[0]
        return None

    def _queue_up(self, signature: Signature) -> _Queues:
        queues: _Queues = defaultdict(deque)
        judged = map(self._selection.judge, self._source.by_signature[signature])
        for reusable in filter(None, judged):
            step = last_step_on(reusable.call.path)
            names = {self._steps.lasting_name(step)}
            if self._steps.may_be_renamed(step):
                names.add(ANY_STEP)
            for name in names:
                for place in places_around(reusable.call.place):
                    queues[name, place].append(reusable)
        return queues

    def _known_part_of(self, place: Place) -> Place:
        """As far in as the lists are ones that the source went through."""
        known: Place = ()
        for whole_list, item in lists_and_items(place):
            if whole_list in self._source.lists:
                known = item
        return known
