import pytest
from attrs import frozen

from cli.conftest import server  # noqa: F401
from engine.conftest import engine, flow, world  # noqa: F401
from mas_actors import RunFailed, RunWaiting


@frozen
class Forked:
    """`calls` are those that the fork really made. `outcome` is its output, or what it raised."""

    id: str
    outcome: object
    calls: list

    @property
    def asks(self):
        assert isinstance(self.outcome, RunWaiting), self.outcome
        return self.outcome.pending


@pytest.fixture
def source(engine):  # noqa: F811
    """Runs a workflow as `r`, however that ends."""

    async def run(workflow, given="", **options):
        try:
            return await engine.run(workflow, given, run_id="r", **options)
        except (RunFailed, RunWaiting) as ending:
            return ending

    return run


@pytest.fixture
def fork(engine, world):  # noqa: F811
    async def run(workflow=None, source="r", **options):
        before = len(world.calls)
        handle = await engine.fork(source, workflow=workflow, keep=False, **options)
        try:
            outcome = await handle.result(through_waits=False)
        except (RunFailed, RunWaiting) as ending:
            outcome = ending
        return Forked(handle.id, outcome, world.calls[before:])

    return run
