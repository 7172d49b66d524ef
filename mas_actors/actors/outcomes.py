"""The ways in which work ends without a result. Each rises to the supervisor."""

from asyncio import CancelledError
from typing import TYPE_CHECKING, Any

from mas_actors import errors
from mas_compiler.text import shorten, storable

if TYPE_CHECKING:
    from mas_actors.actors.budget import Account

MAX_MESSAGE = 4000

# These end the process or the task. Whatever else a host's code raises is its call's failure.
INTERRUPTIONS = (CancelledError, GeneratorExit, KeyboardInterrupt)


class Failure(Exception):
    """Work went wrong. A `try` may catch it, and a retry may restart the work."""

    def __init__(self, code: str, message: str, path: str) -> None:
        self.code = code
        self.message = storable(shorten(message, MAX_MESSAGE))
        self.path = path

    def to_json(self) -> dict[str, Any]:
        return {"code": self.code, "message": self.message, "path": self.path}


class Declined(Failure):
    """A tool raised `ToolError`: nothing happened, so a model may be told and carry on."""

    def __init__(self, reason: str, path: str) -> None:
        super().__init__(errors.INVALID, reason, path)


class Unserved(Failure):
    """A provider gave no reply that can be used, so a fallback may be asked."""


class Transient(Unserved):
    """A model request failed in a way that may pass. `delay` is what the provider asked for."""

    delay: float = 0


class Final(Failure):
    """No restart can help."""


class CapSpent(Final):
    """Only a `try` around the scope that owns the cap can catch it."""

    def __init__(self, message: str, path: str, cap: str, account: "Account") -> None:
        super().__init__(errors.CAP_SPENT, message, path)
        self.cap = cap
        self.account = account


class Uncertain(Final):
    """An effect may have happened. Nothing can catch it."""

    def __init__(self, message: str, path: str, *, had_siblings: bool) -> None:
        super().__init__(errors.UNCERTAIN, message, path)
        self.had_siblings = had_siblings
        self._cause: Failure | None = None

    @property
    def cause(self) -> Failure:
        return self._cause or self

    def caused_by(self, failure: Failure) -> "Uncertain":
        """The call was cut short by this failure, which is the one to report."""
        if self.cause is self:
            self._cause = failure
        return self


class Aborted(Exception):
    """The work's cancellation token was cancelled. Whoever did that knows why."""


class Parked(Exception):
    """The work waits for someone outside, and will be walked again when they have spoken."""
