"""What a client may send, and how each line is read and written."""

from collections.abc import Mapping
from typing import Any, TypeAlias

from attrs import frozen

from mas_actors.errors import Malformed
from mas_actors.integration.pipes import MAX_LINE_BYTES
from mas_actors.submission import check_text
from mas_compiler.diagnostics import listing
from mas_compiler.jsontext import encode_json, parse_json
from mas_compiler.text import shorten, storable

VERSION = 1
LONGEST_TEXT = 2**16


class Unusable(Exception):
    """A line that cannot be acted on."""


class TooLong(Exception):
    """A message that no line can hold."""


@frozen
class Handshake:
    protocol_version: object


@frozen
class Load:
    load_id: str
    path: object


@frozen
class Run:
    """Whatever is wrong with the other members is that execution's own `run_error`."""

    execution_id: str
    path: object
    input: object
    provider: object
    provider_config: object


@frozen
class ToolResponse:
    request_id: str
    output: object


@frozen
class ToolFailure:
    request_id: str
    error: str


@frozen
class Cancel:
    execution_id: str


Message: TypeAlias = Handshake | Load | Run | ToolResponse | ToolFailure | Cancel

_TYPES = ("handshake", "load", "run", "tool_response", "tool_error", "cancel")


def decode(line: bytes) -> Message | None:
    """`None` for a blank line. Raises `Unusable`. Members that it does not know are ignored."""
    if len(line) > MAX_LINE_BYTES:
        raise Unusable("the line is longer than 4 MiB")
    try:
        text = line.decode("utf-8-sig")
        if not text.strip():
            return None
        members = parse_json(text)
    except UnicodeDecodeError as error:
        raise Unusable(f"the line is not UTF-8, at byte {error.start + 1}") from None
    except ValueError as error:
        raise Unusable(f"the line is not valid JSON: {error}") from None
    if not isinstance(members, dict):
        raise Unusable("a message is a JSON object with a `type`")
    return _message(members)


def encode(type_: str, members: Mapping[str, object]) -> bytes:
    """Raises `TooLong`."""
    line = encode_json({"type": type_, **members})
    if len(line) > MAX_LINE_BYTES:
        raise TooLong(f"the `{type_}` message would be longer than 4 MiB")
    return line + b"\n"


def fitted(text: object, most: int = LONGEST_TEXT) -> str:
    """A reason or an error, which may quote anything, as text that a line can hold."""
    return storable(shorten(str(text), most))


def _message(members: dict[str, Any]) -> Message:
    get = members.get
    match get("type"):
        case "handshake":
            return Handshake(get("protocol_version"))
        case "load":
            return Load(_id(members, "load_id"), get("path"))
        case "run":
            given = {} if get("input") is None else get("input")
            execution_id = _id(members, "execution_id")
            return Run(execution_id, get("path"), given, get("provider"), get("provider_config"))
        case "tool_response":
            return ToolResponse(_id(members, "request_id"), get("output"))
        case "tool_error":
            return ToolFailure(_id(members, "request_id"), fitted(get("error") or ""))
        case "cancel":
            return Cancel(_id(members, "execution_id"))
        case None:
            raise Unusable(f"the message has no `type`; the types are {listing(_TYPES)}")
        case other:
            raise Unusable(f"unknown type `{fitted(other, 80)}`; the types are {listing(_TYPES)}")


def _id(members: dict[str, Any], name: str) -> str:
    given: str = members.get(name) or ""
    try:
        check_text(**{name: given})
    except Malformed as malformed:
        raise Unusable(f"in a `{members['type']}` message, {malformed.message}") from None
    return given
