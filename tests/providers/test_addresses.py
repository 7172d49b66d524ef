"""Where a request would go, and with which key. Nothing here is sent."""

from pathlib import Path

import pytest

from mas_actors import Refused
from mas_actors.models.http import base_url_of
from mas_compiler import ir
from support.model_server import KEY, KEY_VARIABLE

GEMINI = "https://generativelanguage.googleapis.com/v1beta/models/m1:streamGenerateContent?alt=sse"
USUAL = {
    "openai": ("OPENAI_API_KEY", "https://api.openai.com/v1/chat/completions"),
    "openai_responses": ("OPENAI_API_KEY", "https://api.openai.com/v1/responses"),
    "anthropic": ("ANTHROPIC_API_KEY", "https://api.anthropic.com/v1/messages"),
    "gemini": ("GEMINI_API_KEY", GEMINI),
}


def carries_key(request):
    return any(KEY in value for value in request.headers.values())


async def test_the_vendors_own_host_gets_its_usual_key(api, unsent, monkeypatch):
    variable, url = USUAL[api]
    with pytest.raises(Refused, match=f"provider `Chat` needs a key: set {variable}"):
        await unsent(ir.BuiltInProvider(api))
    monkeypatch.setenv(variable, KEY)
    default = base_url_of(ir.BuiltInProvider(api))
    for base_url in (None, default, default.replace(".com", ".COM:443") + "/"):
        request = await unsent(ir.BuiltInProvider(api, base_url))
        assert (request.url, carries_key(request)) == (url, True)


async def test_no_other_address_gets_the_usual_key(api, unsent, monkeypatch):
    monkeypatch.setenv(USUAL[api][0], KEY)
    default = base_url_of(ir.BuiltInProvider(api))
    others = [default.replace(".com", end) for end in (".com.test", ".com:8443", ".com@host.test")]
    for base_url in (*others, default.replace("https", "http"), "http://localhost:11434/v1"):
        request = await unsent(ir.BuiltInProvider(api, base_url))
        assert not request.headers.keys() & {"authorization", "x-api-key", "x-goog-api-key"}


async def test_gemini_takes_googles_key_too_and_the_environment_comes_first(unsent, monkeypatch):
    monkeypatch.setenv("GOOGLE_API_KEY", KEY)
    Path(".env").write_text("GEMINI_API_KEY=stale")
    assert (await unsent(ir.BuiltInProvider("gemini"))).headers["x-goog-api-key"] == KEY


@pytest.mark.parametrize(
    ("api", "base_url", "path"),
    [
        ("openai", "", "/v1/chat/completions"),
        ("openai", "/openai/?api-version=1", "/openai/chat/completions?api-version=1"),
        ("openai", "/chat/completions?a=%2F", "/chat/completions?a=%2F"),
        ("anthropic", "/v1/", "/v1/messages"),
        ("anthropic", "/anthropic", "/anthropic/v1/messages"),
        ("gemini", "?a=1", "/v1beta/models/m1:streamGenerateContent?a=1&alt=sse"),
    ],
)
async def test_a_base_url_is_taken_as_people_write_it(unsent, api, base_url, path):
    request = await unsent(ir.BuiltInProvider(api, f"http://host.test{base_url}"))
    assert request.url == f"http://host.test{path}"


async def test_a_model_name_cannot_add_to_the_query(unsent):
    request = await unsent(ir.BuiltInProvider("gemini", "http://host.test"), model="m?x=1#")
    assert request.url.query == b"alt=sse"


async def test_azure_gets_its_own_header(unsent):
    provider = ir.BuiltInProvider("openai", "https://a.openai.azure.com/openai/v1", KEY_VARIABLE)
    assert (await unsent(provider)).headers["api-key"] == KEY


async def test_an_address_that_cannot_be_sent_to_is_refused(unsent):
    with pytest.raises(Refused, match="`base_url` that cannot be used"):
        await unsent(ir.BuiltInProvider("openai", "http://300.1.1.1/v1"))
