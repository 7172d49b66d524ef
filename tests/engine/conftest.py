import pytest

from support.engine_world import World, program


@pytest.fixture
def world():
    return World()


@pytest.fixture
async def engine(world, db):
    async with world.engine(db) as engine:
        yield engine


@pytest.fixture
def flow(mail):
    """Compiles a workflow's body. `child` is the body of `Child.Main`."""

    def compile_body(body, result='"done"', declarations="", child=None):
        if child is None:
            return mail(program(body, result, declarations))
        # Tool names are unique across modules, so the child's are its own.
        source = program(child)
        for name in ("Read", "Put", "Pay"):
            for before in ("tool", "call", "allow"):
                source = source.replace(f"{before} {name} ", f"{before} Child{name} ")
        imported = f'import "child.mail" as Child {declarations}'
        return mail(program(body, result, imported), child=source)

    return compile_body


@pytest.fixture
def db(either_db):
    return either_db
