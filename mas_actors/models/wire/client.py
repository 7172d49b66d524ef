"""The one path that every HTTP model request takes."""

from contextlib import suppress

import httpx

from mas_actors.models.messages import NOTHING_BILLED, ModelError, ModelReply, ModelRequest
from mas_actors.models.wire.dialect import Dialect, Post
from mas_actors.models.wire.failures import status_error
from mas_actors.models.wire.reading import NETWORK_FAULTS, Reader
from mas_actors.models.wire.secret import Secret
from mas_actors.models.wire.transport import Transport
from mas_compiler.jsontext import encode_json

SILENCE_SECONDS = 600

_NEVER_SENT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError)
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
        self._reader = Reader(dialect, Secret(key))
        self._transport = transport
        self._timeout = httpx.Timeout(None if patient else SILENCE_SECONDS, connect=10).as_dict()

    async def complete(self, request: ModelRequest) -> ModelReply:
        post = self._dialect.post(request)
        try:
            async with self._transport.send(self._request_for(post)) as response:
                if not response.is_success:
                    raise await self._status_error(response)
                return await self._reader.reply(response, request)
        except NETWORK_FAULTS as error:
            where = f"{post.url.scheme}://{post.url.netloc.decode()}"
            usage = NOTHING_BILLED if isinstance(error, _NEVER_SENT) else None
            message = f"no reply from {where}: {self._reader.cause(error)}"
            raise ModelError(message, retry_after=0, usage=usage) from None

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
        with suppress(*NETWORK_FAULTS, ModelError):  # The status says enough without it.
            text = await self._reader.text(response)
        lacks_key = response.status_code in (401, 403) and not self._has_key
        return status_error(response, text, _NO_KEY if lacks_key else "")
