"""Effectful calls whose outcome is unknown, from the doubt to an operator's word on it."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import orjson

from mas_actors import errors
from mas_compiler.jsontext import encode_json
from mas_stores import Wait

if TYPE_CHECKING:
    from mas_actors.actors.scope import RunState

RESOLUTION = "resolution"


def mark_uncertain(
    run: "RunState", path: str, intent: dict[str, Any], reason: str, holder: str | None = None
) -> None:
    """`holder` is present for as long as the call may still be running."""
    journal = run.journal
    doubt = {"attempt": intent["attempt"], "tool": intent["tool"], "reason": reason}
    run.unresolved[path] = event = journal.add("tool.uncertain", path, doubt)
    request = {"tool": intent["tool"], "args": intent["args"], "reason": reason, "holder": holder}
    journal.waits += (Wait(journal.key, event.seq, path, RESOLUTION, encode_json(request)),)


def recover(run: "RunState", previous_owner: str | None) -> None:
    """Finds the uncertain calls of a run that was just claimed, before any of it is replayed."""
    for event in list(run.journal.all_latest("tool")):
        if event.kind == "tool.uncertain":
            run.unresolved[event.path] = event
        elif event.kind == "tool.started" and event.data["effect"] == "effectful":
            reason = f"the process stopped while tool `{event.data['tool']}` was being called"
            mark_uncertain(run, event.path, event.data, reason, previous_owner)


def apply_resolutions(run: "RunState", waits: Iterable[Wait]) -> None:
    for wait in waits:
        doubt = run.unresolved.get(wait.path)
        if wait.answer is None or doubt is None or doubt.seq != wait.seq:
            continue
        del run.unresolved[wait.path]
        answer = orjson.loads(wait.answer)
        data = {"attempt": doubt.data["attempt"], "resolved": True}
        if answer["action"] == "output":
            run.journal.add("tool.completed", wait.path, data | {"output": answer["output"]})
        elif answer["action"] == "retry":
            run.journal.add("tool.released", wait.path, data)
        else:
            message = f"an operator resolved the call of `{doubt.data['tool']}` as failed"
            error = {"code": errors.INVALID, "message": message, "path": wait.path}
            run.journal.add("tool.failed", wait.path, data | {"error": error})
