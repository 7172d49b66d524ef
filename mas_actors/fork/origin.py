"""What a fork keeps in its first event: where it comes from, and what it was asked to keep."""

from typing import Any

from attrs import field, frozen

LABEL = "forked_from"


@frozen
class Origin:
    """`writes` counts, by tool, those that its relatives had made when it began.

    They are kept here so that a fork still asks before a write once those runs are pruned.
    """

    source: str
    from_path: str | None
    only_failed: bool
    writes: dict[str, int] = field(factory=dict, eq=False)

    @staticmethod
    def of(created: dict[str, Any]) -> "Origin | None":
        return Origin(**created["fork"]) if "fork" in created else None
