"""Gemini's generateContent."""

import re
from collections.abc import Iterator, Mapping
from itertools import groupby
from typing import Any
from urllib.parse import quote

import orjson
from attrs import frozen

from mas_actors.models.messages import (
    MODEL_FAILED,
    ModelReply,
    ModelRequest,
    ToolCall,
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
from mas_actors.models.wire.failures import check_finish, refusal, reported_error
from mas_actors.models.wire.names import wire_name
from mas_actors.models.wire.pieces import Piece, call_of, pieces_of, reply_of
from mas_actors.models.wire.schemas import Rules, native_schema
from mas_actors.models.wire.server import Server
from mas_actors.models.wire.turns import alternating

# Google's stand-in for the signature of a call that the model did not make.
UNSIGNED = "skip_thought_signature_validator"

_API = "gemini"
_ANSWER_RULES, _PARAMETER_RULES = Rules(), Rules(open_ended=True)
_NO_CALLS = {"functionCallingConfig": {"mode": "NONE"}}


def needs_signature(model: str) -> bool:
    return not re.search(r"gemini-[12]\b", model)


@frozen
class Gemini:
    server: Server

    def post(self, request: ModelRequest) -> Post:
        tools = list(map(_declaration, request.tools or request.withheld))
        # Only some of the models take a schema beside tools.
        schema = None if tools else native_schema(request.output_schema, _ANSWER_RULES)
        body = present(
            systemInstruction={"parts": [{"text": request.system}]},
            contents=alternating(_spoken(request), "parts"),
            tools=[{"functionDeclarations": tools}] if tools else None,
            toolConfig=_NO_CALLS if tools and not request.tools else None,
            generationConfig=present(
                temperature=request.temperature,
                responseMimeType=schema and "application/json",
                responseJsonSchema=schema,
            ),
        )
        # Further candidates would be billed, and never read.
        limits = {"candidateCount": None} | present(maxOutputTokens=request.max_tokens)
        body = merged(body, _in_camel_case(request.options))
        body = merged(body, {"generationConfig": limits})
        model = request.model if "/" in request.model else f"models/{request.model}"
        method = "streamGenerateContent?alt=sse" if self.server.stream else "generateContent"
        headers = {"x-goog-api-key": self.server.key} if self.server.key else {}
        return Post(self.server.at(f"{quote(model)}:{method}"), headers, body)

    def assembly(self) -> "_Chunks":
        return _Chunks()

    def read(self, body: Any, request: ModelRequest) -> ModelReply:
        if body.get("error"):
            raise reported_error(body["error"], MODEL_FAILED)
        usage = _usage(body.get("usageMetadata") or {})
        if blocked := _block_reason(body):
            raise refusal(blocked, usage, body["promptFeedback"].get("blockReasonMessage"))
        candidate = body["candidates"][0]
        reason = candidate.get("finishReason")
        check_finish(reason, usage, candidate.get("finishMessage"))
        pieces = list(map(_piece, _parts(candidate)))
        labels = {"id": body.get("responseId"), "model": body.get("modelVersion")}
        return reply_of(_API, pieces, request, usage, finish_reason=reason, **labels)


def _in_camel_case(options: Mapping[str, Any]) -> Json:
    """The API takes both spellings, but a member and its limit must meet under one."""
    respelled = {
        re.sub("_([a-z])", lambda found: found[1].upper(), name): value
        for name, value in options.items()
    }
    if isinstance(config := respelled.get("generationConfig"), Mapping):
        respelled["generationConfig"] = _in_camel_case(config)
    return respelled


def _declaration(tool: ToolSpec) -> Json:
    schema = native_schema(tool.input_schema, _PARAMETER_RULES) or tool.input_schema
    name = wire_name(tool.name)
    return {"name": name, "description": tool.description or name, "parametersJsonSchema": schema}


def _spoken(request: ModelRequest) -> Iterator[tuple[str, list[Json]]]:
    must_sign = needs_signature(request.model)
    # Ids go back only where the model gave some. Otherwise results pair with calls by order.
    has_ids = False
    for message in request.messages:
        if isinstance(message, UserMessage):
            yield "user", [{"text": message.text}]
        elif isinstance(message, ModelReply):
            pieces = list(pieces_of(_API, message))
            has_ids = any("functionCall" in piece.kept for piece in pieces)
            parts = [_part(piece, has_ids=has_ids) for piece in pieces]
            first_call = next((part for part in parts if "functionCall" in part), None)
            if first_call and must_sign:
                first_call.setdefault("thoughtSignature", UNSIGNED)
            yield "model", [part for part in parts if part != {"text": ""}]
        else:
            content = orjson.Fragment(message.content)
            response = content if message.is_error else {"output": content}
            call_id, name = message.call_id if has_ids else None, wire_name(message.name)
            yield "user", [{"functionResponse": present(id=call_id, name=name, response=response)}]


def _part(piece: Piece, *, has_ids: bool) -> Json:
    match piece.content:
        case ToolCall() as call:
            call_id, name = call.id if has_ids else None, wire_name(call.name)
            made = present(id=call_id, name=name, args=arguments_object(call))
            return piece.kept | {"functionCall": made}
        case str(text):
            return piece.kept | {"text": text}
        case None:
            return piece.kept


def _piece(part: Json) -> Piece:
    if "functionCall" in part:
        made, kept = part["functionCall"], without(part, "functionCall")
        call = call_of(made.get("name"), made.get("args"), made.get("id"))
        # The engine may replace the id, so only the fact that there was one is kept.
        return Piece(call, kept | {"functionCall": {"id": True}} if call.id else kept)
    if "text" in part and not part.get("thought"):
        return Piece(part["text"], without(part, "text"))
    return Piece(None, part)


def _parts(candidate: Json) -> list[Json]:
    parts: list[Json] = (candidate.get("content") or {}).get("parts") or []
    return parts


def _block_reason(body: Json) -> Any:
    return (body.get("promptFeedback") or {}).get("blockReason")


def _usage(usage: Json) -> Usage | None:
    """Counts of zero are left out."""
    if "promptTokenCount" not in usage:
        return None
    thoughts = usage.get("thoughtsTokenCount", 0)
    return usage_of(
        usage["promptTokenCount"] + usage.get("toolUsePromptTokenCount", 0),
        usage.get("candidatesTokenCount", 0) + thoughts,
        cached_tokens=usage.get("cachedContentTokenCount"),
        reasoning_tokens=thoughts,
    )


class _Chunks:
    # Nothing marks the end, and usage may follow the finish reason.
    ended = False

    def __init__(self) -> None:
        self._head: Json = {}
        self._candidate: Json = {}
        self._parts: list[Json] = []

    def add(self, event: Json) -> str:
        self._head |= without(event, "candidates")
        candidate = (event.get("candidates") or [{}])[0]
        self._candidate |= without(candidate, "content")
        parts = _parts(candidate)
        self._parts += parts
        return "".join([part.get("text", "") for part in parts if not part.get("thought")])

    def body(self) -> Json | None:
        if not self._candidate.get("finishReason") and not _block_reason(self._head):
            return None
        content = {"parts": list(self._joined_parts())}
        return self._head | {"candidates": [self._candidate | {"content": content}]}

    def _joined_parts(self) -> Iterator[Json]:
        """A part with a signature must stay as it came."""
        for rest, parts in groupby(self._parts, lambda part: without(part, "text")):
            if rest.keys() <= {"thought"}:
                yield rest | {"text": "".join([part.get("text", "") for part in parts])}
            else:
                yield from parts
