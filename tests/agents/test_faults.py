"""Retries, fallback, and a provider's limits in a worker."""

import asyncio

import pytest

from mas_actors import ModelError, ModelReply, RunFailed, RunWaiting, Usage
from mas_actors.models import gate
from support.clients import Model, calling, results_in


def failing(**details):
    def fail(request):
        raise ModelError("overloaded", **details)

    return Model(fail)


async def test_retries_back_off_beyond_what_the_provider_asks(solo, engine_with):
    model = failing(retry_after=0.05)
    async with engine_with(model) as engine:
        with pytest.raises(RunFailed, match="overloaded"):
            await engine.run(solo(provider="retry 1"), "hi", run_id="r1")
        events = [event async for event in engine.events("r1")]
    [delay] = [event.data["delay"] for event in events if event.kind == "restart.scheduled"]
    assert 0.3 <= delay <= 0.55
    assert len(model.requests) == 2


@pytest.mark.parametrize("main", [failing(retry_after=0), failing(), Model(lambda _: 1 / 0)])
async def test_the_fallback_has_its_own_settings_and_keeps_the_activation(solo, engine_with, main):
    spare = Model(lambda request: "ok" if results_in(request) else calling("Look"))
    agent = 'temperature 0.5 options { "a" 1 } fallback Spare "m2" { options { "b" [2.5] } }'
    async with engine_with(main, spare) as engine:
        assert await engine.run(solo(agent, provider="retry 0"), "hi") == "ok"
    assert [(r.model, r.temperature, r.options) for r in main.requests] == [("m1", 0.5, {"a": 1})]
    assert [(r.model, r.temperature, r.options) for r in spare.requests] == [
        ("m2", None, {"b": [2.5]})
    ] * 2


@pytest.mark.parametrize("code", ["MAIL-PROVIDER-004", "MAIL-PROVIDER-005"])
async def test_a_refusal_or_a_cut_off_reply_is_not_passed_on(solo, engine_with, code):
    main, spare = failing(code=code), Model(lambda _: "ok")
    async with engine_with(main, spare) as engine:
        with pytest.raises(RunFailed) as failed:
            await engine.run(solo('fallback Spare "m2"'), "hi")
    assert (failed.value.code, len(main.requests), spare.requests) == (code, 1, [])


async def test_opaque_data_goes_only_to_the_model_that_gave_it(solo, engine_with):
    def once(request):
        if results_in(request):
            raise ModelError("gone")
        return calling("Look", opaque="from main")

    def then(request):
        is_done = len(results_in(request)) == 2
        return "ok" if is_done else calling("Look", '{"size": 6}', opaque="from spare")

    main, spare = Model(once), Model(then)
    workflow = solo('fallback Spare "m2"', tools="allow Look approve when (args.size ?? 0) > 3")
    async with engine_with(main, spare) as engine:
        with pytest.raises(RunWaiting):
            await engine.run(workflow, "hi", run_id="r1")
    async with engine_with(main, spare) as engine:
        await engine.respond("r1", {"approved": True})
        assert await engine.resume("r1") == "ok"
    replies = [m for m in spare.requests[-1].messages if isinstance(m, ModelReply)]
    assert [reply.opaque for reply in replies] == [None, "from spare"]
    assert len(main.requests) == 2


async def test_a_slow_provider_times_out_into_its_fallback(solo, engine_with):
    async with engine_with(Model(lambda _: asyncio.sleep(60)), Model(lambda _: "ok")) as engine:
        workflow = solo('fallback Spare "m2"', provider="timeout 20ms retry 0")
        assert await engine.run(workflow, "hi") == "ok"


async def test_concurrency_holds_over_runs_and_workflows(solo, engine_with):
    model = Model(lambda _: asyncio.sleep(0.02, "ok"))
    workflows = [solo(f"max_tokens {n}", provider="concurrency 3") for n in (10, 20)]
    async with engine_with(model) as engine:
        await asyncio.gather(*(engine.run(w, "hi") for w in workflows for _ in range(8)))
    assert model.most_in_flight == 3


@pytest.mark.parametrize("pace", ["requests_per_minute 3", "tokens_per_minute 3000"])
async def test_a_request_waits_for_its_minute_and_costs_nothing_meanwhile(solo, engine_with, pace):
    model = Model(lambda _: ModelReply("ok", usage=Usage(900, 100)))
    workflow = solo(provider=pace, limits="tokens 50000")
    async with engine_with(model) as engine:
        for _ in range(3):
            await engine.run(workflow, "hi")
        handle = await engine.start(workflow, "hi")
        await asyncio.sleep(0.1)
        assert await handle.cancel()
        spend = (await engine.show(handle.id)).spend
    assert (len(model.requests), spend.model_calls, spend.tokens) == (3, 0, 0)


async def test_requests_go_on_when_the_minute_is_over(solo, engine_with, monkeypatch):
    monkeypatch.setattr(gate, "MINUTE", 0.05)
    workflow = solo(provider="requests_per_minute 2 tokens_per_minute 1 concurrency 1")
    async with engine_with(Model(lambda _: "ok")) as engine:
        assert await asyncio.gather(*(engine.run(workflow, "hi") for _ in range(4))) == ["ok"] * 4
