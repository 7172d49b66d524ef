"""Traces, through the provider of a host that embeds the engine."""

import asyncio
import json
from collections import Counter
from itertools import cycle

import httpx
import pytest
from opentelemetry.sdk.trace.sampling import ALWAYS_OFF, ALWAYS_ON, TraceIdRatioBased
from opentelemetry.trace import SpanKind, StatusCode

from mas_actors import Engine, ModelReply, RunFailed, RunWaiting, ToolError, Usage, tool
from support.clients import Model, calling, results_in
from support.traces import Traces

DECLARATIONS = """
    provider Main { type host }
    tool Look { input { id: String } output String effect read }
    agent Clerk {
      provider Main  model "m1"  output String  price { input 1 output 2 }
      tools { allow Look %s }
    }
    workflow Desk { input String  output String %s finish with "done" }"""
ASKS = "step %s { agent Clerk context { input } save as %s_answer }"
LOOKS = 'step fetch { call Look { id: "%s" } save as found }'


@pytest.fixture
def traces():
    return Traces()


@pytest.fixture
def desk(mail):
    return lambda body, allow="": mail(DECLARATIONS % (allow, body))


@pytest.fixture
def broken():
    """The ids that `Look` fails on."""
    return {"bad"}


@pytest.fixture
def engine(db, traces, broken):
    @tool(name="Look")
    def look(id):
        with traces.tracer.start_as_current_span("query"):
            if id in broken:
                raise ToolError("secret reason")
            return "secret result"

    def reply(request):
        usage = Usage(100, 10, cached_tokens=40)
        if results_in(request):
            return ModelReply("secret answer", usage=usage, id="r-1", finish_reason="stop")
        return calling("Look", '{"id": "secret id"}', usage=usage)

    def make(**options):
        options = {"tracer_provider": traces.provider} | options
        return Engine(db, tools=[look], providers={"Main": Model(reply)}, **options)

    return make


async def test_a_run_is_one_trace_under_its_caller_across_a_wait_and_a_restart(
    desk, engine, traces
):
    workflow = desk(f"parallel {{ {ASKS % ('a', 'a')} {ASKS % ('b', 'b')} }}", "approve")
    async with engine() as first:
        with traces.tracer.start_as_current_span("caller"), pytest.raises(RunWaiting) as waiting:
            await first.run(workflow, "hi", run_id="r1")
    for pending in waiting.value.pending:
        async with engine() as later:
            await later.respond("r1", {"approved": True}, pending.path)
            await asyncio.gather(later.resume("r1"), return_exceptions=True)
    agent = "caller > invoke_workflow Desk > invoke_agent Clerk"
    each = ["", " > chat m1", " > chat m1", " > wait approval", " > execute_tool Look"]
    each += [" > execute_tool Look > query"]
    expected = ["caller", "caller > invoke_workflow Desk", *(agent + end for end in each * 2)]
    assert traces.lineages() == sorted(expected)
    assert {span.status.status_code for span in traces.spans} == {StatusCode.UNSET}


async def test_spans_follow_the_conventions_and_hold_no_payload(desk, engine, traces):
    async with engine() as opened:
        with pytest.raises(RunFailed):
            await opened.run(desk(ASKS % ("a", "a") + LOOKS % "bad"), "secret input", run_id="r1")
    chat = traces.named("chat m1")[-1]
    assert chat.kind == SpanKind.CLIENT
    assert dict(chat.attributes) == {
        "gen_ai.operation.name": "chat",
        "gen_ai.provider.name": "Main",
        "gen_ai.request.model": "m1",
        "gen_ai.agent.name": "Clerk",
        "gen_ai.conversation.id": "r1/a",
        "gen_ai.response.id": "r-1",
        "gen_ai.response.finish_reasons": ("stop",),
        "gen_ai.usage.input_tokens": 100,
        "gen_ai.usage.output_tokens": 10,
        "gen_ai.usage.cache_read.input_tokens": 40,
        "mas.cost": 0.00012,
        "mas.run.id": "r1",
        "mas.path": "a/turn[2]",
    }
    ours = [span for span in traces.spans if span.name != "query"]
    failed = {s.name for s in ours if s.attributes.get("error.type") == "TMAS2004"}
    assert failed == {"execute_tool Look", "step fetch", "invoke_workflow Desk"}
    assert "secret" not in "".join(span.to_json() for span in ours)


async def test_payloads_are_opt_in_and_pass_the_redaction_hook(desk, engine, traces):
    def hide_results(name, value):
        return None if name == "output" else value

    async with engine(trace_payloads=True, redact=hide_results) as opened:
        await opened.run(desk(ASKS % ("a", "a")), "hello")
    [call], [first, _] = traces.named("execute_tool Look"), traces.named("chat m1")
    assert json.loads(call.attributes["gen_ai.tool.call.arguments"]) == {"id": "secret id"}
    assert "input: hello" in first.attributes["gen_ai.input.messages"]
    assert "secret result" not in "".join(span.to_json() for span in traces.spans)


async def test_what_a_resume_does_again_gets_spans_of_its_own(desk, engine, traces, broken):
    async with engine() as opened:
        with pytest.raises(RunFailed):
            await opened.run(desk(LOOKS % "bad" + "sleep 1ms"), "", run_id="r1")
        broken.clear()
        await opened.resume("r1")
    root, call = "invoke_workflow Desk", " > step fetch > execute_tool Look"
    each = ["", " > step fetch", call, f"{call} > query"]
    again = [f"{root} > {root}{end}" for end in [*each, " > wait timer"]]
    assert traces.lineages() == sorted([*(root + end for end in each), *again])


async def test_a_resumed_runs_span_begins_at_the_resume_though_it_waits(
    desk, engine, traces, broken
):
    async with engine() as opened:
        with pytest.raises(RunFailed):
            await opened.run(desk(LOOKS % "bad" + "sleep 100ms"), "", run_id="r1")
        broken.clear()
        await opened.resume("r1")
    failed, resumed = traces.named("invoke_workflow Desk")
    assert failed.end_time <= resumed.start_time


async def test_work_that_is_given_up_still_gets_its_span(desk, engine, traces):
    late_failure = f"branch {{ sleep 50ms {LOOKS % 'bad'} }}"
    body = f"try {{ parallel {{ {ASKS % ('a', 'a')} {late_failure} }} }} catch error {{}}"
    async with engine() as opened:
        handle = await opened.start(desk(body + ASKS % ("b", "b"), "approve"), "")
        async for event in handle.events():
            if (event.kind, event.path) == ("wait.opened", "b/turn[1]/call[1]"):
                await handle.cancel()
    assert traces.lineages().count("invoke_workflow Desk > invoke_agent Clerk > wait approval") == 2
    assert traces.named("invoke_workflow Desk")[0].attributes["mas.status"] == "cancelled"


async def test_a_sampler_decides_once_for_a_whole_run(desk, engine):
    class EveryOther(TraceIdRatioBased):
        turns = cycle([ALWAYS_ON, ALWAYS_OFF])

        def should_sample(self, *about):
            return next(self.turns).should_sample(*about)

    half, workflow = Traces(sampler=EveryOther(0.5)), desk(ASKS % ("a", "a"))
    async with engine(tracer_provider=half.provider) as opened:
        await asyncio.gather(*(opened.run(workflow, "") for _ in range(4)))
    per_run = Counter(span.attributes["mas.run.id"] for span in half.spans if span.name != "query")
    assert list(per_run.values()) == [5, 5]


@pytest.mark.parametrize("part", ["sampler", "processor"])
async def test_a_fault_in_the_hosts_tracing_fails_no_run(desk, engine, caplog, part):
    broken = Traces(sampler="no sampler" if part == "sampler" else ALWAYS_ON)
    broken.provider.add_span_processor("no processor")
    async with engine(tracer_provider=broken.provider) as opened:
        assert await opened.run(desk("sleep 1ms"), "", run_id="r1") == "done"
    assert f"no {part}" in caplog.text or "run r1: telemetry failed" in caplog.text


@pytest.mark.parametrize("is_valid", [True, False])
async def test_a_run_made_over_http_joins_the_trace_in_its_header(desk, engine, traces, is_valid):
    trace_id, parent_id = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"
    header = {"traceparent": f"00-{trace_id}-{parent_id}-01" if is_valid else "00-nonsense"}
    async with engine(workflows=[desk(LOOKS % "a")]) as opened:
        transport = httpx.ASGITransport(opened.asgi(token=None))
        async with httpx.AsyncClient(transport=transport, base_url="http://localhost") as client:
            body = {"workflow": "Desk", "input": "", "id": "r1"}
            await client.post("/v1/runs", json=body, headers=header)
        await opened.handle("r1").result()
    [root] = traces.named("invoke_workflow Desk")
    assert (root.parent and root.parent.span_id) == (int(parent_id, 16) if is_valid else None)
    assert (root.context.trace_id == int(trace_id, 16)) == is_valid
