"""The writes that a fork's source made, and whether one of the fork's own could repeat any."""

from collections import Counter
from collections.abc import Mapping, Sequence

from mas_actors.fork.recording import Recorded
from mas_actors.journal.journal import Journal
from mas_actors.journal.paths import indexed_scopes


class Writes:
    """A write is outstanding until the fork has taken it over.

    `counts` has, by tool, all that are known: those `made`, and those of runs that are not read.
    """

    def __init__(
        self, made: Sequence[Recorded], counts: Mapping[str, int], lists: Mapping[str, str]
    ) -> None:
        self._lists = lists
        self._made = {(call.name, call.inputs) for call in made}
        self._by_seq = {call.seq: call for call in made}
        self._outstanding = {call.path: call for call in made}
        self._counts = Counter(counts) | Counter(call.name for call in made)
        self._counts_within = Counter(key for call in made for key in _scopes_of(call))

    def outstanding_at(self, path: str) -> Recorded | None:
        return self._outstanding.get(path)

    def take_over(self, seq: int) -> None:
        if call := self._by_seq.pop(seq, None):
            del self._outstanding[call.path]
            self._counts[call.name] -= 1
            self._counts_within.subtract(_scopes_of(call))

    def clash_with(self, journal: Journal, path: str, tool: str, inputs: str) -> str | None:
        """What the source did that this call may do again, in words."""
        if (tool, inputs) in self._made:
            return "made this very call"
        if here := self._outstanding.get(path):
            other = "other arguments" if here.name == tool else f"tool `{here.name}`"
            return f"made this call with {other}"
        if self._counts[tool] > self._in_other_items(journal, path, tool):
            return f"called `{tool}` too, and this call may be the same one, changed"
        return None

    def _in_other_items(self, journal: Journal, path: str, tool: str) -> int:
        """What was written for one item of a list is no repeat for another of the same list."""
        count = 0
        for loop, item in indexed_scopes(path):
            start = journal.latest("loop", loop)
            if start and loop in self._lists and start.data.get("digest") == self._lists[loop]:
                count += self._counts_within[tool, loop] - self._counts_within[tool, item]
        return count


def _scopes_of(call: Recorded) -> set[tuple[str, str]]:
    return {(call.name, scope) for pair in indexed_scopes(call.path) for scope in pair}
