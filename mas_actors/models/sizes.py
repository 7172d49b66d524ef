"""How large a message is: in characters, and in tokens at the very most."""

from mas_actors.models.messages import Message, ToolResult, UserMessage

CHARS_PER_TOKEN = 4

# The markers that a provider puts round a message, a call or a tool's definition.
FRAMING_TOKENS = 16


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
