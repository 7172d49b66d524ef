"""The refund desk as a web app: customers file complaints, and staff decide on them.

Run it with `uv run examples/approval/desk.py`, and open the two addresses that it prints. Stop it
at any point and start it again: every open complaint is still there, and is paid at most once.
"""

import os
import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from html import escape
from pathlib import Path
from urllib.parse import parse_qsl, quote

import uvicorn
from payments import issue_refund, price_order
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response
from starlette.routing import Mount, Route

from mas_actors import Engine, Pending, Refused, load

REFUND = load(Path(__file__).with_name("approval.mail"))
# It stands in for your own sign-in: whoever knows it is staff.
TOKEN = os.environ.get("MAS_TOKEN") or secrets.token_urlsafe(16)
STAFF = f"/staff/{quote(TOKEN, safe='')}"

COMPLAINT_FORM = """
<form method=post>
  <p><label>Order <input name=order_id value=A1001 required></label>
  <p><label>What went wrong? <input name=complaint size=50 required></label>
  <p><button>Ask for a refund</button>
</form>"""

engine = Engine(
    os.environ.get("MAS_DB", "desk.db"), workflows=[REFUND], tools=[price_order, issue_refund]
)


def page(title: str, body: str, status: int = 200) -> HTMLResponse:
    head = f"<!doctype html><meta charset=utf-8><title>{title}</title>"
    style = "<style>body { font-family: system-ui; max-width: 40em; margin: 3em auto }</style>"
    return HTMLResponse(f"{head}{style}<h1>{title}</h1>{body}", status)


async def form_of(request: Request) -> dict[str, str]:
    return dict(parse_qsl((await request.body()).decode(errors="replace")))


async def complain(request: Request) -> Response:
    if request.method != "POST":
        return page("Refunds", COMPLAINT_FORM)
    ticket = await form_of(request)
    # With the order as the run's id, a form that is sent twice cannot be paid twice.
    handle = await engine.submit(REFUND, ticket, run_id=f"refund-{ticket.get('order_id')}")
    return RedirectResponse(f"/refunds/{quote(handle.id)}", 303)


async def progress(request: Request) -> Response:
    run = await engine.show(request.path_params["id"])
    if run.status == "completed":
        return page("Your refund", f"<p>We have refunded {escape(run.output['refunded'])}.")
    if run.status in ("failed", "cancelled"):
        return page("Your refund", "<p>We could not handle this. Please call us.")
    return page("Your refund", "<p>We are looking into it.")


async def inbox(request: Request) -> Response:
    if request.method == "POST":
        form = await form_of(request)
        run_id, path = form.pop("run", ""), form.pop("path", "")
        await engine.respond(run_id, form, path, by="staff")
        return RedirectResponse(STAFF, 303)
    cards = []
    for summary in await engine.runs(status="waiting_for_input", workflow=REFUND.name):
        run = await engine.show(summary.id)
        cards += [card(run.id, question) for question in run.pending if question.kind == "input"]
    return page("Open complaints", "".join(cards) or "<p>There are none.")


def card(run_id: str, question: Pending) -> str:
    return f"""
<form method=post>
  <h2>{escape(question.prompt or "")}</h2>
  <blockquote>{escape(question.context["complaint"])}</blockquote>
  <input type=hidden name=run value="{escape(run_id)}">
  <input type=hidden name=path value="{escape(question.path)}">
  <label>Only part of it: <input name=amount size=8></label>
  <button name=decision value=Approve>Approve</button>
  <button name=decision value=Decline>Decline</button>
</form>"""


async def refused(request: Request, error: Exception) -> Response:
    return page("That did not work", f"<p>{escape(str(error))}", 400)


@asynccontextmanager
async def lifespan(app: Starlette) -> AsyncIterator[None]:
    async with engine:
        yield
        await engine.drain()


app = Starlette(
    routes=[
        Route("/", complain, methods=["GET", "POST"]),
        Route("/refunds/{id:path}", progress),
        Route(STAFF, inbox, methods=["GET", "POST"]),
        Mount("/mas", engine.asgi(token=TOKEN)),
    ],
    exception_handlers={Refused: refused},
    lifespan=lifespan,
)

if __name__ == "__main__":
    port = int(os.environ.get("PORT", "8000"))
    print(f"customers: http://127.0.0.1:{port}/\nstaff:     http://127.0.0.1:{port}{STAFF}")
    uvicorn.run(app, port=port, log_level="warning")
