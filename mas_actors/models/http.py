"""HTTP providers, on one httpx client for the whole engine."""

import re
from functools import cached_property

import httpx

from mas_actors import errors
from mas_actors.models.keys import find_key
from mas_actors.models.messages import (
    REPLY_TOO_LARGE,
    ModelClient,
    ModelError,
    ModelReply,
    ModelRequest,
)
from mas_actors.models.reply_reader import ReplyReader
from mas_actors.models.request_template import render_body
from mas_compiler import ir
from mas_compiler.jsontext import encode_json
from mas_compiler.text import shorten

MAX_REPLY_BYTES = 4 * 2**20
LONGEST_RETRY_AFTER = 60.0

# Shorter keys are placeholders for local servers, and masking them would garble messages.
_SHORTEST_SECRET = 8
_TIMEOUT = httpx.Timeout(600, connect=10, pool=None)
_WORTH_RETRYING = {408, 409, 429, *range(500, 600)}
# A compressed reply could swell past the size limit before it is measured.
_HEADERS = {"content-type": "application/json", "accept-encoding": "identity"}


class Transport:
    @cached_property
    def client(self) -> httpx.AsyncClient:
        # Runs have their own caps on concurrency; a second queue here would only hide waits.
        limits = httpx.Limits(max_connections=None, max_keepalive_connections=20)
        return httpx.AsyncClient(timeout=_TIMEOUT, limits=limits)

    async def close(self) -> None:
        if "client" in vars(self):
            await self.client.aclose()


def connect(
    name: str, provider: ir.BuiltInProvider | ir.HttpProvider, transport: Transport
) -> ModelClient:
    """Raises `Refused` if the provider's key is missing."""
    if isinstance(provider, ir.BuiltInProvider):
        raise errors.Refused(errors.CANNOT_RUN, f"this version cannot reach `{provider.type}`")
    return HttpModel(provider, find_key(provider.key_variable, name), transport)


def base_url_of(provider: ir.BuiltInProvider | ir.HttpProvider) -> str:
    if isinstance(provider, ir.HttpProvider):
        return provider.base_url
    return provider.base_url or _VENDORS[provider.type]


_VENDORS = {
    "openai": "https://api.openai.com/v1",
    "openai_responses": "https://api.openai.com/v1",
    "anthropic": "https://api.anthropic.com/v1",
    "gemini": "https://generativelanguage.googleapis.com/v1beta",
}


class HttpModel:
    def __init__(self, provider: ir.HttpProvider, key: str, transport: Transport) -> None:
        self._provider = provider
        self._secret = _spellings(key) if len(key) >= _SHORTEST_SECRET else None
        self._client = transport.client
        self._reader = ReplyReader(provider.response)
        slash = "/" if provider.path and not provider.path.startswith("?") else ""
        self._url = provider.base_url.rstrip("/") + slash + provider.path.lstrip("/")
        variables = {"api_key": key, "base_url": provider.base_url}
        self._headers = _HEADERS | {
            header.name.lower(): "".join(
                variables[part.name] if isinstance(part, ir.Placeholder) else str(part.value)
                for part in header.parts
            ).strip()
            for header in provider.headers
        }

    async def complete(self, request: ModelRequest) -> ModelReply:
        body = encode_json(render_body(self._provider.body, request))
        try:
            async with self._client.stream(
                "POST", self._url, content=body, headers=self._headers
            ) as response:
                text = self._masked(await _read_text(response))
        except httpx.HTTPError as error:
            cause = self._masked(str(error) or type(error).__name__)
            message = f"no reply from {self._provider.base_url}: {cause}"
            raise ModelError(message, retry_after=0) from None
        if not response.is_success:
            message = f"HTTP {response.status_code}: {shorten(text.strip(), 500)!r}"
            raise ModelError(message, retry_after=_retry_after(response))
        return self._reader.read(text)

    def _masked(self, text: str) -> str:
        """Servers quote a key that they refuse, and what they say is journaled."""
        return self._secret.sub("[key]", text) if self._secret else text


def _spellings(key: str) -> re.Pattern[str]:
    """JSON writers escape some of what keys hold, such as `/` and `+`."""
    parts = (c if c.isalnum() else rf"(?:\\?{re.escape(c)}|(?i:\\u{ord(c):04x}))" for c in key)
    return re.compile("".join(parts))


async def _read_text(response: httpx.Response) -> str:
    content = bytearray()
    async for chunk in response.aiter_bytes():
        content += chunk
        if len(content) > MAX_REPLY_BYTES:
            raise ModelError("the reply is larger than 4 MiB", code=REPLY_TOO_LARGE)
    return content.decode("utf-8-sig", "replace")


def _retry_after(response: httpx.Response) -> float | None:
    if response.status_code not in _WORTH_RETRYING:
        return None
    seconds = response.headers.get("retry-after", "")
    return min(float(seconds), LONGEST_RETRY_AFTER) if seconds.isdecimal() else 0
