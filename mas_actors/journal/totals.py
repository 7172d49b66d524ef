"""What a run has counted so far. Pages carry it, so that recovery never has to add it up."""

from typing import Any, Protocol, TypeAlias

from attrs import Factory, define

from mas_actors.journal.clock import Clock

Spend: TypeAlias = dict[str, Any]


class Meter(Protocol):
    def reading(self) -> Spend: ...


@define
class Totals:
    """Spend is by the path of a scope with caps, where the run's own is `""`.

    Failures recorded before event `forgiven` are void, because the run was resumed since.
    `kept` is the last event that work which spans a restart may not sum up.
    `raised` has the caps that an operator topped up, by path without its indexes.
    `owner` wrote the page. `deaths` counts the owners that died since a call last ended.
    """

    spend: dict[str, Spend] = Factory(dict)
    changed: dict[str, Meter] = Factory(dict)
    script_places: dict[str, int] = Factory(dict)
    raised: dict[str, dict[str, float]] = Factory(dict)
    forgiven: int = 0
    kept: int = 0
    unsealed_bytes: int = 0
    owner: str | None = None
    deaths: int = 0
    clock: Clock = Factory(Clock)

    def take_changes(self) -> dict[str, Any]:
        spend = {path: meter.reading() for path, meter in self.changed.items()}
        self.changed.clear()
        self.unsealed_bytes = 0
        changes: dict[str, Any] = {"spend": spend, "owner": self.owner}
        if self.script_places:
            changes["script_places"] = self.script_places
        if self.forgiven:
            changes["forgiven"] = self.forgiven
        if self.kept:
            changes["kept"] = self.kept
        if self.raised:
            changes["raised"] = self.raised
        if self.deaths:
            changes["deaths"] = self.deaths
        return changes

    def apply(self, changes: dict[str, Any]) -> None:
        self.spend |= changes["spend"]
        self.owner = changes["owner"]
        self.script_places = changes.get("script_places", {})
        self.forgiven = changes.get("forgiven", 0)
        self.kept = changes.get("kept", 0)
        self.raised = changes.get("raised", {})
        self.deaths = changes.get("deaths", 0)
