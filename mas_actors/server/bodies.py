"""What requests hold. The same classes are checked against, and published in OpenAPI."""

from collections.abc import Callable
from typing import Any, Literal, TypeVar

from attrs import Factory, frozen
from starlette.requests import Request

from mas_actors import errors
from mas_actors.operations import NOTHING
from mas_compiler.builder.annotations import TypeMapper, fields_of
from mas_compiler.jsontext import parse_json
from mas_compiler.values import Checker, Invalid

MAX_BODY_BYTES = 4 * 2**20

T = TypeVar("T")


class TooLarge(Exception):
    pass


@frozen
class NewRun:
    workflow: str
    input: Any
    id: str | None = None
    labels: Any = None


@frozen
class Response:
    value: Any
    path: str | None = None
    key: str | None = None
    by: str | None = None


@frozen
class Resolution:
    action: Literal["output", "retry", "fail"]
    path: str | None = None
    output: Any = NOTHING
    force: bool | None = None
    seq: int | None = None
    by: str | None = None


@frozen
class Signal:
    name: str
    value: Any
    key: str | None = None


@frozen
class Resumption:
    limits: Any = Factory(dict)


def reader_of(cls: type[T]) -> Callable[[bytes], T]:
    mapper = TypeMapper()
    type_ = mapper.type_of(cls)
    check = Checker(mapper.types, closed=True).check_for(type_)
    payloads = {field.name for field in fields_of(cls) or () if field.annotation is Any}

    def read(content: bytes) -> T:
        try:
            body = parse_json(content.decode("utf-8-sig") or "{}")
            # Payloads go on as they were written, to be checked against their own types.
            carried = body.keys() & payloads if isinstance(body, dict) else set()
            members = check(body | dict.fromkeys(carried) if carried else body)
        except (ValueError, Invalid) as error:
            raise errors.Malformed(errors.INVALID, f"the body is invalid: {error}") from None
        return cls(**members | {name: body[name] for name in carried})

    return read


async def content_of(request: Request) -> bytes:
    """A body that says it is too large is refused unread, and any other as soon as it is."""
    declared = request.headers.get("content-length", "")
    if declared.isdecimal() and (len(declared) > 12 or int(declared) > MAX_BODY_BYTES):
        raise TooLarge
    content = bytearray()
    async for chunk in request.stream():
        content += chunk
        if len(content) > MAX_BODY_BYTES:
            raise TooLarge
    return bytes(content)
