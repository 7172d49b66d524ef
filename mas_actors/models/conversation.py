"""An activation's messages. They are rebuilt from the journal, never stored as a whole."""

from collections.abc import Callable, Collection, Iterable

import orjson
from attrs import evolve

from mas_actors.journal.fingerprints import Fingerprint
from mas_actors.models.bound import BoundAgent
from mas_actors.models.history import Trimming
from mas_actors.models.messages import (
    Message,
    ModelReply,
    ModelRequest,
    ToolCall,
    ToolResult,
    UserMessage,
)
from mas_actors.models.replies import read_arguments
from mas_actors.models.sizes import chars_in, most_tokens_in
from mas_compiler.jsontext import encode_json, json_text
from mas_compiler.values import Invalid, Value


class Conversation:
    """`chars` is the size of the next request. It `is_measured` once a bill has told its tokens.

    `remembered` has what earlier activations kept; it is `None` if that was erased after this
    one had begun.
    """

    def __init__(
        self,
        agent: BoundAgent,
        tools: Collection[str],
        prompt: str,
        remembered: Iterable[bytes] | None,
    ) -> None:
        self.agent = agent
        self.model = agent.models[0]
        # Providers refuse an empty message.
        self.opening = UserMessage(prompt or "Begin.")
        self._tools = tuple([agent.tools[name] for name in tools])
        self._messages: list[Message] = []
        self.fingerprint = Fingerprint()
        self._call_ids: set[str] = set()
        self._edited_before = 0
        self._has_lost_its_start = remembered is None
        self.chars = self._fixed_chars = agent.fixed_chars(tools)
        self.is_measured = False
        self._most_tokens = agent.most_fixed_tokens(self.model, tools)
        self._most_reasoning = 0
        for exchange in remembered or ():
            self._recall(exchange)
        self._add(self.opening)

    @property
    def most_tokens(self) -> int:
        """A bound on the next request's prompt."""
        return self._most_tokens + (0 if self.is_measured else self.model.unseen.hidden)

    def request(
        self, max_tokens: int | None, on_text: Callable[[str], None], *, offers_tools: bool
    ) -> ModelRequest:
        agent, model = self.agent, self.model
        if self._has_lost_its_start:
            self._has_lost_its_start, self._edited_before = False, len(self._messages)
        return ModelRequest(
            agent=agent.name,
            model=model.id,
            system=agent.system,
            messages=tuple(self._messages),
            tools=self._tools if offers_tools else (),
            output_schema=agent.output_schema,
            max_tokens=max_tokens,
            temperature=model.temperature,
            options=model.options,
            withheld=() if offers_tools else self._tools,
            edited_before=self._edited_before,
            on_text=on_text,
        )

    def add_reply(self, reply: ModelReply, *, had_tools: bool = True) -> list[ToolCall]:
        """The calls to answer. Providers refuse broken JSON, a reused id and an empty message."""
        if (usage := reply.usage) and usage.input_tokens:
            if had_tools:  # Otherwise its count may lack their definitions.
                self._most_tokens, self.is_measured = usage.input_tokens, True
            self._most_tokens += usage.output_tokens
            self._most_reasoning += 0 if reply.opaque is None else usage.output_tokens
        calls = [self._identified(call) for call in reply.tool_calls]
        history = tuple([_sendable(call) for call in calls])
        if calls or reply.text.strip() or reply.opaque is not None:
            self._add(ModelReply(reply.text, history, opaque=reply.opaque))
        return calls

    def add_result(self, call: ToolCall, result: Value, *, is_error: bool = False) -> None:
        self._add(ToolResult(call.id, call.name, json_text(result), is_error))

    def add_error(self, call: ToolCall, message: str) -> None:
        self.add_result(call, {"error": message}, is_error=True)

    def ask_for_repair(self, problem: str) -> None:
        text = f"That answer cannot be used: {problem}. {self.agent.reminder}"
        self._add(UserMessage(text, is_repair=True))

    def fall_back(self) -> None:
        """What the first model counted and attached means nothing to the second."""
        self.model = self.agent.models[1]
        self._messages = [_bare(message) for message in self._messages]
        self._most_reasoning = 0
        self._most_tokens, self.is_measured = self._count_afresh(), False

    def trim(self, most_chars: int) -> None:
        trimming = Trimming(self._messages, self.opening, most_chars - self._fixed_chars)
        self._messages, self._edited_before = trimming.messages, len(trimming.messages)
        self.chars = self._fixed_chars + trimming.chars
        if (afresh := self._count_afresh()) + self.model.unseen.hidden < self.most_tokens:
            self._most_tokens, self.is_measured = afresh, False

    def to_remember(self) -> bytes:
        """This activation's turns. Each result is kept inside its call."""
        start = next(n for n, message in enumerate(self._messages) if message is self.opening)
        turns: list[dict[str, object]] = []
        calls: dict[str, dict[str, object]] = {}
        for message in self._messages[start:]:
            match message:
                case UserMessage(text, is_repair):
                    turns.append({"user": text, "is_repair": is_repair})
                case ModelReply(text, asked):
                    calls = {c.id: {"call": (c.name, c.arguments, c.id)} for c in asked}
                    turns.append({"model": text, "calls": list(calls.values())})
                case ToolResult(call_id, _, content, is_error):
                    calls[call_id] |= {"result": content, "is_error": is_error}
        return encode_json(turns)

    def _recall(self, exchange: bytes) -> None:
        for turn in orjson.loads(exchange):
            if "user" in turn:
                self._add(UserMessage(turn["user"], turn["is_repair"]))
                continue
            asked = tuple([ToolCall(*kept["call"]) for kept in turn["calls"]])
            calls = self.add_reply(ModelReply(turn["model"], asked))
            for call, kept in zip(calls, turn["calls"], strict=True):
                self._add(ToolResult(call.id, call.name, kept["result"], kept["is_error"]))

    def _add(self, message: Message) -> None:
        self._messages.append(message)
        self.fingerprint.add(_substance_of(message))
        self.chars += chars_in(message)
        self._most_tokens += most_tokens_in(message)

    def _count_afresh(self) -> int:
        fixed = self.agent.most_fixed_tokens(self.model, [tool.name for tool in self._tools])
        return fixed + self._most_reasoning + sum(map(most_tokens_in, self._messages))

    def _identified(self, call: ToolCall) -> ToolCall:
        number = len(self._call_ids)
        while not call.id or call.id in self._call_ids:
            number += 1
            call = ToolCall(call.name, call.arguments, f"call_{number}")
        self._call_ids.add(call.id)
        return call


def _substance_of(message: Message) -> str:
    if isinstance(message, ModelReply):
        return message.text + "".join([call.name + call.arguments for call in message.tool_calls])
    return message.content if isinstance(message, ToolResult) else message.text


def _bare(message: Message) -> Message:
    return evolve(message, opaque=None) if isinstance(message, ModelReply) else message


def _sendable(call: ToolCall) -> ToolCall:
    try:
        read_arguments(call)
    except Invalid:
        return evolve(call, arguments="{}")
    return call if call.arguments.strip() else evolve(call, arguments="{}")
