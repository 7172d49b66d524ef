"""A host's own client. What it gives is checked here, so that nothing further in has to."""

from math import inf

from attrs import evolve

from mas_actors.models.messages import (
    MAX_REPLY_MIB,
    REPLY_TOO_LARGE,
    ModelClient,
    ModelError,
    ModelReply,
    ModelRequest,
    ToolCall,
    Usage,
    is_count,
)
from mas_actors.models.sizes import chars_in
from mas_compiler.values import Invalid

_COUNTS = "input_tokens", "output_tokens", "cached_tokens", "cache_write_tokens", "reasoning_tokens"


class HostModel:
    def __init__(self, client: ModelClient) -> None:
        self._client = client

    async def complete(self, request: ModelRequest) -> ModelReply:
        """Raises `Invalid` for a reply, or a `ModelError`, with a part of the wrong type."""
        try:
            reply = await self._client.complete(request)
        except ModelError as error:
            _check_error(error)
            raise
        return _checked(reply)


def _checked(reply: ModelReply) -> ModelReply:
    if not isinstance(reply, ModelReply):
        raise Invalid(f"expected a ModelReply, got a `{type(reply).__name__}`")
    if reply.text is None or reply.tool_calls is None:  # As SDKs give them.
        reply = evolve(reply, text=reply.text or "", tool_calls=reply.tool_calls or ())
    if not isinstance(reply.text, str):
        raise _wrong("text", "a string", reply.text)
    _check_items("tool_calls", reply.tool_calls, ToolCall)
    for call in reply.tool_calls:
        for name in ("name", "arguments", "id"):
            if not isinstance(text := getattr(call, name), str):
                raise _wrong(f"ToolCall.{name}", "a string", text)
    _check_items("warnings", reply.warnings, str)
    _check_usage(reply.usage)
    if chars_in(reply) > MAX_REPLY_MIB * 2**20:
        message = f"the reply is larger than {MAX_REPLY_MIB} MiB"
        raise ModelError(message, code=REPLY_TOO_LARGE, usage=reply.usage)
    return reply


def _check_error(error: ModelError) -> None:
    _check_usage(error.usage)
    wait = error.retry_after
    if not (wait is None or (isinstance(wait, int | float) and 0 <= wait < inf)):
        raise _wrong("ModelError.retry_after", "a number of seconds", wait)
    if not isinstance(error.code, str):
        raise _wrong("ModelError.code", "a string", error.code)


def _check_usage(usage: Usage | None) -> None:
    if usage is None:
        return
    if not isinstance(usage, Usage):
        raise _wrong("usage", "a Usage", usage)
    for name in _COUNTS:
        if not is_count(count := getattr(usage, name)):
            raise _wrong(f"Usage.{name}", "an integer of 0 or more", count)
    if usage.cost and usage.cost < 0:
        raise Invalid("`Usage.cost` must not be negative")


def _check_items(name: str, items: object, kind: type) -> None:
    if not isinstance(items, (tuple, list)):
        raise _wrong(name, "a tuple or a list", items)
    for item in items:
        if not isinstance(item, kind):
            raise _wrong(f"{name}[…]", f"a {kind.__name__}", item)


def _wrong(name: str, expected: str, given: object) -> Invalid:
    shown = given if given is None or isinstance(given, int | float) else type(given).__name__
    return Invalid(f"`{name}` must be {expected}, got `{shown}`")
