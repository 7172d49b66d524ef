"""The protocol between an agent and a model client."""

from decimal import Decimal
from typing import Any, Final, Protocol, TypeAlias

from attrs import field, frozen
from attrs.validators import instance_of

from mas_compiler import ir
from mas_compiler.json_schema import JsonSchema
from mas_compiler.values import Checker

MODEL_FAILED: Final = "MAIL-PROVIDER-001"
BAD_REPLY: Final = "MAIL-PROVIDER-002"
REPLY_TOO_LARGE: Final = "MAIL-PROVIDER-003"

_check_cost = Checker({}).check_for(ir.Nullable(ir.DECIMAL))


def _exact(cost: Decimal | float | str | None) -> Decimal | None:
    exact: Decimal | None = _check_cost(cost)
    return exact


@frozen
class UserMessage:
    text: str


@frozen
class ToolCall:
    """`arguments` is JSON text. An `id` that is missing or used twice is replaced."""

    name: str = field(validator=instance_of(str))
    arguments: str = field(default="{}", validator=instance_of(str))
    id: str = field(default="", validator=instance_of(str))


@frozen
class Usage:
    input_tokens: int = field(validator=instance_of(int))
    output_tokens: int = field(validator=instance_of(int))
    cost: Decimal | None = field(default=None, converter=_exact)


@frozen
class ModelReply:
    """With no tool calls, `text` is the answer. `opaque` is JSON that comes back unchanged."""

    # SDKs give `None` as the text beside tool calls.
    text: str = field(default="", validator=instance_of(str | None))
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
