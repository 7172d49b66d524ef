"""OpenAI's Responses API, with nothing stored at the provider."""

from collections.abc import Iterator
from typing import Any

from attrs import frozen

from mas_actors.models.messages import (
    MODEL_FAILED,
    STREAM_BROKE,
    ModelReply,
    ModelRequest,
    ToolCall,
    Usage,
    UserMessage,
)
from mas_actors.models.wire import openai
from mas_actors.models.wire.dialect import Json, Post, Unusable, merged, present, without
from mas_actors.models.wire.failures import check_finish, cut_off, refusal, reported_error
from mas_actors.models.wire.names import wire_id, wire_name
from mas_actors.models.wire.pieces import Piece, call_of, pieces_of, reply_of
from mas_actors.models.wire.server import Server

_API = "openai_responses"
_LONGEST_ID = 64


@frozen
class Responses:
    server: Server

    def post(self, request: ModelRequest) -> Post:
        server, answer = self.server, openai.answer_format(self.server, request)
        tools = [
            {"type": "function", **openai.function_of(tool), "strict": False}
            for tool in request.tools or request.withheld
        ]
        body = openai.common_members(server, request) | present(
            instructions=request.system,
            input=list(_items(request)),
            tools=tools or None,
            text=answer and {"format": {"type": "json_schema", **answer}},
            store=False,
        )
        body = merged(body, request.options) | present(max_output_tokens=request.max_tokens)
        return Post(server.at("responses"), openai.headers_for(server), body)

    def assembly(self) -> "_Events":
        return _Events()

    def read(self, body: Any, request: ModelRequest) -> ModelReply:
        usage = _usage(body)
        if body.get("error"):
            raise reported_error(body["error"], MODEL_FAILED, usage)
        self._check_finished(body, usage, request)
        items = body["output"]
        messages = [item for item in items if item["type"] == "message"]
        for part in (part for message in messages for part in message["content"]):
            if part["type"] == "refusal":
                raise refusal("refusal", usage, part.get("refusal"))
        has_answer = any(message.get("phase") != "commentary" for message in messages)
        pieces = [_piece(item, has_answer=has_answer) for item in items]
        labels = {"id": body.get("id"), "model": body.get("model")}
        return reply_of(_API, pieces, request, usage, finish_reason=body.get("status"), **labels)

    def _check_finished(self, body: Json, usage: Usage | None, request: ModelRequest) -> None:
        status = body.get("status")
        if status == "incomplete":
            reason = (body.get("incomplete_details") or {}).get("reason") or status
            check_finish(reason, usage)
            raise cut_off(reason, usage)
        if status in ("failed", "cancelled", "queued", "in_progress"):
            raise Unusable(f"its status is `{status}`")
        # llama.cpp calls a reply completed even when the limit ended it.
        limit = request.max_tokens or request.options.get("max_output_tokens")
        if usage and limit and usage.output_tokens >= limit and not openai.is_openai(self.server):
            raise cut_off("max_output_tokens", usage)


def _usage(response: Json) -> Usage | None:
    return openai.read_usage(response.get("usage"), "input_tokens", "output_tokens")


def _piece(item: Json, *, has_answer: bool) -> Piece:
    if item["type"] == "function_call":
        call = call_of(item.get("name"), item.get("arguments"), item.get("call_id"))
        return Piece(call, without(item, "type", "name", "arguments", "call_id"))
    # Remarks on the way to an answer are no part of it.
    if item["type"] == "message" and not (has_answer and item.get("phase") == "commentary"):
        texts = [part["text"] for part in item["content"] if part["type"] == "output_text"]
        return Piece("".join(texts), without(item, "type", "role", "content"))
    return Piece(None, without(item))


def _items(request: ModelRequest) -> Iterator[Json]:
    for message in request.messages:
        if isinstance(message, UserMessage):
            yield {"type": "message", "role": "user", "content": message.text}
        elif isinstance(message, ModelReply):
            yield from map(_item, pieces_of(_API, message))
        else:
            call_id = wire_id(message.call_id, _LONGEST_ID)
            yield {"type": "function_call_output", "call_id": call_id, "output": message.content}


def _item(piece: Piece) -> Json:
    match piece.content:
        case ToolCall(name, arguments, call_id):
            call = {"call_id": wire_id(call_id, _LONGEST_ID), "name": wire_name(name)}
            return {"type": "function_call", **call, "arguments": arguments, **piece.kept}
        case str(text):
            parts = [{"type": "output_text", "text": text, "annotations": []}]
            content = parts if "id" in piece.kept else text
            return {"type": "message", "role": "assistant", "content": content, **piece.kept}
        case None:
            return piece.kept


class _Events:
    def __init__(self) -> None:
        self.ended = False
        self._items: list[Json] = []
        self._response: Json = {}

    def add(self, event: Json) -> str:
        match event.get("type"):
            case "response.output_text.delta":
                text: str = event["delta"]
                return text
            case "response.output_item.done":
                self._items.append(event["item"])
            case "response.completed" | "response.incomplete" as kind:
                self._response = {"status": kind.removeprefix("response.")} | event["response"]
                self.ended = True
            case "response.failed":
                response = event["response"]
                raise reported_error(response.get("error"), STREAM_BROKE, _usage(response))
        return ""

    def body(self) -> Json | None:
        if not self.ended:
            return None
        return self._response | {"output": self._response.get("output") or self._items}
