"""An activation's messages. They are rebuilt from the journal, never stored as a whole."""

from collections.abc import Collection, Mapping

from attrs import evolve

from mas_actors.models.bound import BoundAgent
from mas_actors.models.messages import (
    Message,
    ModelReply,
    ModelRequest,
    ToolCall,
    ToolResult,
    UserMessage,
)
from mas_actors.models.replies import chars_in, read_arguments
from mas_compiler.jsontext import json_text
from mas_compiler.values import Invalid, Value


class Conversation:
    """`chars` is the size of the next request."""

    def __init__(
        self, agent: BoundAgent, tools: Collection[str], context: Mapping[str, Value]
    ) -> None:
        self._agent = agent
        self._tools = tuple([agent.tools[name] for name in tools])
        self._messages: list[Message] = []
        self._call_ids: set[str] = set()
        self.chars = len(agent.system) + sum(agent.tool_chars[name] for name in tools)
        # Providers refuse an empty message.
        self._add_user(agent.render(context) or "Begin.")

    def request(self) -> ModelRequest:
        agent, messages = self._agent, tuple(self._messages)
        return ModelRequest(
            agent.name, agent.model, agent.system, messages, self._tools, agent.output_schema
        )

    def add_reply(self, reply: ModelReply) -> list[ToolCall]:
        """The calls to answer. Providers refuse broken JSON, a reused id and an empty message."""
        calls = [self._identified(call) for call in reply.tool_calls]
        history = tuple([_sendable(call) for call in calls])
        if calls or reply.text.strip() or reply.opaque is not None:
            self._messages.append(ModelReply(reply.text, history, opaque=reply.opaque))
        self.chars += chars_in(reply)
        return calls

    def add_result(self, call: ToolCall, result: Value, *, is_error: bool = False) -> None:
        content = json_text(result)
        self._messages.append(ToolResult(call.id, call.name, content, is_error))
        self.chars += len(content)

    def add_error(self, call: ToolCall, message: str) -> None:
        self.add_result(call, {"error": message}, is_error=True)

    def ask_for_repair(self, problem: str) -> None:
        self._add_user(f"That answer cannot be used: {problem}. {self._agent.reminder}")

    def _add_user(self, text: str) -> None:
        self._messages.append(UserMessage(text))
        self.chars += len(text)

    def _identified(self, call: ToolCall) -> ToolCall:
        number = len(self._call_ids)
        while not call.id or call.id in self._call_ids:
            number += 1
            call = ToolCall(call.name, call.arguments, f"call_{number}")
        self._call_ids.add(call.id)
        return call


def _sendable(call: ToolCall) -> ToolCall:
    try:
        read_arguments(call)
    except Invalid:
        return evolve(call, arguments="{}")
    return call if call.arguments.strip() else evolve(call, arguments="{}")
