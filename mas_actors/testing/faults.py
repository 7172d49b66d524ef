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


@frozen
class Fault:
    """Points count the workers' commits and calls from 1.

    It strikes at the first point from `at` on that suits it and has no other fault.
    """

    kind: FaultKind = field(validator=validators.in_(FAULT_KINDS))
    at: int = field(validator=validators.ge(1))
