"""Model clients of a host's own, for tests of what the engine does around a request."""

import asyncio
import inspect

from mas_actors import ModelError, ModelReply, ToolCall, ToolResult, Usage, UserMessage


class Model:
    """`reply` is a function of the request. It may give text, or raise."""

    def __init__(self, reply):
        self.reply = reply
        self.requests = []
        self.in_flight = self.most_in_flight = 0

    async def complete(self, request):
        self.requests.append(request)
        assert_paired(request.messages)
        self.in_flight += 1
        self.most_in_flight = max(self.most_in_flight, self.in_flight)
        try:
            await asyncio.sleep(0)
            reply = self.reply(request)
            reply = await reply if inspect.isawaitable(reply) else reply
        finally:
            self.in_flight -= 1
        return ModelReply(reply) if isinstance(reply, str) else reply


class Biller(Model):
    """Bills `prompt` tokens for a request, and as much of `output` as the request allows."""

    def __init__(self, prompt, output, seconds=0.005):
        super().__init__(self._bill)
        self.billed = 0
        self._prompt, self._output, self._seconds = prompt, output, seconds

    async def _bill(self, request):
        usage = Usage(self._prompt, min(self._output, request.max_tokens))
        self.billed += usage.input_tokens + usage.output_tokens
        await asyncio.sleep(self._seconds)
        if usage.output_tokens < self._output:
            raise ModelError("cut off", code="MAIL-PROVIDER-005", usage=usage)
        return ModelReply("done", usage=usage)


def calling(tool, arguments="{}", **members):
    return ModelReply(tool_calls=(ToolCall(tool, arguments),), **members)


def said_by_user(request):
    return [message.text for message in request.messages if isinstance(message, UserMessage)]


def results_in(request):
    return [message.content for message in request.messages if isinstance(message, ToolResult)]


def assert_paired(messages):
    assert isinstance(messages[0], UserMessage)
    unanswered, used = [], set()
    for message in messages:
        if isinstance(message, ToolResult):
            assert message.call_id == unanswered.pop(0)
            continue
        assert not unanswered
        unanswered = [call.id for call in getattr(message, "tool_calls", ())]
        assert not used & set(unanswered)
        used |= set(unanswered)
    assert not unanswered
