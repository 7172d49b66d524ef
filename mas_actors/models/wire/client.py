"""The one path that every HTTP model request takes."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress
from ssl import SSLError
from typing import Any

import httpx

from mas_actors.models.messages import (
    BAD_REPLY,
    MAX_REPLY_MIB,
    NOTHING_BILLED,
    REPLY_TOO_LARGE,
    STREAM_BROKE,
    ModelError,
    ModelReply,
    ModelRequest,
)
from mas_actors.models.wire.dialect import Assembly, Dialect, Json, Post, Unusable
from mas_actors.models.wire.failures import quoted, reported_error, status_error
from mas_actors.models.wire.secret import MaskedText, Secret
from mas_actors.models.wire.sse import Event, EventParser
from mas_actors.models.wire.transport import Transport
from mas_compiler.jsontext import encode_json, parse_json

# Each token of a stream comes wrapped in some hundred bytes.
MAX_STREAM_MIB = 64
SILENCE_SECONDS = 600

_EVENT_STREAM = "text/event-stream"
# httpx lets a TLS error through as it is.
_NETWORK_FAULTS = (httpx.HTTPError, SSLError)
_NEVER_SENT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError)
_MISREADINGS = (Unusable, LookupError, TypeError, AttributeError, RecursionError)
_NO_KEY = '; no key was sent, so give the provider `api_key env("…")`'
_HEADERS = {
    "content-type": "application/json",
    # A compressed reply could swell past the size limit before it is measured.
    "accept-encoding": "identity",
    "user-agent": "mas-actors",
}


class HttpModel:
    """`patient` leaves it to the caller to give up on a server that is silent."""

    def __init__(self, dialect: Dialect, key: str, transport: Transport, *, patient: bool) -> None:
        self._dialect = dialect
        self._has_key = bool(key)
        self._secret = Secret(key)
        self._transport = transport
        self._timeout = httpx.Timeout(None if patient else SILENCE_SECONDS, connect=10).as_dict()

    async def complete(self, request: ModelRequest) -> ModelReply:
        post = self._dialect.post(request)
        try:
            async with self._transport.send(self._request_for(post)) as response:
                if not response.is_success:
                    raise await self._status_error(response)
                is_stream = _EVENT_STREAM in response.headers.get("content-type", "")
                if is_stream and (assembly := self._dialect.assembly()):
                    return await self._read_stream(response, assembly, request)
                text = await self._text(response)
        except _NETWORK_FAULTS as error:
            where = f"{post.url.scheme}://{post.url.netloc.decode()}"
            usage = NOTHING_BILLED if isinstance(error, _NEVER_SENT) else None
            message = f"no reply from {where}: {self._cause(error)}"
            raise ModelError(message, retry_after=0, usage=usage) from None
        try:
            return self._dialect.read(_parsed(text), request)
        except _MISREADINGS as error:
            raise _unusable(error, text) from None

    def _request_for(self, post: Post) -> httpx.Request:
        """Given `content`, httpx would add the host and the length, at several times the cost."""
        content = encode_json(post.body)
        framing = {"host": post.url.netloc.decode(), "content-length": str(len(content))}
        return httpx.Request(
            "POST",
            post.url,
            headers={**framing, **_HEADERS, **post.headers},
            stream=httpx.ByteStream(content),
            extensions={"timeout": self._timeout},
        )

    async def _status_error(self, response: httpx.Response) -> ModelError:
        text = ""
        with suppress(*_NETWORK_FAULTS, ModelError):  # The status says enough without it.
            text = await self._text(response)
        lacks_key = response.status_code in (401, 403) and not self._has_key
        return status_error(response, text, _NO_KEY if lacks_key else "")

    async def _text(self, response: httpx.Response) -> str:
        content = b"".join([chunk async for chunk in _bounded(response, MAX_REPLY_MIB)])
        return self._secret.masked(content.decode("utf-8-sig", "replace"))

    async def _read_stream(
        self, response: httpx.Response, assembly: Assembly, request: ModelRequest
    ) -> ModelReply:
        heard = MaskedText(self._secret, request.on_text)
        async with aclosing(_events(response)) as events:
            try:
                await self._assemble(events, assembly, heard)
            except _NETWORK_FAULTS as error:
                raise _broken(self._cause(error)) from None
            finally:
                heard.flush()
            # Only a connection that was read to its end can be used again.
            with suppress(*_NETWORK_FAULTS, TimeoutError):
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

    def _cause(self, error: Exception) -> str:
        return self._secret.masked(str(error) or type(error).__name__)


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
