from contextlib import ExitStack

import pytest

from mas_actors import Engine
from support import ROOT, worker_tools
from support.command import started
from support.engine_world import World
from support.ledger import Ledger


@pytest.fixture
def db(either_db):
    return either_db


@pytest.fixture
def world():
    return World()


@pytest.fixture
def ledger():
    return Ledger()


@pytest.fixture
async def client(db):
    """An engine with no tools, which only submits, answers and watches."""
    async with Engine(db) as engine:
        yield engine


@pytest.fixture
def serve(db):
    """Starts a worker process for `main.mail`."""
    tests = str(ROOT / "tests")
    with ExitStack() as stack:

        def start(*options):
            tools = ("--tools", worker_tools.__name__)
            command = ("serve", "main.mail", "--no-http", "--db", db, *tools, *options)
            return stack.enter_context(started(*command, env={"PYTHONPATH": tests}))

        yield start
