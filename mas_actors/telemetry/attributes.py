"""What a span says about a stretch of work."""

from typing import Any, TypeAlias

from mas_actors.journal.events import Event
from mas_actors.redaction import Redact, redacted
from mas_actors.telemetry import names
from mas_actors.telemetry.intervals import Interval
from mas_compiler.ir.declarations import simple_name
from mas_compiler.jsontext import json_text
from mas_compiler.text import shorten

Attributes: TypeAlias = dict[str, Any]

# Collectors refuse a whole batch that is too large.
MAX_PAYLOAD_CHARS = 32_000

_GOOD_ENDS = (
    "activation.confirmed",
    "model.responded",
    "tool.completed",
    "wait.answered",
    "wait.expired",
    "wait.withdrawn",
)


def describe(interval: Interval, run_id: str) -> tuple[str, Attributes]:
    """The span's name, and its attributes. None of them holds a payload."""
    start, path = interval.start.data, interval.start.path
    attributes: Attributes = {names.RUN_ID: run_id, names.PATH: path}
    if error := error_type(interval.end):
        attributes[names.ERROR_TYPE] = error
    match interval.work, start.get("kind"):
        case "run", _:
            operation, subject = names.INVOKE_WORKFLOW, start["workflow"]
            attributes |= {names.WORKFLOW: subject, names.VERSION: start["version"]}
        case "step", "workflow":
            operation, subject = names.INVOKE_WORKFLOW, simple_name(start["name"])
            attributes[names.WORKFLOW] = subject
        case "step", "agent":
            operation, subject = names.INVOKE_AGENT, simple_name(start["name"])
            attributes |= {names.AGENT: subject, names.AGENT_ID: start["name"]}
            attributes[names.CONVERSATION] = f"{run_id}/{path}"
        case "step", _:
            operation, subject = names.STEP, path.rpartition("/")[2]
        case "model", _:
            operation, subject = model_operation(interval.start), start["model"]
            attributes |= _of_model(interval)
            attributes[names.CONVERSATION] = f"{run_id}/{path.rpartition('/')[0]}"
        case "tool", _:
            operation, subject = names.EXECUTE_TOOL, start["tool"]
            attributes |= {names.TOOL: subject, names.TOOL_TYPE: "function"}
            attributes |= {names.TOOL_CALL_ID: path, names.ATTEMPT: start["attempt"]}
            attributes[names.EFFECT] = start["effect"]
        case _:
            operation, subject = names.WAIT, start["kind"]
    if interval.end and interval.work in ("run", "wait"):
        attributes[names.STATUS] = interval.end.data.get("status", _verb(interval.end))
    return f"{operation} {subject}", attributes | {names.OPERATION: operation}


def error_type(end: Event | None) -> str | None:
    if end is None:
        return "interrupted"
    if end.kind in _GOOD_ENDS or end.data.get("status") == "completed":
        return None
    return str(end.data["error"]["code"] if "error" in end.data else _verb(end))


def model_operation(request: Event) -> str:
    return names.GENERATE_CONTENT if request.data.get("api") == "gemini" else names.CHAT


def model_identity(request: Event) -> Attributes:
    provider = request.data.get("api", request.data["provider"])
    return {
        names.PROVIDER: names.PROVIDERS.get(provider, provider),
        names.REQUEST_MODEL: request.data["model"],
    }


def payloads(interval: Interval, redact: Redact | None) -> tuple[Attributes, str | None]:
    """What users, tools and models wrote, and the error's message, which may quote them."""
    start = redacted(interval.start.data, redact)
    end = redacted(interval.end.data, redact) if interval.end else {}
    shown: Attributes = {}
    match interval.work:
        case "tool":
            shown = {names.TOOL_ARGUMENTS: start["args"], names.TOOL_RESULT: end.get("output")}
        case "run" | "step":
            shown = {names.INPUT: start.get("input"), names.OUTPUT: end.get("output")}
        case "model":
            shown[names.INPUT_MESSAGES] = _messages("user", start.get("prompt"), None)
            shown[names.OUTPUT_MESSAGES] = _messages(
                "assistant", end.get("text"), end.get("tool_calls")
            )
    present = {name: value for name, value in shown.items() if value is not None}
    texts = {name: shorten(json_text(value), MAX_PAYLOAD_CHARS) for name, value in present.items()}
    return texts, end.get("error", {}).get("message")


def _of_model(interval: Interval) -> Attributes:
    end = interval.end.data if interval.end else {}
    response = end.get("response", {})
    found = {
        names.AGENT: interval.start.data["agent"],
        names.MAX_TOKENS: interval.start.data.get("max_tokens"),
        names.RESPONSE_MODEL: response.get("model"),
        names.RESPONSE_ID: response.get("id"),
        names.FINISH_REASONS: [response["finish_reason"]] if "finish_reason" in response else None,
        names.COST: float(end["cost"]) if "cost" in end else None,
        **{names.USAGE[part]: count for part, count in end.get("usage", {}).items()},
    }
    known = {name: value for name, value in found.items() if value is not None}
    return model_identity(interval.start) | known


def _messages(role: str, text: object, calls: Any) -> list[Attributes] | None:
    parts = [{"type": "text", "content": text}] if text else []
    # A redaction hook may have put anything in the place of the calls.
    for call in calls if isinstance(calls, list) else ():
        parts += [{"type": "tool_call", **call}] if isinstance(call, dict) else []
    return [{"role": role, "parts": parts}] if parts else None


def _verb(event: Event) -> str:
    return event.kind.partition(".")[2]
