"""OpenAI's Chat Completions, and the servers that copy it."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from attrs import Factory, define, frozen

from mas_actors.models.messages import (
    MODEL_FAILED,
    ModelReply,
    ModelRequest,
    ToolCall,
    UserMessage,
)
from mas_actors.models.replies import arguments_text
from mas_actors.models.wire import gemini, openai
from mas_actors.models.wire.dialect import Json, Post, merged, present, without
from mas_actors.models.wire.failures import check_finish, refusal, reported_error
from mas_actors.models.wire.names import wire_id, wire_name
from mas_actors.models.wire.pieces import Piece, call_of, pieces_of, reply_of
from mas_actors.models.wire.server import VENDORS, Server

_API = "openai"
_LONGEST_ID = 40
# What compatible servers attach to a message or a call, and want back.
_KEPT = ("extra_content", "reasoning_content", "reasoning_details")
_OPENAI_REASONING_MODEL = re.compile(r"(o[1-9]|gpt-[5-9])([.-][\w.-]*)?")


@frozen
class Chat:
    server: Server

    def post(self, request: ModelRequest) -> Post:
        server, tools = self.server, request.tools or request.withheld
        answer = openai.answer_format(server, request)
        body = openai.common_members(server, request) | present(
            messages=list(self._messages(request)),
            tools=[{"type": "function", "function": openai.function_of(t)} for t in tools] or None,
            response_format=answer and {"type": "json_schema", "json_schema": answer},
            stream_options={"include_usage": True} if server.stream else None,
        )
        body = merged(merged(body, request.options), self._limits(request))
        return Post(server.at("chat/completions"), openai.headers_for(server), body)

    def assembly(self) -> "_Chunks":
        return _Chunks()

    def read(self, body: Any, request: ModelRequest) -> ModelReply:
        if body.get("error"):
            raise reported_error(body["error"], MODEL_FAILED)
        choice = body["choices"][0]
        message, reason = choice.get("message"), choice.get("finish_reason")
        usage = openai.read_usage(body.get("usage"), "prompt_tokens", "completion_tokens")
        check_finish(reason, usage)
        if message.get("refusal"):
            raise refusal("refusal", usage, message["refusal"])
        pieces = [Piece(_text(message.get("content")), _kept(message))]
        for made in message.get("tool_calls") or ():
            function = made["function"]
            call = call_of(function.get("name"), function.get("arguments"), made.get("id"))
            pieces.append(Piece(call, _kept(made)))
        labels = {"id": body.get("id"), "model": body.get("model"), "finish_reason": reason}
        return reply_of(_API, pieces, request, usage, **labels)

    def _limits(self, request: ModelRequest) -> Json:
        """Ollama ignores the new name in silence, and OpenAI refuses the old one aloud.

        So the new one goes only where it is known to be understood.
        """
        # Further choices would be billed, and never read.
        limits: Json = {"n": None}
        if request.max_tokens is None:
            return limits
        is_new = (
            openai.is_openai(self.server)
            or _OPENAI_REASONING_MODEL.fullmatch(request.model)
            or request.options.get("max_completion_tokens")
        )
        limits |= {"max_tokens": None, "max_completion_tokens": None}
        return limits | {"max_completion_tokens" if is_new else "max_tokens": request.max_tokens}

    def _messages(self, request: ModelRequest) -> Iterator[Json]:
        yield {"role": "system", "content": request.system}
        for message in request.messages:
            if isinstance(message, UserMessage):
                yield {"role": "user", "content": message.text}
            elif not isinstance(message, ModelReply):
                call_id = self._id(message.call_id)
                yield {"role": "tool", "tool_call_id": call_id, "content": message.content}
            elif message.tool_calls or message.text:
                yield self._assistant(message, request.model)

    def _assistant(self, reply: ModelReply, model: str) -> Json:
        message: Json = {"role": "assistant", "content": reply.text}
        calls = []
        for piece in pieces_of(_API, reply):
            if isinstance(call := piece.content, ToolCall):
                function = {"name": wire_name(call.name), "arguments": call.arguments}
                made = {"id": self._id(call.id), "type": "function", "function": function}
                calls.append(made | piece.kept)
            else:
                message |= piece.kept
        if calls and self.server.host == VENDORS["gemini"].host and gemini.needs_signature(model):
            unsigned = {"google": {"thought_signature": gemini.UNSIGNED}}
            calls[0].setdefault("extra_content", unsigned)
        return message | {"tool_calls": calls} if calls else message

    def _id(self, call_id: str) -> str:
        return wire_id(call_id, _LONGEST_ID) if openai.is_openai(self.server) else call_id


def _kept(holder: Json) -> Json:
    return {key: holder[key] for key in _KEPT if holder.get(key)}


def _text(content: Any) -> str:
    if isinstance(content, str):
        return content
    return "".join([part["text"] for part in content or () if part["type"] == "text"])


@define
class _Call:
    id: str | None
    name: str | None = None
    arguments: list[str] = Factory(list)
    kept: Json = Factory(dict)

    def whole(self) -> Json:
        function = {"name": self.name, "arguments": "".join(self.arguments)}
        return {"id": self.id, "function": function, **self.kept}


class _Chunks:
    # Usage follows the finish reason, so only `[DONE]` ends it.
    ended = False

    def __init__(self) -> None:
        self._head: Json = {}
        self._reason: str | None = None
        self._texts: defaultdict[str, list[str]] = defaultdict(list)
        self._kept: Json = {}
        self._calls: list[_Call] = []
        self._latest_at: dict[int | None, _Call] = {}

    def add(self, event: Json) -> str:
        self._head |= {key: event[key] for key in ("id", "model", "usage") if event.get(key)}
        if not event.get("choices"):
            return ""
        choice = event["choices"][0]
        self._reason = choice.get("finish_reason") or self._reason
        delta = without(choice.get("delta") or {})
        delta["content"] = text = _text(delta.get("content"))
        for key in delta.keys() & {"content", "refusal", "reasoning_content"}:
            self._texts[key].append(delta[key])
        if "reasoning_details" in delta:
            self._kept.setdefault("reasoning_details", []).extend(delta["reasoning_details"])
        if "extra_content" in delta:
            self._kept["extra_content"] = delta["extra_content"]
        for part in delta.get("tool_calls", ()):
            self._add_to_call(part)
        return text

    def _add_to_call(self, part: Json) -> None:
        index, call_id, function = part.get("index"), part.get("id"), part.get("function") or {}
        call, name = self._latest_at.get(index), function.get("name")
        # Some servers give every call the same index, or none.
        has_new_id = call and call_id and call_id != call.id
        if call is None or (name and call.name and (index is None or has_new_id)):
            call = self._latest_at[index] = _Call(call_id)
            self._calls.append(call)
        call.id, call.name = call.id or call_id, call.name or name
        call.arguments.append(arguments_text(function.get("arguments") or ""))
        call.kept |= _kept(part)

    def body(self) -> Json | None:
        if self._reason is None:
            return None
        message = self._kept | {key: "".join(texts) for key, texts in self._texts.items()}
        message["tool_calls"] = [call.whole() for call in self._calls]
        return self._head | {"choices": [{"message": message, "finish_reason": self._reason}]}
