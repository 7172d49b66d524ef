"""The protocol between an agent and a model client."""

from collections.abc import Callable, Mapping
from decimal import Decimal
from typing import Any, Final, Protocol, TypeAlias

from attrs import Factory, field, frozen

from mas_compiler import ir
from mas_compiler.json_schema import JsonSchema
from mas_compiler.values import Checker

MODEL_FAILED: Final = "MAIL-PROVIDER-001"
BAD_REPLY: Final = "MAIL-PROVIDER-002"
REPLY_TOO_LARGE: Final = "MAIL-PROVIDER-003"
MODEL_REFUSED: Final = "MAIL-PROVIDER-004"
CUT_OFF: Final = "MAIL-PROVIDER-005"
STREAM_BROKE: Final = "MAIL-PROVIDER-006"

# Where an output limit is needed, for a cap or by the API, and the agent declares none.
DEFAULT_MAX_TOKENS: Final = 8192

MAX_REPLY_MIB = 4
# Sums of counts must still fit the journal's 64 bits.
MAX_TOKEN_COUNT = 2**40

_check_cost = Checker({}).check_for(ir.DECIMAL)


def _exact(cost: Decimal | float | str | None) -> Decimal | None:
    return None if cost is None else Decimal(_check_cost(cost))


@frozen
class UserMessage:
    """A repair asks for another answer. Any other begins an activation."""

    text: str
    is_repair: bool = False


@frozen
class ToolCall:
    """`arguments` is JSON text. An `id` that is missing or used twice is replaced."""

    name: str
    arguments: str = "{}"
    id: str = ""


@frozen
class Usage:
    """Input counts the tokens read from a cache and written to it. Output counts reasoning."""

    input_tokens: int
    output_tokens: int
    cost: Decimal | None = field(default=None, converter=_exact)
    cached_tokens: int = 0
    cache_write_tokens: int = 0
    reasoning_tokens: int = 0


def is_count(tokens: object) -> bool:
    return type(tokens) is int and 0 <= tokens <= MAX_TOKEN_COUNT


NOTHING_BILLED: Final = Usage(0, 0)


@frozen
class ModelReply:
    """With no tool calls, `text` is the answer.

    `opaque` is JSON that comes back unchanged, to the model that gave it and to no other.
    `id`, `model` and `finish_reason` are the provider's own words, for traces.
    """

    text: str = ""
    tool_calls: tuple[ToolCall, ...] = ()
    usage: Usage | None = None
    opaque: Any = None
    warnings: tuple[str, ...] = ()
    id: str | None = None
    model: str | None = None
    finish_reason: str | None = None


@frozen
class ToolResult:
    """`content` is JSON text: the result, or `{"error": …}`."""

    call_id: str
    name: str
    content: str
    is_error: bool = False


Message: TypeAlias = UserMessage | ModelReply | ToolResult


def begins_activation(message: Message) -> bool:
    return isinstance(message, UserMessage) and not message.is_repair


@frozen
class ToolSpec:
    name: str
    description: str
    input_schema: JsonSchema
    output_schema: JsonSchema


def _unheard(text: str) -> None:
    pass


@frozen
class ModelRequest:
    """`system` ends with our instructions for the answer, which `output_schema` describes.

    max_tokens:    a client must pass it on, or caps on tokens and cost cannot hold
    options:       the agent's own members for the request's body
    withheld:      tools that earlier turns could call, and this one may not
    edited_before: what came before each reply up to this index has changed since it was given
    on_text:       takes each piece of the reply's text as it arrives
    """

    agent: str
    model: str
    system: str
    messages: tuple[Message, ...]
    tools: tuple[ToolSpec, ...]
    output_schema: JsonSchema
    max_tokens: int | None = None
    temperature: float | None = None
    options: Mapping[str, Any] = Factory(dict)
    withheld: tuple[ToolSpec, ...] = ()
    edited_before: int = 0
    on_text: Callable[[str], None] = field(default=_unheard, eq=False, repr=False)


class ModelClient(Protocol):
    async def complete(self, request: ModelRequest) -> ModelReply:
        """Makes one physical request. Retries are the engine's, so that they are counted."""


class ModelError(Exception):
    """A request failed. With `retry_after`, in seconds, the engine may send it again.

    Without `usage`, nobody knows what was billed, and all that was reserved stays charged.
    """

    def __init__(
        self,
        message: str,
        *,
        retry_after: float | None = None,
        code: str = MODEL_FAILED,
        usage: Usage | None = None,
    ) -> None:
        super().__init__(message)
        self.retry_after = retry_after
        self.code = code
        self.usage = usage
