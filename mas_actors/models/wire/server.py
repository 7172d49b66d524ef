"""Where a built-in provider's requests go, and with which key."""

from functools import lru_cache
from urllib.parse import urlsplit, urlunsplit

import httpx
from attrs import field, frozen

from mas_actors.models.keys import find_key
from mas_compiler import ir


@frozen
class Vendor:
    host: str
    path: str
    key_variables: tuple[str, ...]


_OPENAI = Vendor("api.openai.com", "/v1", ("OPENAI_API_KEY",))
VENDORS: dict[str, Vendor] = {
    "openai": _OPENAI,
    "openai_responses": _OPENAI,
    "anthropic": Vendor("api.anthropic.com", "/v1", ("ANTHROPIC_API_KEY",)),
    "gemini": Vendor(
        "generativelanguage.googleapis.com", "/v1beta", ("GEMINI_API_KEY", "GOOGLE_API_KEY")
    ),
}


def base_url_of(provider: ir.BuiltInProvider | ir.HttpProvider) -> str:
    if isinstance(provider, ir.HttpProvider):
        return provider.base_url
    vendor = VENDORS[provider.type]
    return provider.base_url or f"https://{vendor.host}{vendor.path}"


@frozen
class Server:
    """`is_vendor` is false for a compatible server, which may do less than the vendor's own."""

    base_url: str
    host: str
    is_vendor: bool
    stream: bool
    key: str = field(repr=False)

    @classmethod
    def of(cls, name: str, provider: ir.BuiltInProvider) -> "Server":
        vendor, base_url = VENDORS[provider.type], base_url_of(provider)
        # The parser that will send the request is the one to say where it goes.
        url = httpx.URL(base_url)
        is_vendor = (url.scheme, url.host, url.port) == ("https", vendor.host, None)
        usual = vendor.key_variables if is_vendor else ()
        variables = (provider.key_variable,) if provider.key_variable else usual
        key = find_key(variables, name) if variables else ""
        if url.path == "/":
            base_url = str(address(base_url, vendor.path))
        return cls(base_url, url.host, is_vendor, provider.stream, key)

    def at(self, endpoint: str) -> httpx.URL:
        return _endpoint_at(self.base_url, endpoint)


@lru_cache(maxsize=1024)
def _endpoint_at(base_url: str, endpoint: str) -> httpx.URL:
    """`base_url` may hold the endpoint already, or its first part, such as `/v1`."""
    path = urlsplit(base_url).path.rstrip("/")
    parts = endpoint.split("/")
    held = (n for n in range(len(parts), 0, -1) if path.endswith("/" + "/".join(parts[:n])))
    return address(base_url, "/".join(parts[next(held, 0) :]))


def address(base_url: str, path: str) -> httpx.URL:
    """Either may have a query."""
    base = urlsplit(base_url)
    path, _, query = path.partition("?")
    whole = base.path.rstrip("/") + ("/" + path.lstrip("/") if path else "")
    queries = "&".join(filter(None, (base.query, query)))
    return httpx.URL(urlunsplit((base.scheme, base.netloc, whole, queries, "")))
