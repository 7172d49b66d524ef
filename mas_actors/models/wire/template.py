"""A provider that the author describes: a request template, and selectors for the reply."""

from typing import Any

from mas_actors.models.messages import (
    BAD_REPLY,
    ModelError,
    ModelReply,
    ModelRequest,
    ToolCall,
    Usage,
)
from mas_actors.models.replies import arguments_text
from mas_actors.models.wire.dialect import Post, Unusable, usage_of
from mas_actors.models.wire.failures import check_finish, quoted
from mas_actors.models.wire.server import address
from mas_actors.models.wire.template_body import render_body
from mas_compiler import ir
from mas_compiler.ir.part import walk
from mas_compiler.reply_selectors import compile_selector


class Template:
    def __init__(self, provider: ir.HttpProvider, key: str) -> None:
        self._body = provider.body
        self._response = provider.response
        self._url = address(provider.base_url, provider.path)
        variables = {"api_key": key, "base_url": provider.base_url}
        self._headers = {
            header.name.lower(): "".join(
                variables[part.name] if isinstance(part, ir.Placeholder) else str(part.value)
                for part in header.parts
            ).strip()
            for header in provider.headers
        }
        selectors = (part for part in walk(provider.response) if isinstance(part, ir.Selector))
        self._selectors = {selector: compile_selector(selector.path) for selector in selectors}

    def post(self, request: ModelRequest) -> Post:
        return Post(self._url, self._headers, render_body(self._body, request))

    def assembly(self) -> None:
        return None

    def read(self, body: Any, request: ModelRequest) -> ModelReply:
        texts = self._select(self._response.text, body)
        calls, usage = self._calls(body), self._usage(body)
        reason = self._finish_reason(body, usage, has_calls=bool(calls))
        if not all(isinstance(part, str) for part in texts):
            raise Unusable("the `text` selector matched something other than a string")
        if not texts and not calls:
            raise Unusable("its selectors matched neither text nor a tool call")
        joined = f"the `text` selector matched {len(texts)} strings, which were joined"
        warnings = (joined,) if len(texts) > 1 else ()
        return ModelReply("\n".join(texts), calls, usage, warnings=warnings, finish_reason=reason)

    def _calls(self, body: Any) -> tuple[ToolCall, ...]:
        selectors = self._response.tool_calls
        if selectors is None:
            return ()
        calls = []
        for match in self._select(selectors.at, body):
            for item in match if isinstance(match, list) else [match]:
                name = self._first(selectors.tool_name, item)
                if not isinstance(name, str):
                    raise Unusable("a tool call has no name where `tool_name` points")
                arguments = arguments_text(self._first(selectors.args, item))
                calls.append(ToolCall(name, arguments, str(self._first(selectors.id, item, ""))))
        return tuple(calls)

    def _usage(self, body: Any) -> Usage | None:
        counts = self._response.usage
        if counts is None:
            return None
        return usage_of(
            self._first(counts.input, body),
            self._first(counts.output, body),
            cached_tokens=self._first(counts.cached, body),
        )

    def _finish_reason(self, body: Any, usage: Usage | None, *, has_calls: bool) -> str | None:
        """Output that was cut off or filtered must be neither run nor taken as an answer."""
        finish = self._response.finish_reason
        reason = finish and self._first(finish.at, body)
        if not finish or reason is None:
            return None
        if reason not in (finish.stop, finish.tool_calls):
            check_finish(reason, usage)
            if finish.stop and (finish.tool_calls or not has_calls):
                message = f"the model stopped early, for the reason {quoted(reason, 80)}"
                raise ModelError(message, code=BAD_REPLY, usage=usage)
        elif reason != finish.stop and not has_calls:
            raise Unusable("it ends in tool calls, but the `tool_calls` selector found none")
        return str(reason)[:200]

    def _select(self, selector: ir.Selector | None, value: Any) -> list[Any]:
        return self._selectors[selector](value) if selector else []

    def _first(self, selector: ir.Selector | None, value: Any, otherwise: Any = None) -> Any:
        return next(iter(self._select(selector, value)), otherwise)
