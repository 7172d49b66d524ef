"""Makes the client for a provider that is reached over HTTP."""

from collections.abc import Callable

import httpx

from mas_actors.errors import Refused
from mas_actors.models.keys import BAD_SETTING, find_key
from mas_actors.models.messages import ModelClient
from mas_actors.models.wire.anthropic import Anthropic
from mas_actors.models.wire.chat import Chat
from mas_actors.models.wire.client import HttpModel
from mas_actors.models.wire.dialect import Dialect
from mas_actors.models.wire.gemini import Gemini
from mas_actors.models.wire.responses import Responses
from mas_actors.models.wire.server import Server, base_url_of
from mas_actors.models.wire.template import Template
from mas_actors.models.wire.transport import Transport
from mas_compiler import ir

__all__ = ["Transport", "base_url_of", "connect"]

_DIALECTS: dict[str, Callable[[Server], Dialect]] = {
    "openai": Chat,
    "openai_responses": Responses,
    "anthropic": Anthropic,
    "gemini": Gemini,
}


def connect(
    name: str, provider: ir.BuiltInProvider | ir.HttpProvider, transport: Transport
) -> ModelClient:
    """Raises `Refused` if the provider's key is missing."""
    dialect: Dialect
    try:
        if isinstance(provider, ir.HttpProvider):
            key = find_key([provider.key_variable], name)
            dialect = Template(provider, key)
        else:
            server = Server.of(name, provider)
            key, dialect = server.key, _DIALECTS[provider.type](server)
    except (httpx.InvalidURL, UnicodeError) as error:
        message = f"provider `{name}` has a `base_url` that cannot be used: {error}"
        raise Refused(BAD_SETTING, message) from None
    return HttpModel(dialect, key, transport, patient=provider.timeout is not None)
