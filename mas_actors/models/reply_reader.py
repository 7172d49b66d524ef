"""Reads a provider's reply with the selectors of its `response` block."""

import json
from typing import Any

from mas_actors.models.messages import BAD_REPLY, ModelError, ModelReply, ToolCall
from mas_compiler import ir
from mas_compiler.ir.part import walk
from mas_compiler.jsontext import json_text, parse_json
from mas_compiler.reply_selectors import compile_selector
from mas_compiler.text import shorten


class ReplyReader:
    def __init__(self, response: ir.Response) -> None:
        self._response = response
        selectors = (part for part in walk(response) if isinstance(part, ir.Selector))
        self._selectors = {selector: compile_selector(selector.path) for selector in selectors}

    def read(self, text: str) -> ModelReply:
        try:
            body = parse_json(text)
        except ValueError as error:
            raise _bad(f"it is not JSON ({error})", text) from None
        texts = self._select(self._response.text, body)
        calls = self._calls(body, text)
        self._check_finished(body, has_calls=bool(calls), text=text)
        if not all(isinstance(part, str) for part in texts):
            raise _bad("the `text` selector matched something other than a string", text)
        if not texts and not calls:
            raise _bad("its selectors matched neither text nor a tool call", text)
        joined = f"the `text` selector matched {len(texts)} strings, which were joined"
        return ModelReply("\n".join(texts), calls, warnings=(joined,) if len(texts) > 1 else ())

    def _calls(self, body: Any, text: str) -> tuple[ToolCall, ...]:
        selectors = self._response.tool_calls
        if selectors is None:
            return ()
        calls = []
        for match in self._select(selectors.at, body):
            for item in match if isinstance(match, list) else [match]:
                name = self._first(selectors.tool_name, item, None)
                if not isinstance(name, str):
                    raise _bad("a tool call has no name where `tool_name` points", text)
                arguments = _as_json(self._first(selectors.args, item, {}))
                calls.append(ToolCall(name, arguments, str(self._first(selectors.id, item, ""))))
        return tuple(calls)

    def _check_finished(self, body: Any, *, has_calls: bool, text: str) -> None:
        """Output that was cut off or filtered must be neither run nor taken as an answer."""
        finish = self._response.finish_reason
        reason = finish and self._first(finish.at, body, None)
        if not finish or reason is None or reason == finish.stop:
            return
        if reason == finish.tool_calls and not has_calls:
            raise _bad("it ends in tool calls, but the `tool_calls` selector found none", text)
        if reason != finish.tool_calls and finish.stop and (finish.tool_calls or not has_calls):
            message = f"the model stopped early, for the reason {shorten(str(reason), 80)!r}"
            raise ModelError(message, code=BAD_REPLY)

    def _select(self, selector: ir.Selector | None, value: Any) -> list[Any]:
        return self._selectors[selector](value) if selector else []

    def _first(self, selector: ir.Selector | None, value: Any, otherwise: Any) -> Any:
        return next(iter(self._select(selector, value)), otherwise)


def _as_json(args: Any) -> str:
    if isinstance(args, str):
        return args
    try:
        return json_text(args)
    except TypeError:
        # A huge integer or half a surrogate pair, which the value checker will name.
        return json.dumps(args, default=str)


def _bad(problem: str, text: str) -> ModelError:
    return ModelError(f"cannot use the reply: {problem}: {shorten(text, 300)!r}", code=BAD_REPLY)
