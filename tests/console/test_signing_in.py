import asyncio
import socket
import threading
from concurrent.futures import Future
from contextlib import contextmanager
from pathlib import Path

import uvicorn
from playwright.sync_api import expect
from starlette.applications import Starlette
from starlette.responses import HTMLResponse
from starlette.routing import Mount, Route

from mas_actors import Engine, load

# What a page can send to another origin, with whatever the browser holds for that one.
CANCEL = """async (url) => {
    await fetch(url, { method: "POST", mode: "no-cors", credentials: "include" });
    const asked = { method: "POST", credentials: "include", headers: { authorization: "Bearer" } };
    return fetch(url, asked).then(() => "read", () => "blocked");
}"""


@contextmanager
def hosting(make_app, engine=None):
    """Serves an app on a loopback port of its own, in a thread. Gives its URL."""
    listener, ready = socket.create_server(("127.0.0.1", 0)), Future()

    async def serve():
        async with Engine("host.db", **engine or {}) as opened:
            app = await make_app(opened)
            options = {"log_config": None, "lifespan": "off", "timeout_graceful_shutdown": 0}
            server = uvicorn.Server(uvicorn.Config(app, ws="none", **options))
            ready.set_result(server)
            await server.serve([listener])

    thread = threading.Thread(target=lambda: asyncio.run(serve()))
    thread.start()
    server = ready.result(30)
    try:
        yield f"http://127.0.0.1:{listener.getsockname()[1]}"
    finally:
        server.should_exit = True
        thread.join()


async def other_site(engine):
    return Starlette(routes=[Route("/", lambda request: HTMLResponse("<iframe></iframe>"))])


def test_the_token_is_checked_shared_between_tabs_and_never_in_an_address(server, page):
    addresses = []
    page.context.on("request", lambda request: addresses.append(request.url))
    page.goto(server.url)
    page.get_by_label("Token").fill("the-wrong-tokén✓")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_have_text("That is not this server's token.")
    server.sign_in(page, "inbox")

    second = page.context.new_page()
    second.goto(server.url)
    expect(second.get_by_role("heading", name="Runs", exact=True)).to_be_visible()
    second.get_by_role("button", name="Sign out").click()
    expect(page.get_by_label("Token")).to_be_visible()
    assert page.evaluate("sessionStorage.length + localStorage.length") == 0
    assert all(url.startswith(server.url) and "token" not in url for url in addresses)


def test_another_origin_cannot_act_with_the_sign_in_or_frame_the_console(server, page):
    server.start("delivery", "kept", "")
    server.sign_in(page, "runs/kept")
    assert page.context.cookies() == []
    with hosting(other_site) as elsewhere:
        page.goto(elsewhere)
        with page.expect_response(f"{server.url}/v1/runs/kept/cancel") as first:
            assert page.evaluate(CANCEL, f"{server.url}/v1/runs/kept/cancel") == "blocked"
        assert first.value.status == 401
        assert page.evaluate("sessionStorage.length") == 0
        with page.expect_console_message(lambda message: "frame-ancestors" in message.text):
            page.evaluate("url => document.querySelector('iframe').src = url", server.url)
    server.until("kept", "waiting_for_input")


def test_behind_a_hosts_cookie_only_the_console_itself_can_act(page):
    Path("wait.mail").write_text("workflow Wait { input Int output Int sleep 1d finish with 1 }")
    workflow = load("wait.mail")

    async def host(engine):
        await engine.start(workflow, 1, run_id="kept")
        api = engine.asgi(token=None)

        async def guarded(scope, receive, send):
            is_known = (b"cookie", b"staff=yes") in scope["headers"]
            await (api if is_known else HTMLResponse("", 401))(scope, receive, send)

        return Starlette(routes=[Mount("/ops/mas", guarded)])

    with hosting(host, {"workflows": [workflow]}) as url, hosting(other_site) as elsewhere:
        cancel = f"{url}/ops/mas/v1/runs/kept/cancel"
        page.context.add_cookies([{"name": "staff", "value": "yes", "url": url}])
        page.goto(elsewhere)
        with page.expect_response(cancel) as forged:
            page.evaluate(CANCEL, cancel)
        assert forged.value.status == 403

        page.goto(f"{url}/ops/mas#/runs/kept")
        expect(page.locator(".title .status")).to_have_text("Sleeping")
        page.get_by_role("button", name="Cancel run").click()
        page.get_by_role("button", name="Cancel the run").click()
        expect(page.locator(".title .status")).to_have_text("Cancelled")
        page.goto("about:blank")
