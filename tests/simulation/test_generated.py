"""A quick share of `ops/soak.py`."""

from typing import get_args

import attrs
import pytest

from generated.simulated import Case
from generated.strategies import THEMES
from mas_actors import ir
from mas_actors.testing import FAULT_KINDS, Violation

CASES = range(2 * len(THEMES))


@pytest.mark.parametrize("number", CASES)
def test_a_generated_workflow_ends_as_the_reference_permits_in_a_storm(number):
    case = Case(number)
    for seed in range(3):
        assert case.judge(case.simulation.storm(seed))


def test_a_worker_that_has_lost_its_run_takes_no_other_wait_for_its_own(caplog):
    case = Case(46)
    assert case.judge(case.simulation.storm(557, 24, [k for k in FAULT_KINDS if k != "cancel"]))
    assert "crashed" not in caplog.text


def test_each_kind_of_fault_strikes_at_each_point():
    case = Case(4)
    trials = list(case.simulation.everywhere())
    assert all(map(case.judge, trials))
    assert {fault.kind for trial in trials for fault in trial.struck} == set(FAULT_KINDS)


def test_the_cases_hold_every_kind_of_node():
    def kinds_in(part):
        if attrs.has(type(part)):
            return {type(part)} | kinds_in(attrs.astuple(part, recurse=False))
        inside = part.values() if isinstance(part, dict) else part
        return set().union(*map(kinds_in, inside)) if isinstance(part, dict | tuple) else set()

    found = kinds_in(tuple(Case(number).document for number in CASES))
    assert found >= set(get_args(ir.Node))


@pytest.mark.parametrize("number", range(len(THEMES)))
def test_a_seed_replays_a_run_to_the_microsecond(number):
    first = Case(number).simulation.storm(number)
    again = Case(number).simulation.run(first.seed, first.faults)
    assert repr(again) == repr(first)


def test_the_seed_decides_the_races():
    simulation = Case(2).simulation
    orders = {tuple(e.path for e in simulation.run(seed).events) for seed in range(5)}
    assert len(orders) > 1


def test_a_wrong_result_is_not_permitted():
    case = Case(4)
    trial = case.simulation.run()
    forged = attrs.evolve(trial.run, status="completed", error=None, output="forged")
    with pytest.raises(Violation, match="does not permit"):
        case.judge(attrs.evolve(trial, run=forged))
