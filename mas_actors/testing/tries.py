"""Each try at a stored run's calls, and how to give its outcome again."""

import re
from collections.abc import Iterable
from typing import Any

from attrs import define, evolve

from mas_actors.errors import ToolError
from mas_actors.journal.events import Event
from mas_actors.models.messages import ModelError, ModelReply
from mas_actors.models.replies import reply_from_record
from mas_compiler.values import Invalid

_OPENINGS = ("tool.started", "model.requested", "tool.reused", "model.reused")
_ENDINGS = ("completed", "responded", "failed", "aborted", "uncertain", "released")
_FAILURE = re.compile(r"\w+ `.*?`(?: raised (\w+)| returned an (invalid) \w+|): (.*)", re.DOTALL)


@define(eq=False)
class Try:
    """One that a fork reused ends with its opening. One that `was_restarted` could pass."""

    opening: Event
    ending: Event
    was_restarted: bool = False

    @property
    def has_succeeded(self) -> bool:
        return "output" in self.ending.data or (
            self.ending.kind in ("model.responded", "model.reused") and not self._message
        )

    @property
    def was_cut_off(self) -> bool:
        """By a timeout, or by a failure elsewhere."""
        if self.has_succeeded or self.ending.data.get("declined"):
            return False
        is_crash = self._message.startswith("the process stopped")
        return not (is_crash or _FAILURE.fullmatch(self._message))

    def reply(self) -> ModelReply:
        reply, cost = reply_from_record(self.ending.data), self.ending.data.get("cost")
        return evolve(reply, usage=reply.usage and evolve(reply.usage, cost=cost))

    def error(self) -> Exception:
        """One that the engine words as it did then, since a `catch` may pass its message on."""
        if self.ending.data.get("declined"):
            return ToolError(self._message)
        if not (parts := _FAILURE.fullmatch(self._message)):
            return RuntimeError(self._message)
        class_name, is_invalid, text = parts.groups()
        if class_name:
            error: Exception = type(class_name, (Exception,), {})(text)
            return error
        if is_invalid:
            return Invalid(text)
        code = self.ending.data["error"]["code"]
        return ModelError(text, code=code, retry_after=0 if self.was_restarted else None)

    @property
    def _message(self) -> str:
        data: dict[str, Any] = self.ending.data
        return str(data["error"]["message"] if "error" in data else data.get("reason", ""))


def tries_in(events: Iterable[Event]) -> dict[str, list[Try]]:
    """By path, as in a run that no crash, deploy, operator or `resume` had interrupted."""
    tries: dict[str, list[Try]] = {}
    taken_up_at = failed_at = 0
    for event in events:
        subject, _, verb = event.kind.partition(".")
        so_far = tries.get(event.path.removesuffix("[fallback]"))
        if event.kind in _OPENINGS:
            kept = [t for t in so_far or () if _still_counts(t, taken_up_at, failed_at)]
            tries[event.path] = [*kept, Try(event, event)]
        elif event.kind == "execution.resumed":
            taken_up_at = event.seq
        elif event.kind == "execution.ended":
            failed_at = event.seq
        elif so_far and event.kind == "restart.scheduled":
            so_far[-1].was_restarted = True
        elif event.kind == "tool.failed" and event.data.get("resolved"):
            continue  # Given what the call raised, the simulation's operator gives it up too.
        elif so_far and subject in ("tool", "model") and verb in _ENDINGS:
            so_far[-1].ending = event
    return tries


def _still_counts(earlier: Try, taken_up_at: int, failed_at: int) -> bool:
    ending = earlier.ending
    if ending.kind.endswith("aborted"):
        return ending.seq > taken_up_at
    return ending.kind.endswith("failed") and ending.seq > failed_at
