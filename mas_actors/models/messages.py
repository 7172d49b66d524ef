"""The protocol between an agent and a model client."""

from decimal import Decimal
from typing import Any, Final, Protocol, TypeAlias

from attrs import frozen

from mas_compiler.json_schema import JsonSchema

MODEL_FAILED: Final = "MAIL-PROVIDER-001"
BAD_REPLY: Final = "MAIL-PROVIDER-002"
REPLY_TOO_LARGE: Final = "MAIL-PROVIDER-003"


@frozen
class UserMessage:
    text: str


@frozen
class ToolCall:
    """`arguments` is JSON text. An `id` that is missing or used twice is replaced."""

    name: str
    arguments: str = "{}"
    id: str = ""


@frozen
class Usage:
    input_tokens: int
    output_tokens: int
    cost: Decimal | None = None


@frozen
class ModelReply:
    """With no tool calls, `text` is the answer. `opaque` is JSON that comes back unchanged."""

    text: str = ""
    tool_calls: tuple[ToolCall, ...] = ()
    usage: Usage | None = None
    opaque: Any = None
    warnings: tuple[str, ...] = ()


@frozen
class ToolResult:
    """`content` is JSON text: the result, or `{"error": …}`."""

    call_id: str
    name: str
    content: str
    is_error: bool = False


Message: TypeAlias = UserMessage | ModelReply | ToolResult


@frozen
class ToolSpec:
    name: str
    description: str
    input_schema: JsonSchema
    output_schema: JsonSchema


@frozen
class ModelRequest:
    """`system` ends with our instructions for the answer, which `output_schema` describes."""

    agent: str
    model: str
    system: str
    messages: tuple[Message, ...]
    tools: tuple[ToolSpec, ...]
    output_schema: JsonSchema


class ModelClient(Protocol):
    async def complete(self, request: ModelRequest) -> ModelReply:
        """Makes one physical request. Retries are the engine's, so that they are counted."""


class ModelError(Exception):
    """A request failed. With `retry_after`, in seconds, the engine may send it again."""

    def __init__(
        self, message: str, *, retry_after: float | None = None, code: str = MODEL_FAILED
    ) -> None:
        super().__init__(message)
        self.retry_after = retry_after
        self.code = code
