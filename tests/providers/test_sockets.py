"""What lies under HTTP: TLS, tunnels, silence, and connections that end."""

import asyncio
import gc
import socket
import ssl
from contextlib import AsyncExitStack, suppress
from datetime import UTC, datetime, timedelta
from itertools import count

import httpx
import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from mas_actors.models.messages import NOTHING_BILLED, UserMessage
from mas_actors.models.wire import client, transport
from mas_actors.models.wire.sockets import open_stream
from support.apis import ApiServer, Turn
from support.model_server import HANG, PATIENCE, answer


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


OK = b"HTTP/1.1 200 OK\r\ncontent-length: 2\r\n\r\n"


@pytest.fixture
async def by_hand(monkeypatch):
    """`post` begins a request. `accept` gives the server's end of the next connection."""
    monkeypatch.setenv("no_proxy", "localhost")
    loop, connections = asyncio.get_running_loop(), transport.Transport()
    async with AsyncExitStack() as stack:
        listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        listener.setblocking(False)
        stack.push_async_callback(connections.close)

        async def exchange(body, may_read):
            url = f"http://localhost:{listener.getsockname()[1]}"
            timeout = {"timeout": {"connect": PATIENCE, "read": PATIENCE}}
            request = httpx.Request("POST", url, content=body, extensions=timeout)
            async with connections.send(request) as response:
                if may_read:
                    await may_read.wait()
                return await response.aread()

        def post(body=b"", may_read=None):
            return asyncio.create_task(exchange(body, may_read))

        async def accept():
            peer, _ = await asyncio.wait_for(loop.sock_accept(listener), PATIENCE)
            stack.enter_context(peer)
            peer.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            await loop.sock_recv(peer, 1024)
            return peer

        yield post, accept


async def is_served_on_a_new_connection(post, accept):
    reply = post()
    (await accept()).send(OK + b"ok")
    return await reply == b"ok"


async def test_a_close_is_noticed_after_a_reply_that_outran_its_reader(by_hand):
    post, accept = by_hand
    may_read = asyncio.Event()
    reply, peer = post(may_read=may_read), await accept()
    for piece in (OK, b"o", b"k"):
        peer.send(piece)
        await asyncio.sleep(0.01)
    may_read.set()
    assert await reply == b"ok"
    peer.close()
    await asyncio.sleep(0.01)
    assert await is_served_on_a_new_connection(post, accept)


@pytest.mark.parametrize("then", ["stalls", "hangs up and drains"])
async def test_a_reply_in_the_middle_of_an_upload_ends_its_connection(by_hand, then):
    post, accept = by_hand
    reply, peer = post(bytes(2**24)), await accept()
    peer.send(OK + b"no")
    assert await reply == b"no"
    if then != "stalls":
        peer.shutdown(socket.SHUT_WR)
        with suppress(ConnectionError):
            while await asyncio.get_running_loop().sock_recv(peer, 2**20):
                pass
    assert await is_served_on_a_new_connection(post, accept)


def resolve_to(monkeypatch, *listeners):
    async def addresses(*_, **__):
        kind = socket.AF_INET, socket.SOCK_STREAM, socket.IPPROTO_TCP, ""
        return [(*kind, listener.getsockname()) for listener in listeners]

    monkeypatch.setattr(asyncio.get_running_loop(), "getaddrinfo", addresses)


async def test_addresses_that_refuse_or_never_answer_are_passed_over(ask, monkeypatch):
    monkeypatch.setenv("no_proxy", "localhost")
    with (
        socket.socket() as refusing,
        socket.create_server(("127.0.0.1", 0), backlog=0) as full,
        socket.create_connection(full.getsockname()),
        ApiServer("openai", Turn("7")) as server,
    ):
        refusing.bind(("127.0.0.1", 0))
        resolve_to(monkeypatch, refusing, full, server.socket)
        server.base_url = server.base_url.replace("127.0.0.1", "localhost")
        assert (await ask(server)).text == "7"


async def test_a_cancellation_at_any_moment_of_connecting_leaves_no_socket(monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        resolve_to(monkeypatch, listener)
        _, port = listener.getsockname()
        for rounds in count():
            opening = asyncio.create_task(open_stream("localhost", port, None, PATIENCE))
            for _ in range(rounds):
                await asyncio.sleep(0)
            if not opening.cancel():
                break
            await asyncio.wait([opening])
        await opening.result().aclose()
    gc.collect()  # A socket that was left open warns, which fails the test.
