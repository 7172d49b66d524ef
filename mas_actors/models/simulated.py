"""Stand-ins for a model: one that follows a script, and one that follows a fixed habit."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

from attrs import frozen

from mas_actors import errors
from mas_actors.journal.totals import Totals
from mas_actors.models.messages import (
    Message,
    ModelError,
    ModelReply,
    ModelRequest,
    ToolCall,
    ToolResult,
    begins_activation,
)
from mas_actors.models.replies import arguments_text
from mas_compiler import ir
from mas_compiler.jsontext import json_text, parse_json
from mas_compiler.text import composed, shorten
from mas_compiler.values import Checker, Invalid

Scripts: TypeAlias = Mapping[str, Any]

# A step that answers with the last tool result has no reply of its own.
Step: TypeAlias = ModelReply | None

_check_step = Checker(
    {"Kind": ir.Enum(("text", "tool_call")), "Template": ir.Enum(("last_tool_result",))},
    closed=True,
).check_for(
    ir.Schema(
        (
            ir.Field("type", ir.Named("Kind")),
            ir.Field("text", ir.STRING, optional=True),
            ir.Field("template", ir.Named("Template"), optional=True),
            ir.Field("tool", ir.STRING, optional=True),
            ir.Field("args", ir.JSON, optional=True),
        )
    )
)


@frozen
class Script:
    """A workflow may lend one in place of a client. Each run keeps its own place in it."""

    name: str
    steps: Sequence[Step]


def read_scripts(scripts: object) -> dict[str, Script]:
    if not isinstance(scripts, Mapping) or not all(
        isinstance(steps, list | tuple) for steps in scripts.values()
    ):
        message = "a script maps an agent's or provider's name to a list of replies"
        raise errors.Refused(errors.INVALID, message)
    return {
        name: Script(name, [_read_step(step, f"{name}[{n}]") for n, step in enumerate(steps)])
        for name, steps in scripts.items()
    }


def _read_step(given: Any, where: str) -> Step:
    try:
        # The arguments are for the tool's own types to judge, and keep their exact numbers.
        step = _check_step(given | {"args": None} if isinstance(given, dict) else given)
        if step["type"] == "tool_call" and "tool" not in step:
            raise Invalid("a `tool_call` needs its `tool`")
        if step["type"] == "text" and ("text" in step) == ("template" in step):
            raise Invalid("a `text` reply has either `text` or `template`")
        arguments = arguments_text(given.get("args"))
    except (Invalid, TypeError, ValueError, RecursionError) as invalid:
        raise errors.Refused(errors.INVALID, f"script {where} is invalid: {invalid}") from None
    if step["type"] == "text":
        return None if "template" in step else ModelReply(step["text"])
    return ModelReply(step.get("text", ""), (ToolCall(composed(step["tool"]), arguments),))


class ScriptedModel:
    """It awaits nothing, so its place moves on in the same commit that records the reply."""

    def __init__(self, script: Script, totals: Totals) -> None:
        self._name = script.name
        self._steps = script.steps
        self._places = totals.script_places

    async def complete(self, request: ModelRequest) -> ModelReply:
        place = self._places.get(self._name, 0)
        if place >= len(self._steps):
            # Most often an earlier reply was rejected, and this message says why.
            last = request.messages[-1]
            told = shorten(last.content if isinstance(last, ToolResult) else last.text, 300)
            raise ModelError(
                f"the script for `{self._name}` ran out after {place} replies, at {told!r}"
            )
        reply = self._steps[place] or _last_tool_result(request)
        if reply is None:
            raise ModelError(f"script {self._name}[{place}] needs a tool result, and there is none")
        self._places[self._name] = place + 1
        return reply


class SimulatedModel:
    """Calls the first tool with the context's fields, then answers with the result."""

    async def complete(self, request: ModelRequest) -> ModelReply:
        if answer := _last_tool_result(request):
            return answer
        fields = _context_fields(request)
        if not request.tools:
            return ModelReply(_echo(fields, request))
        first = request.tools[0]
        args = {name: fields[name] for name in first.input_schema["properties"] if name in fields}
        return ModelReply(tool_calls=(ToolCall(first.name, json_text(args)),))


def _own_messages(request: ModelRequest) -> Sequence[Message]:
    """This activation's, without those that are remembered."""
    starts = (index for index, message in enumerate(request.messages) if begins_activation(message))
    return request.messages[max(starts) :]


def _opening(request: ModelRequest) -> str:
    return getattr(_own_messages(request)[0], "text", "")


def _last_tool_result(request: ModelRequest) -> ModelReply | None:
    results = [message for message in _own_messages(request) if isinstance(message, ToolResult)]
    return ModelReply(results[-1].content) if results else None


def _context_fields(request: ModelRequest) -> dict[str, Any]:
    """The bindings by name, and the fields of those that are records. The first of a name wins."""
    try:
        context = parse_json(_opening(request))
    except ValueError:
        return {}
    fields: dict[str, Any] = {}
    for source in (*context.values(), context) if isinstance(context, dict) else ():
        if isinstance(source, dict):
            fields = source | fields
    return fields


def _echo(fields: dict[str, Any], request: ModelRequest) -> str:
    """With no tool to call, the context is all there is to answer with."""
    wanted = request.output_schema.get("properties")
    if wanted is None:
        return _opening(request)
    return json_text({name: fields[name] for name in wanted if name in fields})
