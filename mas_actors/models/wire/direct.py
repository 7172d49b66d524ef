"""An httpx transport of one connection, with no pool or proxy between it and the server."""

import ssl
from collections.abc import AsyncIterator
from typing import Any

import httpcore
import httpx

from mas_actors.models.wire.sockets import open_stream

_IN_HTTPX: dict[type[Exception], type[httpx.TransportError]] = {
    httpcore.ConnectError: httpx.ConnectError,
    httpcore.ConnectTimeout: httpx.ConnectTimeout,
    httpcore.ReadError: httpx.ReadError,
    httpcore.ReadTimeout: httpx.ReadTimeout,
    httpcore.LocalProtocolError: httpx.LocalProtocolError,
    httpcore.RemoteProtocolError: httpx.RemoteProtocolError,
}
_FAULTS = tuple(_IN_HTTPX)


class DirectConnection(httpx.AsyncBaseTransport):
    """For one origin, and one request at a time. It connects again if it must."""

    def __init__(self, tls: ssl.SSLContext | None) -> None:
        self._tls = tls
        self._http: httpcore.AsyncHTTP11Connection | None = None

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        sent = httpcore.Request(
            request.method,
            _in_httpcore(request.url),
            headers=request.headers.raw,
            content=request.stream,
            extensions=request.extensions,
        )
        try:
            http = await self._connected(sent)
            response = await http.handle_async_request(sent)
        except _FAULTS as error:
            raise _in_httpx(error) from None
        body = _Body(response.stream)
        return httpx.Response(response.status, headers=response.headers, stream=body)

    async def aclose(self) -> None:
        if self._http:
            await self._http.aclose()

    async def _connected(self, request: httpcore.Request) -> httpcore.AsyncHTTP11Connection:
        if not self._http or not self._http.is_available() or self._http.has_expired():
            await self.aclose()
            origin, seconds = request.url.origin, request.extensions["timeout"]["connect"]
            stream = await open_stream(origin.host.decode(), origin.port, self._tls, seconds)
            self._http = httpcore.AsyncHTTP11Connection(origin, stream)
        return self._http


class _Body(httpx.AsyncByteStream):
    def __init__(self, stream: Any) -> None:
        self._stream = stream

    async def __aiter__(self) -> AsyncIterator[bytes]:
        try:
            async for chunk in self._stream:
                yield chunk
        except _FAULTS as error:
            raise _in_httpx(error) from None

    async def aclose(self) -> None:
        await self._stream.aclose()


def _in_httpcore(url: httpx.URL) -> httpcore.URL:
    return httpcore.URL(
        scheme=url.raw_scheme, host=url.raw_host, port=url.port, target=url.raw_path
    )


def _in_httpx(error: Exception) -> httpx.TransportError:
    return _IN_HTTPX[type(error)](str(error))
