"""What an API must supply to the client. A dialect does no I/O."""

from collections.abc import Mapping
from typing import Any, Protocol, TypeAlias

import httpx
import orjson
from attrs import frozen

from mas_actors.models.messages import ModelReply, ModelRequest, ToolCall, Usage, is_count

Json: TypeAlias = dict[str, Any]


@frozen
class Post:
    url: httpx.URL
    headers: Mapping[str, str]
    body: Json


class Assembly(Protocol):
    """Joins a stream's events into the body that would have come without streaming."""

    ended: bool

    def add(self, event: Json) -> str:
        """Returns the text that the event adds to the reply."""

    def body(self) -> Json | None:
        """`None` if the stream has not told how the reply finished."""


class Dialect(Protocol):
    def post(self, request: ModelRequest) -> Post: ...

    def assembly(self) -> Assembly | None:
        """`None` if it cannot read streams."""

    def read(self, body: Any, request: ModelRequest) -> ModelReply:
        """May trust the body's shape: the client reports a wrong one."""


class Unusable(Exception):
    """What is wrong with a reply. The client adds the reply's beginning."""


def merged(body: Mapping[str, Any], changes: Mapping[str, Any]) -> Json:
    """A JSON merge patch: objects merge, null removes a member, and anything else replaces."""
    result = dict(body)
    for key, change in changes.items():
        if change is None:
            result.pop(key, None)
        elif isinstance(change, Mapping):
            inner = result.get(key)
            result[key] = merged(inner if isinstance(inner, dict) else {}, change)
        else:
            result[key] = change
    return result


def present(**members: Any) -> Json:
    return {key: value for key, value in members.items() if value is not None}


def without(members: Json, *keys: str) -> Json:
    return {key: value for key, value in members.items() if key not in keys and value is not None}


def arguments_object(call: ToolCall) -> Any:
    """Python reads JSON that servers refuse, such as half a surrogate pair."""
    try:
        orjson.loads(call.arguments)
    except ValueError:
        return {}
    return orjson.Fragment(call.arguments)


def usage_of(input_tokens: Any, output_tokens: Any, **parts: Any) -> Usage | None:
    """Counts that are missing or make no sense leave the usage unknown."""
    counts = {"input_tokens": input_tokens, "output_tokens": output_tokens} | present(**parts)
    return Usage(**counts) if all(map(is_count, counts.values())) else None
