"""The bytes under httpcore, on plain asyncio.

Its own streams open a cancel scope for every read and write, and stop and start watching the socket
each time.
"""

import asyncio
import ssl
from ipaddress import ip_address
from typing import Any, cast

import httpcore
from anyio import BrokenResourceError, EndOfStream
from anyio.abc import ByteStream
from anyio.streams.tls import TLSStream

from mas_actors.latch import Latch
from mas_actors.models.wire.dialling import dial

_FAULTS = (OSError, BrokenResourceError, EndOfStream)


class _Socket(asyncio.Protocol, ByteStream):
    def __init__(self) -> None:
        self._received = b""
        self._has_ended = False
        self._error: Exception | None = None
        self._news = Latch()

    @property
    def is_readable(self) -> bool:
        return bool(self._received) or self._has_ended

    @property
    def is_still_sending(self) -> bool:
        return self._transport.get_write_buffer_size() > 0

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)

    def data_received(self, data: bytes) -> None:
        if self._received:
            self._transport.pause_reading()
        self._received += data
        self._news.open()

    def eof_received(self) -> None:
        # Left to close by itself once an upload has drained, a transport fails in a later `abort`.
        self._transport.abort()
        self.connection_lost(None)

    def give_up(self) -> None:
        self.connection_lost(httpcore.ReadTimeout())

    def connection_lost(self, exc: Exception | None) -> None:
        self._has_ended, self._error = True, exc
        self._news.open()

    async def receive(self, max_bytes: int = 65536) -> bytes:
        while not self.is_readable:
            await self._news.wait()
        if not self._received:
            raise self._error or EndOfStream
        data, self._received = self._received[:max_bytes], self._received[max_bytes:]
        if not self._received:
            self._transport.resume_reading()
        return data

    async def send(self, item: bytes) -> None:
        """It need not wait, as a request is whole in memory. The next read tells of a failure."""
        if not self._has_ended:
            self._transport.write(item)

    async def send_eof(self) -> None:
        self._transport.write_eof()

    async def aclose(self) -> None:
        self._transport.abort()
        await asyncio.sleep(0)  # The loop closes the socket in its next round.


class _Stream(httpcore.AsyncNetworkStream):
    """A request leaves in one piece, when its reply is first asked for."""

    def __init__(self, socket: _Socket, content: ByteStream) -> None:
        self._socket = socket
        self._content = content
        self._unsent = b""

    async def write(self, buffer: bytes, timeout: float | None = None) -> None:
        self._unsent += buffer

    async def read(self, max_bytes: int, timeout: float | None = None) -> bytes:
        timer = timeout and asyncio.get_running_loop().call_later(timeout, self._socket.give_up)
        try:
            if self._unsent:
                request, self._unsent = self._unsent, b""
                await self._content.send(request)
            return await self._content.receive(max_bytes)
        except EndOfStream:
            return b""
        except _FAULTS as error:
            raise httpcore.ReadError(error.__cause__ or error) from None
        finally:
            if timer:
                timer.cancel()

    async def aclose(self) -> None:
        await self._socket.aclose()

    def get_extra_info(self, info: str) -> Any:
        """httpcore drops an idle connection that is readable. One cut short in an upload too."""
        if info == "is_readable":
            return self._socket.is_readable or self._socket.is_still_sending
        return None


async def open_stream(
    host: str, port: int, tls: ssl.SSLContext | None, seconds: float | None
) -> httpcore.AsyncNetworkStream:
    try:
        async with asyncio.timeout(seconds):
            socket = await _connected(host, port)
            return _Stream(socket, await _secured(socket, host, tls) if tls else socket)
    except TimeoutError:
        raise httpcore.ConnectTimeout from None
    except (*_FAULTS, UnicodeError) as error:
        raise httpcore.ConnectError(error) from None


async def _connected(host: str, port: int) -> _Socket:
    loop = asyncio.get_running_loop()
    if _is_address(host):
        _, socket = await loop.create_connection(_Socket, host, port)
    else:
        _, socket = await loop.create_connection(_Socket, sock=await dial(host, port))
    return socket


async def _secured(socket: _Socket, host: str, tls: ssl.SSLContext) -> TLSStream:
    """asyncio's own TLS would keep a quarter of a megabyte for each connection."""
    try:
        return await TLSStream.wrap(
            socket, hostname=host, ssl_context=tls, server_side=False, standard_compatible=False
        )
    except BaseException:
        await socket.aclose()
        raise


def _is_address(host: str) -> bool:
    try:
        ip_address(host)
    except ValueError:
        return False
    return True
