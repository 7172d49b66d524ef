"""An engine's HTTP connections.

httpx's pool looks at every connection, once for each of them, whenever a request starts or ends.
So each connection here is a transport of its own, and the idle ones wait in a stack.
"""

import asyncio
import ssl
from collections import deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import cached_property
from time import monotonic
from typing import TypeAlias
from urllib.request import getproxies, proxy_bypass

import httpx
from attrs import Factory, define

from mas_actors.models.messages import NOTHING_BILLED, ModelError
from mas_actors.models.wire.direct import DirectConnection

# Many servers close an idle connection after five seconds, and we must not race them.
KEEP_SECONDS = 4
DISTRUST_SECONDS = 60

# Below httpx's client there are no redirects, no cookies and no logging of addresses.
_Connection: TypeAlias = httpx.AsyncBaseTransport


@define
class _Origin:
    """`idle` holds each connection with the time at which it expires, the oldest first."""

    is_secure: bool
    proxy: str | None
    idle: deque[tuple[float, _Connection]] = Factory(deque)
    no_reuse_until: float = 0

    def distrust(self) -> None:
        self.no_reuse_until = monotonic() + DISTRUST_SECONDS

    def has_stale(self) -> bool:
        if not self.idle:
            return False
        expires_at, _ = self.idle[0]
        return not self.no_reuse_until < monotonic() < expires_at


class Transport:
    def __init__(self) -> None:
        self._origins: dict[tuple[str, bytes], _Origin] = {}
        self._connections: set[_Connection] = set()

    @asynccontextmanager
    async def send(self, request: httpx.Request) -> AsyncIterator[httpx.Response]:
        """Sends it once. There is no queue: providers have their own."""
        origin = self._origin(request.url)
        while origin.has_stale():
            await self._discard(origin.idle.popleft()[1])
        connection = origin.idle.pop()[1] if origin.idle else self._new_connection(origin)
        response = None
        try:
            response = await connection.handle_async_request(request)
            if response.headers.get("server") == "llama.cpp":
                origin.distrust()  # After a stream, it drops a connection that it promised to keep.
            yield response
        except (httpx.RemoteProtocolError, httpx.ReadError, httpx.WriteError):
            origin.distrust()  # Its other connections may be dead too, so the retry gets a new one.
            raise
        finally:
            origin.idle.append((monotonic() + KEEP_SECONDS, connection))
            if response:
                await response.aclose()

    async def close(self) -> None:
        self._origins.clear()
        for connection in list(self._connections):
            await self._discard(connection)

    def _origin(self, url: httpx.URL) -> _Origin:
        key = url.scheme, url.netloc
        if key not in self._origins:
            self._origins[key] = _Origin(url.scheme == "https", _proxy_for(url))
        return self._origins[key]

    def _new_connection(self, origin: _Origin) -> _Connection:
        connection: _Connection
        # Our sockets count on how asyncio's own transports close. Others, such as uvloop's, differ.
        is_usual_loop = isinstance(asyncio.get_running_loop(), asyncio.BaseEventLoop)
        try:
            if origin.proxy or not is_usual_loop:
                connection = httpx.AsyncHTTPTransport(self._certificates, proxy=origin.proxy)
            else:
                connection = DirectConnection(self._certificates if origin.is_secure else None)
        except (OSError, ValueError, ImportError, httpx.InvalidURL) as error:
            # The error's own text may quote a proxy's password.
            variables = "HTTP_PROXY, HTTPS_PROXY, ALL_PROXY or SSL_CERT_FILE"
            message = f"cannot use what is in {variables} ({type(error).__name__})"
            raise ModelError(message, usage=NOTHING_BILLED) from None
        self._connections.add(connection)
        return connection

    async def _discard(self, connection: _Connection) -> None:
        await connection.aclose()
        self._connections.discard(connection)

    @cached_property
    def _certificates(self) -> ssl.SSLContext:
        return httpx.create_ssl_context()


def _proxy_for(url: httpx.URL) -> str | None:
    proxies = getproxies()
    proxy = proxies.get(url.scheme) or proxies.get("all")
    if not proxy or proxy_bypass(url.host) or proxy_bypass(url.netloc.decode()):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"
