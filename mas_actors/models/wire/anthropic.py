"""Anthropic's Messages API."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from attrs import frozen

from mas_actors.models.messages import (
    DEFAULT_MAX_TOKENS,
    MODEL_FAILED,
    ModelReply,
    ModelRequest,
    ToolCall,
    ToolResult,
    ToolSpec,
    Usage,
    UserMessage,
)
from mas_actors.models.wire.dialect import (
    Json,
    Post,
    arguments_object,
    merged,
    present,
    usage_of,
    without,
)
from mas_actors.models.wire.failures import check_finish, reported_error
from mas_actors.models.wire.names import wire_id, wire_name
from mas_actors.models.wire.pieces import Piece, call_of, pieces_of, reply_of
from mas_actors.models.wire.schemas import Rules, native_schema
from mas_actors.models.wire.server import Server
from mas_actors.models.wire.turns import alternating
from mas_compiler.jsontext import parse_json

_API = "anthropic"
_VERSION = "2026-10-21"
# The newer version refuses these members.
_SAMPLING, _SAMPLING_VERSION = {"temperature", "top_p", "top_k"}, "2023-06-01"
_LONGEST_ID = 64
_THINKING = ("thinking", "redacted_thinking")
_LEAST_THINKING = 1024
_SCHEMA_RULES = Rules(most={"optionals": 24, "unions": 16})


@frozen
class Anthropic:
    server: Server

    def post(self, request: ModelRequest) -> Post:
        # One mark ends what all of an agent's runs share, and one moves with the conversation.
        cache = merged({"cache_control": {"type": "ephemeral"}}, request.options)
        mark = present(cache_control=cache.get("cache_control"))
        body = mark | present(
            model=request.model,
            max_tokens=DEFAULT_MAX_TOKENS,
            system=[{"type": "text", "text": request.system, **mark}],
            messages=alternating(_spoken(request), "content"),
            tools=list(map(_tool, request.tools or request.withheld)) or None,
            tool_choice={"type": "none"} if request.withheld and not request.tools else None,
            output_config=self._output_config(request),
            temperature=request.temperature,
            stream=self.server.stream or None,
        )
        body = merged(body, request.options) | present(max_tokens=request.max_tokens)
        body = merged(body, _thinking_within_limit(body))
        headers = {"anthropic-version": _SAMPLING_VERSION if body.keys() & _SAMPLING else _VERSION}
        if self.server.key:
            headers["x-api-key"] = self.server.key
        return Post(self.server.at("v1/messages"), headers, body)

    def assembly(self) -> "_Events":
        return _Events()

    def read(self, body: Any, request: ModelRequest) -> ModelReply:
        if body.get("error"):
            raise reported_error(body["error"], MODEL_FAILED)
        reason, usage = body.get("stop_reason"), _usage(body.get("usage") or {})
        check_finish(reason, usage, (body.get("stop_details") or {}).get("explanation"))
        labels = {"id": body.get("id"), "model": body.get("model"), "finish_reason": reason}
        return reply_of(_API, list(map(_piece, body["content"])), request, usage, **labels)

    def _output_config(self, request: ModelRequest) -> Json | None:
        # A compatible server may force the schema on all output, and so call no tool.
        if request.tools and not self.server.is_vendor:
            return None
        schema = native_schema(request.output_schema, _SCHEMA_RULES)
        return schema and {"format": {"type": "json_schema", "schema": schema}}


def _thinking_within_limit(body: Json) -> Json:
    """The API refuses a budget that reaches the output limit, which a cap may have lowered."""
    match body:
        case {"thinking": {"budget_tokens": int(budget)}, "max_tokens": limit} if budget >= limit:
            half = limit // 2
            return {"thinking": {"budget_tokens": half} if half >= _LEAST_THINKING else None}
    return {}


def _tool(tool: ToolSpec) -> Json:
    name, description = wire_name(tool.name), tool.description or None
    return present(name=name, description=description, input_schema=tool.input_schema)


def _spoken(request: ModelRequest) -> Iterator[tuple[str, list[Json]]]:
    for index, message in enumerate(request.messages):
        if isinstance(message, UserMessage):
            yield "user", [{"type": "text", "text": message.text}]
        elif isinstance(message, ModelReply):
            yield "assistant", list(_blocks(message, edited=index < request.edited_before))
        else:
            yield "user", [_result(message)]


def _blocks(reply: ModelReply, *, edited: bool) -> Iterator[Json]:
    """A thinking block is signed together with all that came before it."""
    for piece in pieces_of(_API, reply):
        match piece.content:
            case ToolCall() as call:
                use = {"id": wire_id(call.id, _LONGEST_ID), "name": wire_name(call.name)}
                yield {"type": "tool_use", **use, "input": arguments_object(call)}
            case str(text) if text.strip():
                yield {"type": "text", "text": text}
            case None if not (edited and piece.kept["type"] in _THINKING):
                yield piece.kept


def _result(result: ToolResult) -> Json:
    return present(
        type="tool_result",
        tool_use_id=wire_id(result.call_id, _LONGEST_ID),
        content=result.content,
        is_error=result.is_error or None,
    )


def _piece(block: Json) -> Piece:
    match block["type"]:
        case "text":
            return Piece(block["text"] or "")
        case "tool_use":
            return Piece(call_of(block.get("name"), block.get("input"), block.get("id")))
        case _:
            return Piece(None, block)


def _usage(usage: Json) -> Usage | None:
    fresh = usage.get("input_tokens")
    cached = usage.get("cache_read_input_tokens") or 0
    written = usage.get("cache_creation_input_tokens") or 0
    return usage_of(
        None if fresh is None else fresh + cached + written,
        usage.get("output_tokens"),
        cached_tokens=cached,
        cache_write_tokens=written,
        reasoning_tokens=(usage.get("output_tokens_details") or {}).get("thinking_tokens"),
    )


class _Events:
    def __init__(self) -> None:
        self.ended = False
        self._message: Json = {}
        self._usage: Json = {}
        self._blocks: dict[int, Json] = {}
        self._deltas: defaultdict[tuple[int, str], list[str]] = defaultdict(list)

    def add(self, event: Json) -> str:
        text: str = ""
        match event.get("type"):
            case "message_start":
                self._message = event["message"]
                self._usage = without(self._message.get("usage") or {})
            case "content_block_start":
                block = self._blocks[event["index"]] = event["content_block"]
                text = block.get("text", "")
            case "content_block_delta":
                delta = event["delta"]
                for key in delta.keys() & {"text", "thinking", "signature", "partial_json"}:
                    self._deltas[event["index"], key].append(delta[key])
                text = delta.get("text", "")
            case "message_delta":
                self._message |= without(event["delta"])
                self._usage |= without(event.get("usage") or {})
            case "message_stop":
                self.ended = True
        return text

    def body(self) -> Json | None:
        if not self.ended:
            return None
        for (index, key), deltas in self._deltas.items():
            block, joined = self._blocks[index], "".join(deltas)
            if key != "partial_json":
                block[key] = (block.get(key) or "") + joined
            elif joined:
                # Broken arguments stay text, so that the model is told what is wrong with them.
                block["input"] = joined
                if block["type"] != "tool_use":
                    with suppress(ValueError):
                        block["input"] = parse_json(joined)
        return self._message | {"content": list(self._blocks.values()), "usage": self._usage}
