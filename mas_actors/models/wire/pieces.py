"""A reply as the sequence of pieces in which it came, and in which it must go back.

`opaque` holds the order, and what the provider attached to each piece. Text and calls are not
copied into it: the journal has them already, and the engine may correct a call.
"""

from collections.abc import Iterable, Iterator
from typing import Any

from attrs import Factory, evolve, frozen

from mas_actors.models.messages import (
    BAD_REPLY,
    ModelError,
    ModelReply,
    ModelRequest,
    ToolCall,
    Usage,
)
from mas_actors.models.replies import arguments_text
from mas_actors.models.wire.dialect import Json, Unusable
from mas_actors.models.wire.names import own_name


@frozen
class Piece:
    """Without `content`, such as reasoning, all of it is `kept`."""

    content: str | ToolCall | None
    kept: Json = Factory(dict)


def call_of(name: Any, arguments: Any, call_id: Any) -> ToolCall:
    if not name or not isinstance(name, str):
        raise Unusable("a tool call has no name")
    return ToolCall(name, arguments_text(arguments), str(call_id or ""))


def reply_of(
    api: str, pieces: list[Piece], request: ModelRequest, usage: Usage | None, **labels: Any
) -> ModelReply:
    """`labels` are the provider's `id`, `model` and `finish_reason`."""
    contents = [piece.content for piece in pieces if piece.content is not None]
    text = "".join([content for content in contents if not isinstance(content, ToolCall)])
    calls = [content for content in contents if isinstance(content, ToolCall)]
    if not calls and labels["finish_reason"] in ("tool_calls", "tool_use"):
        message = "the reply ends in tool calls, but holds none"
        raise ModelError(message, retry_after=0, code=BAD_REPLY, usage=usage)
    return ModelReply(
        text,
        tuple([evolve(call, name=own_name(call.name, request)) for call in calls]),
        usage,
        {api: list(map(_outline, pieces))} if any(piece.kept for piece in pieces) else None,
        id=_label(labels["id"]),
        model=_label(labels["model"]),
        finish_reason=_label(labels["finish_reason"]),
    )


def pieces_of(api: str, reply: ModelReply) -> Iterable[Piece]:
    """Nothing, for a reply that only reasoned: the APIs refuse to take one back."""
    if not reply.tool_calls and not reply.text.strip():
        return ()
    outlines = reply.opaque.get(api, ()) if isinstance(reply.opaque, dict) else ()
    return _filled(outlines, reply.text, iter(reply.tool_calls))


def _outline(piece: Piece) -> Json:
    outline: Json = {"kept": piece.kept} if piece.kept else {}
    if isinstance(piece.content, str):
        outline["text"] = len(piece.content)
    elif piece.content:
        outline["call"] = True
    return outline


def _filled(outlines: Iterable[Json], text: str, calls: Iterator[ToolCall]) -> Iterator[Piece]:
    for outline in outlines:
        kept = outline.get("kept", {})
        if "text" in outline:
            yield Piece(text[: outline["text"]], kept)
            text = text[outline["text"] :]
        elif "call" not in outline:
            yield Piece(None, kept)
        elif call := next(calls, None):
            yield Piece(call, kept)
    if text:
        yield Piece(text)
    yield from map(Piece, calls)


def _label(value: Any) -> str | None:
    return value[:200] if isinstance(value, str) else None
