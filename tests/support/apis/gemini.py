import json
from itertools import count, pairwise

from support.apis.base import (
    Call,
    Result,
    as_object,
    in_pieces,
    schema_violations,
    subschemas,
    validate,
)
from support.model_server import KEY

_PATH = "/v1beta/models/m1:"
_HEAD = {"responseId": "reply_1", "modelVersion": "m1-2027"}
_STOPS = {"done": "STOP", "cut_off": "MAX_TOKENS", "refused": "SAFETY"}
_USAGE = {
    "promptTokenCount": 100,
    "cachedContentTokenCount": 60,
    "candidatesTokenCount": 20,
    "thoughtsTokenCount": 10,
    "totalTokenCount": 130,
}


class Gemini:
    """Like Gemini 3, it wants a signature on each turn's first call. Its calls have no ids."""

    base_path = "/v1beta"
    error_event = staticmethod(lambda error: {"error": error})

    def violations(self, path, headers, body):
        from google.genai import types

        paths = f"{_PATH}generateContent", f"{_PATH}streamGenerateContent?alt=sse"
        if path not in paths or headers["x-goog-api-key"] != KEY:
            yield "wrong path or key"
        members = {
            "contents": list[types.Content],
            "systemInstruction": types.Content,
            "tools": list[types.Tool],
            "toolConfig": types.ToolConfig,
            "generationConfig": types.GenerationConfig,
        }
        for key, value in body.items():
            validate(members[key], value)
        roles = ["model", *(content["role"] for content in body["contents"])]
        if any(one == other for one, other in pairwise(roles)):
            yield "roles that do not take turns"
        for content in body["contents"]:
            calls = [part for part in content["parts"] if "functionCall" in part]
            if calls and "thoughtSignature" not in calls[0]:
                yield "a call without a signature"
            if not content["parts"] or {"text": ""} in content["parts"]:
                yield "an empty message or part"
        for declared in _declarations(body):
            for part in subschemas(declared["parametersJsonSchema"]):
                if "pattern" in part or ("$ref" in part and len(part) > 1):
                    yield "parameters with a pattern, or with something beside a reference"
        if schema := self.schema(body):
            yield from schema_violations(schema)
            if "tools" in body:
                yield "a schema beside tools"

    def is_streamed(self, path, body):
        return "stream" in path

    def schema(self, body):
        return body["generationConfig"].get("responseJsonSchema")

    def max_tokens(self, body):
        return body["generationConfig"].get("maxOutputTokens")

    def may_call(self, body):
        return body.get("toolConfig") != {"functionCallingConfig": {"mode": "NONE"}}

    def tool_names(self, body):
        return [declared["name"] for declared in _declarations(body)]

    def transcript(self, body):
        calls, results = count(), count()
        for content in body["contents"]:
            for part in content["parts"]:
                if call := part.get("functionCall"):
                    id_ = call.get("id", f"{call['name']} {next(calls)}")
                    yield Call(id_, call["name"], json.dumps(call["args"]))
                elif result := part.get("functionResponse"):
                    id_ = result.get("id", f"{result['name']} {next(results)}")
                    yield Result(id_, result["response"].get("output", result["response"]))
                else:
                    yield content["role"]

    def outputs_in(self, body):
        return [part for content in body["contents"] for part in content["parts"]]

    def output(self, turn):
        parts = [
            {"functionCall": {"name": call.name, "args": as_object(call.arguments)}}
            for call in turn.calls
        ]
        if turn.signature:
            parts[0]["thoughtSignature"] = turn.signature
        thoughts = [{"text": "Let me think.", "thought": True}] if turn.signature else []
        return thoughts + ([{"text": turn.text}] if turn.text else []) + parts

    def body(self, turn):
        return _response(self.output(turn), _USAGE, finishReason=_STOPS.get(turn.stop, turn.stop))

    def events(self, turn):
        parts = []
        for part in self.output(turn):
            texts = in_pieces(part.get("text", ""))
            parts += [part | {"text": text} for text in texts] or [part]
        last = _response([{"text": ""}], _USAGE, finishReason=_STOPS.get(turn.stop, turn.stop))
        return [*(_response([part], {"promptTokenCount": 100}) for part in parts), last]


def _response(parts, usage, **finish):
    from google.genai.types import GenerateContentResponse

    candidate = {"content": {"role": "model", "parts": parts}, **finish}
    response = _HEAD | {"candidates": [candidate], "usageMetadata": usage}
    validate(GenerateContentResponse, response)
    return response


def _declarations(body):
    return [one for tool in body.get("tools", ()) for one in tool.get("functionDeclarations", ())]
