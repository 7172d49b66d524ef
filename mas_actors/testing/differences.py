"""How what a workflow asks now differs from what a stored run of it asked."""

from typing import Any

import orjson

from mas_actors.fork.definitions import defined_alike
from mas_actors.fork.recording import Recorded, Recording, fingerprint_of_args
from mas_actors.testing.ledger import Call
from mas_actors.testing.snapshots import Snapshot, changes_between, describe, snapshot
from mas_actors.views import Pending
from mas_compiler.ir.declarations import simple_name
from mas_compiler.jsontext import encode_json
from mas_compiler.workflow import Workflow

_OF_A_PROMPT = ("prompt", "prompt_chars")
_SHOWN_TO_PEOPLE = ("kind", "prompt", "context", "signal", "tool", "args")


class Differences:
    """Each method gives the difference in words, or nothing."""

    def __init__(
        self, old: Workflow[Any, Any], new: Workflow[Any, Any], recording: Recording
    ) -> None:
        self._old = old
        self._new = new
        self._alike = defined_alike(old, new)
        self._recording = recording

    def of_call(self, call: Call, recorded: Recorded) -> str | None:
        if call.request:
            return self._of_agent(call.name) or self._of_request(call, recorded)
        if fingerprint_of_args(call.args) == recorded.inputs:
            return None
        changes = _between({"args": recorded.opening.data["args"]}, {"args": call.args})
        return f"tool `{call.name}` is given other arguments:\n{changes}"

    def of_wait(self, pending: Pending, recorded: Recorded) -> str | None:
        before = _picked(recorded.opening.data, _SHOWN_TO_PEOPLE)
        changes = _between(before, _picked(pending.to_json(), _SHOWN_TO_PEOPLE))
        return changes and f"it waits for something else:\n{changes}"

    def _of_agent(self, name: str) -> str | None:
        if ("model", name) in self._alike:
            return None
        changes = _between(_definition(self._old, name), _definition(self._new, name))
        return f"agent `{name}` is defined otherwise:\n{changes}"

    def _of_request(self, call: Call, recorded: Recorded) -> str | None:
        before, now = recorded.opening.data, call.intent.data
        if changes := _between(_picked(before, _OF_A_PROMPT), _picked(now, _OF_A_PROMPT)):
            return f"agent `{call.name}` is given another prompt:\n{changes}"
        # What it remembered of other runs is not here, so the whole cannot be the same.
        recall = self._recording.calls.get(("memory", recorded.activation))
        if recall and recall.opening.data["last"]:
            return None
        if before.get("digest") in (None, now["digest"]):
            return None
        return (
            f"agent `{call.name}` is sent something else: the end of a long prompt, the tools "
            "that it may use, or what it is told of a call or of its last answer"
        )


def _definition(workflow: Workflow[Any, Any], agent: str) -> dict[str, Any]:
    """The agent first, and then all that it may refer to."""
    document = workflow.to_json()
    own = [it for name, it in document["agents"].items() if simple_name(name) == agent]
    shared = {section: document.get(section) for section in ("types", "providers", "tools")}
    return {agent: own[0] if len(own) == 1 else own, **shared}


def _picked(data: dict[str, Any], names: tuple[str, ...]) -> dict[str, Any]:
    return {name: data.get(name) for name in names}


def _between(before: dict[str, Any], now: dict[str, Any]) -> str:
    return describe(changes_between(_as_stored(before), _as_stored(now)))


def _as_stored(members: dict[str, Any]) -> Snapshot:
    facts: Snapshot = {}
    for name, value in orjson.loads(encode_json(members)).items():
        facts |= snapshot(value, name)
    return facts
