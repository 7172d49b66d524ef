import json

from support.apis.base import Call, Result, in_pieces, schema_violations, validate
from support.model_server import KEY

_HEAD = {"id": "reply_1", "created": 1, "model": "m1-2027"}
_STOPS = {"done": "stop", "cut_off": "length", "refused": "content_filter"}
_USAGE = {
    "prompt_tokens": 100,
    "completion_tokens": 30,
    "total_tokens": 130,
    "prompt_tokens_details": {"cached_tokens": 60},
    "completion_tokens_details": {"reasoning_tokens": 10},
}


class Chat:
    """Its signatures are those of Gemini's compatible endpoint, which OpenAI's types lack."""

    base_path = "/v1"
    error_event = staticmethod(lambda error: {"error": error})

    def violations(self, path, headers, body):
        from openai.types.chat import completion_create_params as params

        if (path, headers["Authorization"]) != ("/v1/chat/completions", f"Bearer {KEY}"):
            yield "wrong path or key"
        if body.get("stream"):
            validate(params.CompletionCreateParamsStreaming, _standard(body))
        else:
            validate(params.CompletionCreateParamsNonStreaming, _standard(body))
        if body.get("stream_options") != ({"include_usage": True} if "stream" in body else None):
            yield "a stream without usage, or its options without a stream"
        if body.get("tools") == [] or ("tool_choice" in body and "tools" not in body):
            yield "no tools"
        if not all(message["content"] or message.get("tool_calls") for message in body["messages"]):
            yield "an empty message"
        if schema := self.schema(body):
            yield from schema_violations(schema, all_required=True)

    def is_streamed(self, path, body):
        return body.get("stream")

    def schema(self, body):
        return body.get("response_format", {}).get("json_schema", {}).get("schema")

    def max_tokens(self, body):
        return body.get("max_tokens")

    def may_call(self, body):
        return body.get("tool_choice") != "none"

    def tool_names(self, body):
        return [tool["function"]["name"] for tool in body.get("tools", ())]

    def transcript(self, body):
        for message in body["messages"]:
            if message["role"] == "tool":
                yield Result(message["tool_call_id"], json.loads(message["content"]))
            else:
                yield message["role"]
            for call in message.get("tool_calls", ()):
                yield Call(call["id"], **call["function"])

    def outputs_in(self, body):
        return [message for message in body["messages"] if message["role"] == "assistant"]

    def output(self, turn):
        calls = [
            {"id": c.id, "type": "function", "function": {"name": c.name, "arguments": c.arguments}}
            for c in turn.calls
        ]
        message = {"role": "assistant", "content": turn.text}
        if turn.signature:
            calls[0]["extra_content"] = {"google": {"thought_signature": turn.signature}}
            message["reasoning_content"] = "Let me think."
        return [message | {"tool_calls": calls} if calls else message]

    def body(self, turn):
        from openai.types.chat import ChatCompletion

        message = self.output(turn)[0] | {"content": turn.text or None}
        choice = {"index": 0, "message": message, "finish_reason": _reason(turn)}
        body = _HEAD | {"object": "chat.completion", "choices": [choice], "usage": _USAGE}
        validate(ChatCompletion, _standard(body))
        return body

    def events(self, turn):
        from openai.types.chat import ChatCompletionChunk

        choices = [[{"index": 0, "delta": delta}] for delta in self._deltas(turn)]
        choices.append([{"index": 0, "delta": {}, "finish_reason": _reason(turn)}])
        head = _HEAD | {"object": "chat.completion.chunk"}
        chunks = [head | {"choices": choice, "usage": None} for choice in choices]
        chunks.append(head | {"choices": [], "usage": _USAGE})
        validate(list[ChatCompletionChunk], _standard(chunks))
        return [*chunks, "[DONE]"]

    def _deltas(self, turn):
        [message] = self.output(turn)
        yield {"role": "assistant", "content": None}
        for piece in in_pieces(message.get("reasoning_content", "")):
            yield {"reasoning_content": piece}
        yield from ({"content": piece} for piece in in_pieces(turn.text))
        # All the calls begin before any has its arguments, so only `index` can join them.
        for index, call in enumerate(message.get("tool_calls", ())):
            function = call["function"] | {"arguments": ""}
            yield {"tool_calls": [call | {"index": index, "function": function}]}
        for index, call in enumerate(turn.calls):
            for piece in in_pieces(call.arguments):
                yield {"tool_calls": [{"index": index, "function": {"arguments": piece}}]}


def _reason(turn):
    return "tool_calls" if turn.calls and turn.stop == "done" else _STOPS.get(turn.stop, turn.stop)


def _standard(value):
    if isinstance(value, dict):
        extras = ("extra_content", "reasoning_content")
        return {key: _standard(member) for key, member in value.items() if key not in extras}
    return list(map(_standard, value)) if isinstance(value, list) else value
