"""What lies under HTTP: TLS, tunnels, silence, and connections that end."""

import asyncio
import socket
import ssl
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from mas_actors.models.messages import NOTHING_BILLED, UserMessage
from mas_actors.models.wire import client, transport
from support.apis import ApiServer, Turn
from support.model_server import HANG, answer


@pytest.fixture(autouse=True)
def no_connection_expires(monkeypatch):
    monkeypatch.setattr(transport, "KEEP_SECONDS", 600)


@pytest.fixture
def certificate(tmp_path, monkeypatch):
    """A file with a trusted certificate for `localhost`, and its key."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name, day = x509.Name.from_rfc4514_string("CN=localhost"), timedelta(days=1)
    signed = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
        .add_extension(x509.SubjectAlternativeName([x509.DNSName("localhost")]), critical=False)
        .sign(key, hashes.SHA256())
    )
    pem, path = serialization.Encoding.PEM, tmp_path / "localhost.pem"
    secret = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    path.write_bytes(signed.public_bytes(pem) + secret)
    monkeypatch.setenv("SSL_CERT_FILE", str(path))
    monkeypatch.setenv("no_proxy", "127.0.0.1,localhost")
    return path


def secured(server, certificate, host="localhost"):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate)
    server.socket = context.wrap_socket(server.socket, server_side=True)
    server.base_url = server.base_url.replace("http://127.0.0.1", f"https://{host}")
    return server


@pytest.fixture(params=["plain", "TLS"])
def serving(request, certificate):
    def make(*replies, **options):
        server = ApiServer("openai", *replies, keep_alive=True, **options)
        return secured(server, certificate) if request.param == "TLS" else server

    return make


async def test_large_messages_pass_whole_on_one_connection(ask, serving):
    long = "語0123456789" * 60_000
    with serving(answer(long), Turn("7")) as server:
        assert (await ask(server, messages=(UserMessage(long * 5),))).text == long
        assert (await ask(server)).text == "7"
    assert server.requests[0]["messages"][1]["content"] == long * 5
    assert len(server.connections) == 1


async def test_a_connection_that_the_server_closed_while_idle_is_not_used(ask, serving):
    with serving(otherwise=Turn("7")) as server:
        await ask(server)
        server.connections[0].shutdown(socket.SHUT_RDWR)
        await asyncio.sleep(0.01)
        assert (await ask(server)).text == "7"


async def test_a_silent_server_is_given_up_on(failure, serving, monkeypatch):
    monkeypatch.setattr(client, "SILENCE_SECONDS", 0.05)
    with serving(HANG) as server:
        error = await failure(server)
    assert "ReadTimeout" in str(error)
    assert (error.retry_after, error.usage) == (0, None)


async def test_a_certificate_for_another_name_is_refused(failure, certificate):
    with secured(ApiServer("openai"), certificate, host="127.0.0.1") as server:
        error = await failure(server)
    assert "mismatch" in str(error)
    assert (error.usage, server.requests) == (NOTHING_BILLED, [])


async def test_a_certificate_that_nobody_vouches_for_is_refused(failure, certificate, monkeypatch):
    monkeypatch.delenv("SSL_CERT_FILE")
    with secured(ApiServer("openai"), certificate) as server:
        error = await failure(server)
    assert "CERTIFICATE_VERIFY_FAILED" in str(error)
    assert (error.usage, server.requests) == (NOTHING_BILLED, [])


async def test_tls_passes_through_a_proxys_tunnel(ask, certificate, monkeypatch):
    asked, ended = [], asyncio.Event()

    async def relay(reader, writer):
        with suppress(ConnectionError):
            while data := await reader.read(65536):
                writer.write(data)
        writer.close()

    async def tunnel(from_client, to_client):
        asked.append((await from_client.readuntil(b"\r\n\r\n")).split()[:2])
        from_server, to_server = await asyncio.open_connection(*server.server_address)
        to_client.write(b"HTTP/1.1 200 OK\r\n\r\n")
        await asyncio.gather(relay(from_client, to_server), relay(from_server, to_client))
        ended.set()

    async with await asyncio.start_server(tunnel, "127.0.0.1") as proxy:
        monkeypatch.setenv("no_proxy", "")
        monkeypatch.setenv("https_proxy", f"127.0.0.1:{proxy.sockets[0].getsockname()[1]}")
        with secured(ApiServer("openai", Turn("7")), certificate) as server:
            assert (await ask(server)).text == "7"
            await ended.wait()
    assert asked == [[b"CONNECT", b"localhost:%d" % server.server_port]]
