"""What can go wrong, and when."""

from typing import Literal, TypeAlias, get_args

from attrs import field, frozen, validators

FaultKind: TypeAlias = Literal[
    "crash before",
    "crash after",
    "freeze before",
    "freeze after",
    "disk full",
    "I/O error",
    "lost connection",
    "lost acknowledgement",
    "cancel",
]
FAULT_KINDS: tuple[FaultKind, ...] = get_args(FaultKind)

AFTERWARDS: tuple[FaultKind, ...] = ("crash after", "freeze after", "lost acknowledgement")
OF_COMMITS: tuple[FaultKind, ...] = (
    "disk full",
    "I/O error",
    "lost connection",
    "lost acknowledgement",
)

Point: TypeAlias = Literal["commit", "call", "pause"]


@frozen
class Fault:
    """Points count the workers' commits, their calls, and the pauses within calls, from 1.

    It strikes at the first point from `at` on that suits it and has no other fault.
    """

    kind: FaultKind = field(validator=validators.in_(FAULT_KINDS))
    at: int = field(validator=validators.ge(1))

    def suits(self, point: Point) -> bool:
        if point == "pause":
            return self.kind == "crash after"
        return point == "commit" or self.kind not in OF_COMMITS

    def __repr__(self) -> str:
        return f"Fault({self.kind!r}, at={self.at})"
