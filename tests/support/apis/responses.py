import json

from support.apis.base import Call, Result, in_pieces, schema_violations, validate
from support.model_server import KEY

_STOPS = {"cut_off": "max_output_tokens", "refused": "content_filter"}
_HEAD = {
    "id": "reply_1",
    "object": "response",
    "created_at": 1,
    "model": "m1-2027",
    "parallel_tool_calls": True,
    "tool_choice": "auto",
    "tools": [],
    "error": None,
}
_USAGE = {
    "input_tokens": 100,
    "output_tokens": 30,
    "total_tokens": 130,
    "input_tokens_details": {"cached_tokens": 60, "cache_write_tokens": 0},
    "output_tokens_details": {"reasoning_tokens": 10},
}


class Responses:
    base_path = "/v1"

    def error_event(self, error):
        return {"type": "error", "code": error["type"], "message": error["message"]}

    def violations(self, path, headers, body):
        from openai.types.responses.response_create_params import ResponseCreateParamsStreaming

        if (path, headers["Authorization"]) != ("/v1/responses", f"Bearer {KEY}"):
            yield "wrong path or key"
        # The two forms differ in `stream` alone, and each takes long to compile.
        validate(ResponseCreateParamsStreaming, {"stream": True} | body)
        if body["store"] is not False:
            yield "the conversation would be stored"
        if schema := self.schema(body):
            yield from schema_violations(schema, all_required=True)

    def is_streamed(self, path, body):
        return body.get("stream")

    def schema(self, body):
        return body.get("text", {}).get("format", {}).get("schema")

    def max_tokens(self, body):
        return body.get("max_output_tokens")

    def may_call(self, body):
        return body.get("tool_choice") != "none"

    def tool_names(self, body):
        return [tool["name"] for tool in body.get("tools", ()) if tool["type"] == "function"]

    def transcript(self, body):
        for item in body["input"]:
            if item["type"] == "function_call":
                yield Call(item["call_id"], item["name"], item["arguments"])
            elif item["type"] == "function_call_output":
                yield Result(item["call_id"], json.loads(item["output"]))
            else:
                yield item.get("role", "assistant")

    def outputs_in(self, body):
        return body["input"]

    def output(self, turn):
        items = []
        if turn.signature:
            reasoning = {"type": "reasoning", "id": "rs_1", "summary": []}
            items.append(reasoning | {"encrypted_content": turn.signature})
        if turn.text:
            items.append(message(turn.text, "commentary" if turn.calls else "final_answer"))
        for call in turn.calls:
            head = {"type": "function_call", "id": f"fc_{call.id}", "status": "completed"}
            made = {"call_id": call.id, "name": call.name, "arguments": call.arguments}
            items.append(head | made)
        return items

    def body(self, turn):
        from openai.types.responses import Response

        body = _HEAD | {"status": "completed", "output": self.output(turn), "usage": _USAGE}
        if turn.stop != "done":
            details = {"reason": _STOPS.get(turn.stop, turn.stop)}
            body |= {"status": "incomplete", "incomplete_details": details}
        validate(Response, body)
        return body

    def events(self, turn):
        from openai.types.responses import ResponseStreamEvent

        events = [event | {"sequence_number": n} for n, event in enumerate(self._events(turn))]
        validate(list[ResponseStreamEvent], events)
        return events

    def _events(self, turn):
        body = self.body(turn)
        begun = _HEAD | {"status": "in_progress", "output": []}
        yield {"type": "response.created", "response": begun}
        for index, item in enumerate(body["output"]):
            unfinished = {"encrypted_content": "", "arguments": "", "content": []}
            added = item | {key: unfinished[key] for key in item.keys() & unfinished.keys()}
            yield {"type": "response.output_item.added", "output_index": index, "item": added}
            place = {"output_index": index, "item_id": item["id"]}
            for piece in in_pieces(item.get("arguments", "")):
                yield place | {"type": "response.function_call_arguments.delta", "delta": piece}
            for piece in in_pieces(turn.text if item["type"] == "message" else ""):
                delta = {"delta": piece, "content_index": 0, "logprobs": []}
                yield place | delta | {"type": "response.output_text.delta"}
            yield {"type": "response.output_item.done", "output_index": index, "item": item}
        yield {"type": f"response.{body['status']}", "response": body}


def message(text, phase):
    content = [{"type": "output_text", "text": text, "annotations": []}]
    head = {"type": "message", "id": f"msg_{phase}", "role": "assistant", "status": "completed"}
    return head | {"content": content, "phase": phase}
