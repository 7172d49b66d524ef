"""`mas_actors.testing` as fixtures. Every pytest run loads this, so it imports nothing up front."""

from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any, ParamSpec, TypeVar

import pytest

if TYPE_CHECKING:
    from mas_actors.journal.events import Event
    from mas_actors.testing import Trial

P = ParamSpec("P")
R = TypeVar("R")

LAST_EVENTS = 25


@pytest.fixture
def simulate(request: pytest.FixtureRequest) -> "Callable[..., Trial[Any]]":
    """Runs a workflow once, with scripted models and skipped time."""
    from mas_actors import testing

    return _reporting(testing.simulate, request.node)


@pytest.fixture
def crash_everywhere(request: pytest.FixtureRequest) -> "Callable[..., list[Trial[Any]]]":
    """Kills a workflow at each commit and call, and fails if an effect repeats."""
    from mas_actors import testing

    return _reporting(testing.crash_everywhere, request.node)


@pytest.fixture
def replay(request: pytest.FixtureRequest) -> "Callable[..., Trial[Any]]":
    """Runs a workflow on a stored run's outcomes. A relative path starts at the test's folder."""
    from mas_actors import testing

    def beside_the_test(workflow: Any, source: Any, *args: Any, **options: Any) -> "Trial[Any]":
        __tracebackhide__ = True
        if "://" not in str(source):
            source = request.path.parent / Path(source).expanduser()
        return testing.replay(workflow, source, *args, **options)

    return _reporting(beside_the_test, request.node)


def _reporting(function: Callable[P, R], test: pytest.Item) -> Callable[P, R]:
    """If the test fails, pytest shows how the run ended, beside its captured output."""
    from mas_actors.testing import Trial, Violation

    @wraps(function)
    def reporting(*args: P.args, **kwargs: P.kwargs) -> R:
        __tracebackhide__ = True
        try:
            outcome = function(*args, **kwargs)
        except Violation as violation:
            _attach(violation.events, test)
            raise
        if isinstance(outcome, Trial):
            _attach(outcome.events, test)
        return outcome

    return reporting


def _attach(events: "list[Event]", test: pytest.Item) -> None:
    from mas_actors.cli.rendering import describe_event

    test.add_report_section("call", "events", "\n".join(map(describe_event, events[-LAST_EVENTS:])))
