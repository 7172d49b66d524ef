"""What a run has counted so far. Pages carry it, so that recovery never has to add it up."""

from collections.abc import Mapping, Sequence
from operator import attrgetter
from typing import Any, Protocol, TypeAlias

from attrs import Factory, define

from mas_actors.journal.clock import Clock

Spend: TypeAlias = dict[str, Any]
Raised: TypeAlias = Mapping[str, Mapping[str, float]]

_NONE_RAISED: Raised = {}

# Every page has these whole, unless they are empty.
_CARRIED: dict[str, type] = {
    "script_places": dict,
    "raised": dict,
    "forgiven": int,
    "forgiven_at": float,
    "kept": int,
    "deaths": int,
    "late_effects": list,
}
_carried_by = attrgetter(*_CARRIED)


class Meter(Protocol):
    def reading(self) -> Spend: ...


@define(eq=False)
class Totals:
    """Spend is by the path of a scope with caps, where the run's own is `""`.

    Failures recorded before event `forgiven` are void, because the run was resumed since,
    at the time `forgiven_at`.
    `late_effects` has the paths of effectful calls that succeeded after a deadline.
    `kept` is the last event that work which spans a restart may not sum up.
    `raised` has the caps that an operator topped up, by path without its indexes.
    `owner` wrote the page. `deaths` counts the owners that died since a call last ended.
    """

    spend: dict[str, Spend] = Factory(dict)
    changed: dict[str, Meter] = Factory(dict)
    script_places: dict[str, int] = Factory(dict)
    raised: Raised = _NONE_RAISED
    forgiven: int = 0
    forgiven_at: float = 0
    kept: int = 0
    late_effects: Sequence[str] = ()
    unsealed_bytes: int = 0
    owner: str | None = None
    deaths: int = 0
    clock: Clock = Factory(Clock)

    def take_changes(self) -> dict[str, Any]:
        spend = {}
        while self.changed:
            path, meter = self.changed.popitem()
            spend[path] = meter.reading()
        self.unsealed_bytes = 0
        changes: dict[str, Any] = {"spend": spend, "owner": self.owner}
        if any(carried := _carried_by(self)):
            changes |= {name: value for name, value in zip(_CARRIED, carried, strict=True) if value}
        return changes

    def apply(self, changes: dict[str, Any]) -> None:
        self.spend |= changes["spend"]
        self.owner = changes["owner"]
        for name, empty in _CARRIED.items():
            setattr(self, name, changes.get(name, empty()))
