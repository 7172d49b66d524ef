import json
import re
from itertools import pairwise

from support.apis.base import Call, Result, as_object, in_pieces, schema_violations, validate
from support.model_server import KEY

_HEAD = {"id": "reply_1", "type": "message", "role": "assistant", "model": "m1-2027"}
_STOPS = {"done": "end_turn", "cut_off": "max_tokens", "refused": "refusal"}
_INPUT = {"input_tokens": 40, "cache_read_input_tokens": 60, "cache_creation_input_tokens": 0}
_OUTPUT = {"output_tokens": 30, "output_tokens_details": {"thinking_tokens": 10}}
_SAMPLING = {"temperature", "top_p", "top_k"}


class Anthropic:
    base_path = ""
    error_event = staticmethod(lambda error: {"type": "error", "error": error})

    def violations(self, path, headers, body):
        from anthropic.types.message_create_params import MessageCreateParamsStreaming

        if (path, headers["x-api-key"]) != ("/v1/messages", KEY):
            yield "wrong path or key"
        # The SDK describes the newer version.
        older = {"2026-10-21": set(), "2023-06-01": _SAMPLING}[headers["anthropic-version"]]
        newer = {key: value for key, value in body.items() if key not in older}
        validate(MessageCreateParamsStreaming, {"stream": True} | newer)
        roles = ["assistant", *(message["role"] for message in body["messages"])]
        if any(one == other for one, other in pairwise(roles)):
            yield "roles that do not take turns"
        for message in body["messages"]:
            if not message["content"]:
                yield "an empty message"
            for block in message["content"]:
                if not block.get("text", "some").strip():
                    yield "an empty text block"
                if not re.fullmatch(r"[A-Za-z0-9_-]+", block.get("id", "none")):
                    yield "a malformed id"
        if schema := self.schema(body):
            yield from schema_violations(schema)

    def is_streamed(self, path, body):
        return body.get("stream")

    def schema(self, body):
        return body.get("output_config", {}).get("format", {}).get("schema")

    def max_tokens(self, body):
        return body["max_tokens"]

    def may_call(self, body):
        return body.get("tool_choice") != {"type": "none"}

    def tool_names(self, body):
        return [tool["name"] for tool in body.get("tools", ())]

    def transcript(self, body):
        for message in body["messages"]:
            for block in message["content"]:
                if block["type"] == "tool_use":
                    yield Call(block["id"], block["name"], json.dumps(block["input"]))
                elif block["type"] == "tool_result":
                    yield Result(block["tool_use_id"], json.loads(block["content"]))
                else:
                    yield message["role"]

    def outputs_in(self, body):
        return [block for message in body["messages"] for block in message["content"]]

    def output(self, turn):
        blocks = []
        if turn.signature:
            blocks.append({"type": "thinking", "thinking": "", "signature": turn.signature})
        if turn.text:
            blocks.append({"type": "text", "text": turn.text})
        if turn.signature:
            blocks.append({"type": "redacted_thinking", "data": turn.signature[::-1]})
            blocks.append({"type": "thinking", "thinking": "Let me think.", "signature": "second"})
        return blocks + [
            {"type": "tool_use", "id": c.id, "name": c.name, "input": as_object(c.arguments)}
            for c in turn.calls
        ]

    def body(self, turn):
        from anthropic.types import Message

        content = self.output(turn)
        body = _HEAD | {"content": content, "stop_reason": _reason(turn), "usage": _INPUT | _OUTPUT}
        validate(Message, body)
        return body

    def events(self, turn):
        from anthropic.types import RawMessageStreamEvent

        events = list(self._events(turn))
        validate(list[RawMessageStreamEvent], events)
        return [events[0], {"type": "ping"}, *events[1:]]

    def _events(self, turn):
        begun = _HEAD | {"content": [], "usage": _INPUT | {"output_tokens": 1}}
        yield {"type": "message_start", "message": begun}
        arguments = (call.arguments for call in turn.calls)
        for index, block in enumerate(self.output(turn)):
            streamed = [key for key in ("text", "thinking", "signature") if key in block]
            start = block | dict.fromkeys(streamed, "")
            deltas = [
                {"type": f"{key}_delta", key: piece}
                for key in streamed
                for piece in ([block[key]] if key == "signature" else in_pieces(block[key]))
            ]
            if block["type"] == "tool_use":
                start["input"] = {}
                pieces = ["", *in_pieces(next(arguments))]
                deltas = [{"type": "input_json_delta", "partial_json": piece} for piece in pieces]
            yield {"type": "content_block_start", "index": index, "content_block": start}
            yield from ({"type": "content_block_delta", "index": index, "delta": d} for d in deltas)
            yield {"type": "content_block_stop", "index": index}
        usage = _OUTPUT | {"input_tokens": None}
        yield {"type": "message_delta", "delta": {"stop_reason": _reason(turn)}, "usage": usage}
        yield {"type": "message_stop"}


def _reason(turn):
    return "tool_use" if turn.calls and turn.stop == "done" else _STOPS.get(turn.stop, turn.stop)
