"""Model providers. An HTTP provider is a request template and selectors for the reply."""

from typing import Literal, TypeAlias

from attrs import frozen

from mas_compiler.ir.expressions import Constant, Number
from mas_compiler.ir.part import Part

Api: TypeAlias = Literal["openai", "openai_responses", "anthropic", "gemini"]
Role: TypeAlias = Literal["system", "user", "assistant", "tool_result"]


@frozen
class Placeholder(Part):
    kind = "placeholder"
    name: str


@frozen
class Entry(Part):
    key: str
    value: "Template"


@frozen
class Object(Part):
    kind = "object"
    entries: tuple[Entry, ...] = ()


@frozen
class Array(Part):
    kind = "array"
    items: tuple["Template", ...] = ()


@frozen
class Repeat(Part):
    """`$tools {…}` or `$calls {…}`. With `spread`, the objects join the enclosing array."""

    kind = "repeat"
    over: str
    each: Object
    spread: bool = False


@frozen
class IfText(Part):
    """`?$text {…}`: in an array, an object that is there only when the message has text."""

    kind = "if_text"
    body: Object


@frozen
class MessageForm(Part):
    role: Role
    body: Object


@frozen
class Messages(Part):
    kind = "messages"
    forms: tuple[MessageForm, ...]


Template: TypeAlias = Constant | Number | Placeholder | Object | Array | Repeat | IfText | Messages


@frozen
class Header(Part):
    name: str
    parts: tuple[Constant | Placeholder, ...]


@frozen
class Selector(Part):
    path: str


@frozen
class FinishReason(Part):
    at: Selector
    stop: str | None = None
    tool_calls: str | None = None


@frozen
class CallSelectors(Part):
    at: Selector
    tool_name: Selector
    args: Selector
    id: Selector | None = None


@frozen
class UsageSelectors(Part):
    """`input` counts cached tokens too, and `output` reasoning."""

    input: Selector
    output: Selector
    cached: Selector | None = None


@frozen
class Response(Part):
    text: Selector | None = None
    tool_calls: CallSelectors | None = None
    finish_reason: FinishReason | None = None
    usage: UsageSelectors | None = None


@frozen(kw_only=True)
class Paced(Part):
    """How one worker treats a provider, over all of its runs. `timeout` is for one request."""

    concurrency: int | None = None
    requests_per_minute: int | None = None
    tokens_per_minute: int | None = None
    retry: int | None = None
    timeout: str | None = None


@frozen
class BuiltInProvider(Paced):
    """Without `base_url`, the vendor's own host, and there alone its usual key variable."""

    kind = "built_in"
    type: Api
    base_url: str | None = None
    key_variable: str | None = None
    stream: bool = True


@frozen
class HttpProvider(Paced):
    """`key_variable` names an environment variable: a key has no place in a document."""

    kind = "http"
    base_url: str
    key_variable: str
    path: str
    body: Object
    response: Response
    headers: tuple[Header, ...] = ()


@frozen
class SimulatedProvider(Paced):
    kind = "simulated"


@frozen
class HostProvider(Paced):
    """A model client that the host binds by this provider's name."""

    kind = "host"


Provider: TypeAlias = BuiltInProvider | HttpProvider | SimulatedProvider | HostProvider
