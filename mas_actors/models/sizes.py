"""How large a message is: in characters, and in tokens at the very most."""

from math import inf

from attrs import define

from mas_actors.models.messages import Message, ToolResult, UserMessage

CHARS_PER_TOKEN = 4

# The markers that a provider puts round a message, a call or a tool's definition.
FRAMING_TOKENS = 16
# What a provider hides may differ from one agent to the next, as with their tools.
LEAST_DOUBT = 4096


@define
class Unseen:
    """The tokens of a model's bills that are in no message, as far as an engine knows them.

    declared:      at most, in its `options` and its provider's template
    instructions:  at most, in what its API is known to add for tools or a schema
    doubt:         any number more until the first reply, where a gateway may add a prompt
    hidden:        how many more its bills have shown
    smallest_bill: a prompt that is hidden in every request can be no larger
    is_erratic:    it has billed past every bound, as by ignoring the output limit
    """

    declared: int = 0
    instructions: int = 0
    doubt: float = 0
    hidden: int = 0
    smallest_bill: int = 0
    is_erratic: bool = False

    @property
    def is_unbounded(self) -> bool:
        return self.is_erratic or self.doubt == inf

    @property
    def concealed(self) -> int:
        """A long prompt's bound has slack, in which more could hide than the bills have shown."""
        return max(LEAST_DOUBT, self.smallest_bill - self.hidden)


def chars_in(message: Message) -> int:
    if isinstance(message, ToolResult):
        return len(message.content)
    if isinstance(message, UserMessage):
        return len(message.text)
    return len(message.text) + sum([len(c.name + c.arguments) for c in message.tool_calls])


def most_tokens_in(message: Message) -> int:
    if isinstance(message, ToolResult):
        return most_tokens(message.content) + most_tokens(message.name + message.call_id)
    if isinstance(message, UserMessage):
        return most_tokens(message.text)
    in_calls = [most_tokens(call.name + call.arguments + call.id) for call in message.tool_calls]
    return most_tokens(message.text) + sum(in_calls)


def most_tokens(text: str) -> int:
    """No tokenizer makes more than one token of a byte."""
    size = len(text) if text.isascii() else len(text.encode(errors="replace"))
    return FRAMING_TOKENS + size
