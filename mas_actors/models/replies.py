"""Reading what a model said, and keeping it."""

import json
import re
from typing import Any

from mas_actors.models.messages import ModelReply, ToolCall, Usage
from mas_compiler import ir
from mas_compiler.ir.types import definition
from mas_compiler.jsontext import json_text, parse_json
from mas_compiler.plan.model import Shape
from mas_compiler.text import storable
from mas_compiler.values import Checker, Invalid

# To the last fence, because the answer's own strings may hold some.
_FENCE = re.compile(r"```(?:\w+[ \t\r]*\n(?!```)|json)?(.*)```", re.DOTALL | re.IGNORECASE)
_check_opaque = Checker({}).check_for(ir.Schema((ir.Field("opaque", ir.JSON),)))


def reply_to_record(reply: ModelReply) -> dict[str, Any]:
    record: dict[str, Any] = {"text": storable(reply.text)}
    if reply.tool_calls:
        record["tool_calls"] = [
            {"name": storable(c.name), "arguments": _escaped(c.arguments), "id": storable(c.id)}
            for c in reply.tool_calls
        ]
    if reply.opaque is not None:
        record |= _check_opaque({"opaque": reply.opaque})
    if reply.usage:
        record["usage"] = usage_to_record(reply.usage)
    if reply.id or reply.model or reply.finish_reason:
        told = {"id": reply.id, "model": reply.model, "finish_reason": reply.finish_reason}
        record["response"] = {name: storable(str(text)) for name, text in told.items() if text}
    return record


def _escaped(json_source: str) -> str:
    """Half a surrogate pair stays in it as an escape, for the value checker to name."""
    return json_source.encode(errors="backslashreplace").decode()


def usage_to_record(usage: Usage) -> dict[str, int]:
    parts = {
        "cached": usage.cached_tokens,
        "cache_write": usage.cache_write_tokens,
        "reasoning": usage.reasoning_tokens,
    }
    totals = {"input": usage.input_tokens, "output": usage.output_tokens}
    return totals | {name: count for name, count in parts.items() if count}


def reply_from_record(record: dict[str, Any]) -> ModelReply:
    calls = tuple([ToolCall(**call) for call in record.get("tool_calls", ())])
    usage = (
        Usage(record["usage"]["input"], record["usage"]["output"]) if "usage" in record else None
    )
    return ModelReply(record["text"], calls, usage, record.get("opaque"))


def arguments_text(arguments: Any) -> str:
    if isinstance(arguments, str):
        return arguments
    try:
        return json_text({} if arguments is None else arguments)
    except TypeError:
        # A huge integer or half a surrogate pair, which the value checker will name.
        return json.dumps(arguments, default=str)


def read_arguments(call: ToolCall) -> dict[str, Any]:
    try:
        arguments = parse_json(call.arguments) if call.arguments.strip() else {}
    except ValueError as error:
        raise Invalid(f"they are not valid JSON: {error}") from None
    if not isinstance(arguments, dict):
        raise Invalid("they must be a JSON object")
    return arguments


def is_plain_text(shape: Shape) -> bool:
    return shape.type == ir.STRING


def read_answer(text: str, shape: Shape) -> Any:
    """The value in a final reply. Its type is for the value checker to judge."""
    if is_plain_text(shape):
        return _unquoted(text)
    try:
        return parse_json(text)
    except ValueError as error:
        problem = error
    fenced = _FENCE.search(text)
    content = (fenced[1] if fenced else text).strip()
    try:
        return parse_json(content)
    except ValueError as error:
        problem = error if fenced else problem
    if isinstance(definition(shape.type, shape.types), ir.Enum):
        return content
    raise Invalid(f"it is not valid JSON: {problem}")


def _unquoted(text: str) -> Any:
    """Scripts and some models write a `String` answer as JSON."""
    try:
        return parse_json(text) if text.lstrip().startswith('"') else text
    except ValueError:
        return text
