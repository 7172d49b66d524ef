"""Makes a reply of a response's body, whole or streamed, within bounds and without the key."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress
from ssl import SSLError
from typing import Any

import httpx

from mas_actors.models.messages import (
    BAD_REPLY,
    MAX_REPLY_MIB,
    REPLY_TOO_LARGE,
    STREAM_BROKE,
    ModelError,
    ModelReply,
    ModelRequest,
)
from mas_actors.models.wire.dialect import Assembly, Dialect, Json, Unusable
from mas_actors.models.wire.failures import quoted, reported_error
from mas_actors.models.wire.secret import MaskedText, Secret
from mas_actors.models.wire.sse import Event, EventParser
from mas_compiler.jsontext import parse_json

# Each token of a stream comes wrapped in some hundred bytes.
MAX_STREAM_MIB = 64
# httpx lets a TLS error through as it is.
NETWORK_FAULTS = (httpx.HTTPError, SSLError)

_EVENT_STREAM = "text/event-stream"
_MISREADINGS = (Unusable, LookupError, TypeError, AttributeError, RecursionError)


class Reader:
    def __init__(self, dialect: Dialect, secret: Secret) -> None:
        self._dialect = dialect
        self._secret = secret

    async def reply(self, response: httpx.Response, request: ModelRequest) -> ModelReply:
        is_stream = _EVENT_STREAM in response.headers.get("content-type", "")
        if is_stream and (assembly := self._dialect.assembly()):
            return await self._read_stream(response, assembly, request)
        text = await self.text(response)
        try:
            return self._dialect.read(_parsed(text), request)
        except _MISREADINGS as error:
            raise _unusable(error, text) from None

    async def text(self, response: httpx.Response) -> str:
        content = b"".join([chunk async for chunk in _bounded(response, MAX_REPLY_MIB)])
        return self._secret.masked(content.decode("utf-8-sig", "replace"))

    def cause(self, error: Exception) -> str:
        return self._secret.masked(str(error) or type(error).__name__)

    async def _read_stream(
        self, response: httpx.Response, assembly: Assembly, request: ModelRequest
    ) -> ModelReply:
        heard = MaskedText(self._secret, request.on_text)
        async with aclosing(_events(response)) as events:
            try:
                await self._assemble(events, assembly, heard)
            except NETWORK_FAULTS as error:
                raise _broken(self.cause(error)) from None
            finally:
                heard.flush()
            # Only a connection that was read to its end can be used again.
            with suppress(*NETWORK_FAULTS, TimeoutError):
                async with asyncio.timeout(1):
                    async for _ in events:
                        pass
        return self._reply_in(assembly, request)

    def _reply_in(self, assembly: Assembly, request: ModelRequest) -> ModelReply:
        body = None
        try:
            body = self._secret.masked_within(assembly.body())
            if body is None:
                raise _broken("it ended before the reply did")
            _check_size(len(repr(body)), MAX_REPLY_MIB)
            return self._dialect.read(body, request)
        except _MISREADINGS as error:
            raise _unusable(error, body or "a stream") from None

    async def _assemble(
        self, events: AsyncGenerator[Event], assembly: Assembly, heard: MaskedText
    ) -> None:
        size = 0
        async for name, unmasked in events:
            data = self._secret.masked(unmasked)
            if data == "[DONE]":
                return
            if (content := _content_of(name, data)) is None:
                continue
            try:
                piece = assembly.add(content)
                size += len(piece.encode(errors="replace"))
            except _MISREADINGS as error:
                raise _unusable(error, data) from None
            _check_size(size, MAX_REPLY_MIB)
            if piece:
                heard.add(piece)
            if assembly.ended:
                return


def _content_of(name: str, data: str) -> Json | None:
    """`None` for an event that only keeps the connection alive."""
    try:
        content = parse_json(data)
    except ValueError:
        if data and name == "message":
            raise _broken(f"an event is not JSON: {quoted(data, 300)}") from None
        content = None
    if not isinstance(content, dict):
        if name == "error":
            raise reported_error(data, STREAM_BROKE)
        return None
    if content.get("error") or "error" in (name, content.get("type")):
        raise reported_error(content.get("error") or content, STREAM_BROKE)
    return content


async def _events(response: httpx.Response) -> AsyncGenerator[Event]:
    parser = EventParser()
    async for chunk in _bounded(response, MAX_STREAM_MIB):
        for event in parser.feed(chunk):
            yield event
    for event in parser.finish():
        yield event


async def _bounded(response: httpx.Response, most_mib: int) -> AsyncGenerator[bytes]:
    size = 0
    async for chunk in response.aiter_bytes():
        size += len(chunk)
        _check_size(size, most_mib)
        yield chunk


def _check_size(size: int, most_mib: int) -> None:
    if size > most_mib * 2**20:
        raise ModelError(f"the reply is larger than {most_mib} MiB", code=REPLY_TOO_LARGE)


def _parsed(text: str) -> Any:
    try:
        return parse_json(text)
    except ValueError as error:
        raise Unusable(f"it is not JSON ({error})") from None


def _unusable(error: Exception, reply: object) -> ModelError:
    problem = error if isinstance(error, Unusable) else "it is not in this API's form"
    return ModelError(f"cannot use the reply: {problem}: {quoted(reply, 300)}", code=BAD_REPLY)


def _broken(cause: str) -> ModelError:
    return ModelError(f"the stream broke: {cause}", retry_after=0, code=STREAM_BROKE)
