"""Set `MAS_EXAMPLES` to run more examples of each theme than the suite does."""

import os
from collections import Counter
from itertools import islice

import pytest
from hypothesis import HealthCheck, assume, given, settings
from hypothesis import strategies as st

from generated.reference import Failed, permitted_outcomes
from generated.simulated import simulation_of
from generated.strategies import THEMES, documents
from mas_actors import Workflow, bounds
from support.traces import Traces

EXAMPLES = int(os.environ.get("MAS_EXAMPLES", "25"))
MOST_OUTCOMES = 200

inputs = st.integers(0, 11)
seeds = st.lists(st.integers(0, 2**16), min_size=2, max_size=2, unique=True)
batch = settings(max_examples=EXAMPLES, suppress_health_check=list(HealthCheck))


def run_shuffled(workflow, number, seed):
    """The run and its calls. The simulation itself holds it to its caps, `concurrency` included."""
    traces = Traces()
    trial = simulation_of(workflow, number, tracer_provider=traces.provider).run(seed)
    assert_traced_whole(trial.run, traces)
    return trial.run, Counter(map(key_of, trial.calls))


def key_of(call):
    if call.effect == "model":
        return "model_calls", call.path, call.name
    return "tool_calls", call.path, call.args["input"]


@pytest.mark.parametrize("theme", THEMES)
@batch
@given(data=st.data(), number=inputs, seeds=seeds)
def test_a_run_ends_as_the_reference_permits_in_any_completion_order(theme, data, number, seeds):
    document = data.draw(documents(THEMES[theme]))
    workflow = Workflow.from_ir(document)
    permitted = list(islice(permitted_outcomes(document, number), MOST_OUTCOMES))
    assume(len(permitted) < MOST_OUTCOMES)
    for seed in seeds:
        run, calls = run_shuffled(workflow, number, seed)
        result = Failed(run.error.code, run.error.path) if run.error else run.output
        assert result in [outcome.result for outcome in permitted]
        alike = [outcome for outcome in permitted if outcome.result == result]
        assert any(did_the_work_of(outcome, run, calls) for outcome in alike)
        assert_within_bounds(workflow, run, calls)


@batch
@given(documents(THEMES["tight caps"], predictable=False), inputs, seeds)
def test_bounds_hold_where_branches_compete_for_a_cap_or_are_retried(document, number, seeds):
    workflow = Workflow.from_ir(document)
    for seed in seeds:
        run, calls = run_shuffled(workflow, number, seed)
        assert_within_bounds(workflow, run, calls)


def did_the_work_of(outcome, run, calls):
    if outcome.was_cut_short:
        return calls <= outcome.calls and run.spend.activations <= outcome.activations
    return calls == outcome.calls and run.spend.activations == outcome.activations


def assert_within_bounds(workflow, run, calls):
    worst = bounds(workflow)
    caps_drawn_on = [cap for cap, _, _ in calls.elements()]
    assert caps_drawn_on.count("model_calls") == run.spend.model_calls <= worst.model_calls
    # A delegation is charged as a tool call, though no tool sees it.
    assert caps_drawn_on.count("tool_calls") <= run.spend.tool_calls <= worst.tool_calls
    assert run.spend.activations <= worst.activations


def assert_traced_whole(run, traces):
    operations = [name.rpartition(" > ")[2].split()[0] for name in traces.lineages()]
    attempts = [attempt.kind for attempt in run.attempts]
    assert operations.count("execute_tool") == attempts.count("tool")
    assert operations.count("chat") == attempts.count("model")
    scopes = sum(map(operations.count, ("step", "invoke_agent", "invoke_workflow")))
    assert scopes == 1 + run.spend.activations
