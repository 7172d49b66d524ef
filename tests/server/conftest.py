import asyncio
import socket
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path

import httpx
import pytest
import uvicorn
from starlette.applications import Starlette
from starlette.responses import PlainTextResponse
from starlette.routing import Mount, Route

from mas_actors import Engine, load, tool
from support.served import TOKEN, Client, served

DESK = """
schema Claim { amount: Decimal  note: String optional }
schema Review { approved: Bool  tip: Decimal optional }
tool Pay { input { amount: Decimal  note: String } output { paid: Decimal } }
workflow Desk {
  input Claim  output Decimal
  step review { ask Review { prompt f"Pay {input.amount}?" expires 48h } save as review }
  if not review.approved { fail "declined" }
  step bonus { receive Decimal { signal "bonus" } save as bonus }
  step pay {
    call Pay { amount: input.amount + (review.tip ?? 0) + bonus, note: input.note ?? "" }
    save as payment
  }
  finish with payment.paid
}"""
TOOLS = """
from mas_actors import tool

@tool
async def Pay(amount, note):
    if note == "crash":
        raise OSError("the line went dead")
    return {"paid": amount}
"""


class Api(Client):
    """The steps that most tests take."""

    def create(self, run_id, labels=None, **claim):
        body = {"workflow": "Desk", "id": run_id, "input": {"amount": "5"} | claim}
        return self.post("/v1/runs", json=body | {"labels": labels})

    def tell(self, run_id, what, **body):
        return self.post(f"/v1/runs/{run_id}/{what}", json=body)

    def waiting(self, run_id, **claim):
        assert self.create(run_id, **claim).status_code == 201
        return self.until(run_id, "waiting_for_input")

    def approve(self, run_id):
        self.tell(run_id, "signals", name="bonus", value="0").raise_for_status()
        self.tell(run_id, "responses", value={"approved": True}).raise_for_status()


@contextmanager
def serving(folder, *options, token=TOKEN):
    """A `serve` process, with an `api` client."""
    (folder / "desk.mail").write_text(DESK)
    (folder / "desk.py").write_text(TOOLS)
    arguments = folder / "desk.mail", "--tools", folder / "desk.py", *options
    with served(*arguments, token=token) as process, Api(process.url) as process.api:
        yield process


@pytest.fixture
def serve(tmp_path):
    return lambda *options, **settings: serving(tmp_path, *options, **settings)


@pytest.fixture(scope="module", params=["sqlite", "postgres"])
def shared_db(request, tmp_path_factory):
    if request.param == "sqlite":
        return str(tmp_path_factory.mktemp("db") / "runs.db")
    return request.getfixturevalue("cluster").emptied()


@pytest.fixture(scope="module")
def api(shared_db, tmp_path_factory):
    """One server for a module's tests, so each uses run ids of its own."""
    with serving(tmp_path_factory.mktemp("served"), "--db", shared_db) as process:
        yield process.api
        process.terminate()
        assert process.finish().status == 0


@tool(name="Pay")
async def pay(amount, note):
    return {"paid": amount}


@pytest.fixture
def hosted():
    """The API under `/flows` in a host's app, in this process. Gives the engine and a client."""

    @asynccontextmanager
    async def host(db, token=TOKEN, **options):
        Path("desk.mail").write_text(DESK)
        async with Engine(db, workflows=[load("desk.mail")], tools=[pay], **options) as engine:
            home = Route("/", lambda request: PlainTextResponse("home"))
            app = Starlette(routes=[home, Mount("/flows", engine.asgi(token=token))])
            server = uvicorn.Server(uvicorn.Config(app, log_config=None, lifespan="off", ws="none"))
            listener = socket.create_server(("127.0.0.1", 0))
            url = f"http://127.0.0.1:{listener.getsockname()[1]}"
            task = asyncio.create_task(server.serve([listener]))
            headers = {"authorization": f"Bearer {token}"} if token else {}
            try:
                async with httpx.AsyncClient(
                    base_url=url, headers=headers, trust_env=False, timeout=30
                ) as client:
                    yield engine, client
            finally:
                server.should_exit = True
                await task

    return host
