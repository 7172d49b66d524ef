import pytest

from mas_actors import Engine, ModelReply, ToolError, tool
from support.model_server import KEY, KEY_VARIABLE


@pytest.fixture(autouse=True)
def model_key(monkeypatch):
    monkeypatch.setenv(KEY_VARIABLE, KEY)
    monkeypatch.setenv("no_proxy", "127.0.0.1")


@pytest.fixture
def looked_up():
    """The arguments of every call that reached the tool `Look`."""
    return []


@pytest.fixture
def run(db, looked_up):
    """Runs a workflow as `r1`, with the tool `Look` bound."""

    @tool(name="Look")
    async def look(**arguments):
        looked_up.append(arguments)
        if arguments["id"] == "missing":
            raise ToolError("there is no such order")
        return {"total": 7, "internal": "not for the model"}

    async def run_workflow(workflow, given="A1", run_id="r1", **options):
        async with Engine(db, tools=[look], **options) as engine:
            return await engine.run(workflow, given, run_id=run_id)

    return run_workflow


@pytest.fixture
def events(db):
    """The events of one kind in `r1`."""

    async def read(kind):
        async with Engine(db) as engine:
            return [event async for event in engine.events("r1") if event.kind == kind]

    return read


@pytest.fixture
def clerk(mail):
    """A workflow of one agent, `Clerk`. Each keyword replaces a part of it."""

    def compile_clerk(
        provider="provider Chat { type simulated }",
        *,
        tools="allow Look",
        output="Bill",
        agent="",
        look="input { id: String }",
        given="String",
        step="context { input }",
    ):
        return mail(f"""{provider}
            enum Action {{ Refund, Reject }}
            /// What is owed.
            schema Bill {{
              /// In whole euros.
              total: Int
              note: String optional
            }}
            schema Query {{ id: String  customer: String }}
            /// Finds an order.
            tool Look {{ {look} output {{ total: Int }} effect read }}
            agent Clerk {{
              provider Chat  model "m1"  output {output} {agent} tools {{ {tools} }}
            }}
            workflow Main {{
              input {given}  output {output}
              step work {{ agent Clerk {step} save as result }}
              finish with result
            }}""")

    return compile_clerk


class Client:
    """A host's model client. A reply may be text, a tool call, an exception or anything else."""

    def __init__(self, *replies):
        self.replies = list(replies)
        self.requests = []

    async def complete(self, request):
        self.requests.append(request)
        reply = self.replies.pop(0)
        if isinstance(reply, Exception):
            raise reply
        if isinstance(reply, list):
            return ModelReply(tool_calls=tuple(reply))
        return ModelReply(reply) if isinstance(reply, str) else reply


@pytest.fixture
def client():
    return Client
