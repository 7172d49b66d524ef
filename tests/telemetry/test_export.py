"""The command line's own export, decoded from real OTLP/HTTP."""

import json
import signal
from collections import Counter
from pathlib import Path

import httpx
import pytest

from support.collector import Collector
from support.command import mas, started

WORKFLOW = """
    provider Main { type host }
    tool Work { input { id: String } output String effect idempotent }
    agent Clerk { provider Main  model "m1"  output String  tools { allow Work } }
    workflow Desk {
      input String  output String
      step first { agent Clerk save as a }
      step second { agent Clerk save as b }
      finish with b
    }"""
TOOLS = """
import os, signal
from opentelemetry import trace
from mas_actors import tool

@tool(name="Work")
def work(id, ctx):
    trace.get_tracer("shop").start_span("query").end()
    if id == "fatal" and ctx.attempt == 1 and (death := os.environ.get("DEATH")):
        if death == "after an export":
            trace.get_tracer_provider().force_flush()
        os.kill(os.getpid(), signal.SIGKILL)
    return "ok"
"""
CALLER = "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01"
BOUND = "--tools", "tools.py", "--script", "script.json", "-q"
RUN = "run", "main.mail", "--input", '""', "--id", "r1", *BOUND


@pytest.fixture(autouse=True)
def files():
    script = []
    for id_ in ("safe", "fatal"):
        script += [{"type": "tool_call", "tool": "Work", "args": {"id": id_}}]
        script += [{"type": "text", "text": "done"}]
    Path("main.mail").write_text(WORKFLOW)
    Path("tools.py").write_text(TOOLS)
    Path("script.json").write_text(json.dumps({"Clerk": script}))


@pytest.mark.parametrize("death", ["before any export", "after an export"])
def test_a_run_that_was_killed_and_resumed_is_one_whole_trace(death):
    with Collector() as collector:
        env = collector.env | {"DEATH": death, "OTEL_BSP_SCHEDULE_DELAY": "60000"}
        assert mas(*RUN, env=env).status == -signal.SIGKILL
        assert bool(collector.spans) == (death == "after an export")
        assert mas("resume", "r1", *BOUND, env=env).json == "done"
    spans = {span.span_id: span for span in collector.spans}
    assert all(spans[span.span_id] == span for span in collector.spans)
    assert len({span.trace_id for span in collector.spans}) == 1
    orphans = [span.name for span in spans.values() if span.parent_span_id not in spans]
    assert orphans == ["invoke_workflow Desk"]
    names = Counter(span.name for span in spans.values() if span.name != "query")
    assert names == {
        "invoke_workflow Desk": 1,
        "invoke_agent Clerk": 2,
        "chat m1": 4,
        "execute_tool Work": 3,
    }
    queries = [span for span in spans.values() if span.name == "query"]
    assert {spans[query.parent_span_id].name for query in queries} == {"execute_tool Work"}
    assert collector.services == {"mas-actors"}
    assert "mas.commit.duration" in collector.metrics


def test_a_command_joins_the_trace_in_its_environment():
    with Collector() as collector:
        mas(*RUN, env=collector.env | {"TRACEPARENT": CALLER, "OTEL_SERVICE_NAME": "desk"})
    [root] = [span for span in collector.spans if span.name == "invoke_workflow Desk"]
    assert f"00-{root.trace_id.hex()}-{root.parent_span_id.hex()}-01" == CALLER
    assert collector.services == {"desk"}


def test_a_run_does_not_wait_for_a_collector_that_hangs():
    with Collector(delay=None) as collector:
        patient = {"OTEL_EXPORTER_OTLP_TIMEOUT": "3600", "OTEL_BSP_SCHEDULE_DELAY": "1"}
        assert mas(*RUN, env=collector.env | patient).json == "done"


def test_a_dead_collector_fails_no_run():
    with Collector() as collector:
        pass
    assert mas(*RUN, env=collector.env).json == "done"


def test_serve_sends_all_that_it_holds_on_sigterm_while_the_collector_keeps_up():
    small_batches = {"OTEL_BSP_MAX_EXPORT_BATCH_SIZE": "2", "OTEL_BSP_SCHEDULE_DELAY": "60000"}
    with Collector(delay=0.5) as collector:
        env = collector.env | small_batches | {"MAS_TOKEN": "t"}
        with started("serve", "main.mail", "--port", 0, *BOUND[:-1], env=env) as server:
            url = next(line for line in server.stderr if "the console is at" in line).split()[-1]
            headers = {"authorization": "Bearer t"}
            with httpx.Client(base_url=url, headers=headers, trust_env=False, timeout=30) as api:
                api.post("/v1/runs", json={"workflow": "Desk", "input": "", "id": "r1"})
                assert "execution.ended" in api.get("/v1/runs/r1/events").text
            server.terminate()
            assert server.finish().stderr == "draining\n"
    assert len(collector.spans) == 11
    assert collector.spans[-1].name == "invoke_workflow Desk"
    assert "mas.runs.ended" in collector.metrics


def test_a_bad_setting_is_named_and_a_key_in_it_is_not():
    bad = {
        "OTEL_EXPORTER_OTLP_HEADERS": "authorization: sesame",
        "OTEL_METRIC_EXPORT_INTERVAL": "-1",
    }
    with Collector() as collector:
        finished = mas(*RUN, env=collector.env | bad)
    assert finished.json == "done"
    assert "metrics are not exported: check the OTEL_* variables: interval" in finished.stderr
    assert "Header format invalid" in finished.stderr
    assert "sesame" not in finished.stderr
