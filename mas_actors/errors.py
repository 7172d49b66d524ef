"""What the engine raises, and the codes it uses."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Final

if TYPE_CHECKING:
    from mas_actors.views import Pending

BAD_CAP: Final = "TMAS1008"
NOT_GRANTED: Final = "TMAS1009"
INTERNAL: Final = "TMAS2000"
IMMUTABLE: Final = "TMAS2001"
UNKNOWN_RUN: Final = "TMAS2002"
WRONG_STATUS: Final = "TMAS2003"
INVALID: Final = "TMAS2004"
UNCERTAIN: Final = "TMAS2006"
BAD_RESPONSE: Final = "TMAS2007"
EXPIRED: Final = "TMAS2008"
CAP_SPENT: Final = "TMAS2009"
CANCELLED: Final = "TMAS2010"
TIMED_OUT: Final = "TMAS2011"
FAILED_ON_PURPOSE: Final = "TMAS2012"
KILLS_WORKERS: Final = "TMAS2013"
HELD: Final = "TMAS2014"


class RunFailed(Exception):
    """A run gave no output. `path` says where in the workflow, and is empty for the whole."""

    def __init__(self, code: str, message: str, path: str = "") -> None:
        super().__init__(code, message, path)
        self.code = code
        self.message = message
        self.path = path

    def __str__(self) -> str:
        return f"[{self.code}] {self.message}" + (f" (at {self.path})" if self.path else "")


class Refused(RunFailed):
    """The engine would not do what was asked. Nothing was spent or changed."""


class Malformed(Refused):
    """Refused for what was given, whatever state the run is in."""


class Closed(Refused):
    def __init__(self) -> None:
        message = "the engine is not open; use it inside `async with Engine(…) as engine`"
        super().__init__(WRONG_STATUS, message)


class RunWaiting(Exception):
    """Only someone outside can move the run on. `pending` says how."""

    def __init__(self, run_id: str, pending: Sequence["Pending"]) -> None:
        super().__init__(run_id, pending)
        self.run_id = run_id
        self.pending = tuple(pending)

    def __str__(self) -> str:
        needs = ", ".join(
            f"{item.kind} at {item.path}" if item.path else item.kind for item in self.pending
        )
        return f"run {self.run_id} waits for {needs}"


class ToolError(Exception):
    """Raise it from a tool to say that nothing happened. A model is told the message."""
