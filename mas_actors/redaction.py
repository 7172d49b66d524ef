"""What is shown of a run's payloads. The journal keeps them whole, because replay needs them."""

from collections.abc import Callable
from typing import Any, Final, Literal, TypeAlias

from mas_actors.logs import logger
from mas_compiler.jsontext import encode_json

Absence: TypeAlias = Literal["redacted", "truncated", "expired", "not-configured", "not-run"]
Redact: TypeAlias = Callable[[str, Any], Any]

REDACTED: Final[Any] = object()

# Whatever can hold or quote what a user, a tool or a model wrote.
PAYLOADS = (
    "input",
    "output",
    "state",
    "params",
    "args",
    "text",
    "tool_calls",
    "opaque",
    "prompt",
    "context",
    "value",
    "message",
    "reason",
)


def redacted(data: dict[str, Any], redact: Redact | None) -> dict[str, Any]:
    """A payload that is withheld becomes null, and `absent` says why."""
    if redact is None:
        return data
    shown = dict(data)
    shown.pop("digest", None)  # A short payload could be guessed from it.
    if isinstance(data.get("error"), dict):
        shown["error"] = redacted(data["error"], redact)
    for name in PAYLOADS:
        if data.get(name) is not None:
            shown[name] = _apply(redact, name, data[name])
            if shown[name] is REDACTED:
                withhold(shown, name, "redacted")
    return shown


def withhold(data: dict[str, Any], name: str, why: Absence) -> None:
    data[name] = None
    data["absent"] = {**data.get("absent", {}), name: why}


def _apply(redact: Redact, name: str, value: Any) -> Any:
    try:
        shown = redact(name, value)
        if shown is None or shown is REDACTED:
            return REDACTED
        encode_json(shown)  # What JSON cannot hold would break every view of the run.
        return shown
    except Exception as error:
        # The exception's text might quote the very payload.
        kind = type(error).__name__
        logger.error("the redaction hook raised or gave no JSON (%s); `%s` is withheld", kind, name)
        return REDACTED
