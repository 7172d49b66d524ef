import pytest

from mas_actors.testing import Simulation
from support.engine_world import World, program


@pytest.fixture
def simulated(mail):
    """A simulation of a workflow's body, on the tools and model of a `World`."""

    def simulation(body, result='"done"', world=None, **options):
        world = world or World()
        bound = {"tools": world.tools(), "providers": {"Model": world}}
        return Simulation(mail(program(body, result)), "", **bound | options)

    return simulation
