"""`tokens` and `cost` are hard caps."""

import asyncio
import json
import re
from decimal import Decimal, localcontext

import pytest

from mas_actors import Engine, Limits, ModelError, ModelReply, Refused, RunFailed, Usage
from support.clients import Biller, Model, calling, results_in
from support.engine_store import Crash, faulty

PRICE = "price { input 2.00 output 10.00 cached 0.20 }"


@pytest.fixture
def crowd(mail):
    def compile_crowd(limits, agent=""):
        return mail(f"""
            provider Main {{ type host }}
            agent Member {{ provider Main  model "m1"  output String {agent} }}
            workflow Crowd {{
              input List<Int>  output List<String>  limits {{ model_calls 1000 {limits} }}
              for n in input max 1000 concurrency 50 {{
                step work {{ agent Member context {{ n }} save as answer }}
                yield answer
                save as answers
              }}
              finish with answers
            }}""")

    return compile_crowd


@pytest.fixture
def listed(mail):
    """A model with a listed price. A host's client must stand in for its provider."""

    def compile_listed(options, limits="", agent=""):
        return mail(f"""
            provider Main {{ type anthropic  api_key env("UNSET") }}
            agent A {{
              provider Main  model "claude-sonnet-4-5"  output String
              options {{ {options} }} {agent}
            }}
            workflow W {{
              input String  output String  limits {{ {limits} }}
              step a {{ agent A save as a }}  finish with a
            }}""")

    return compile_listed


async def spent_out(engine, workflow, given):
    with pytest.raises(RunFailed) as failed:
        await engine.run(workflow, given, run_id="r1")
    assert failed.value.code == "TMAS2009"
    return failed.value.message, (await engine.show("r1")).spend


async def test_parallel_agents_use_most_of_a_cost_cap_and_never_pass_it(crowd, engine_with):
    model = Biller(prompt=100, output=400)
    async with engine_with(model) as engine:
        workflow = crowd("cost 0.50", f"{PRICE} max_tokens 1000")
        message, spend = await spent_out(engine, workflow, list(range(200)))
    requests = len(model.requests)
    billed = (requests * 100 * 2 + (model.billed - requests * 100) * 10) / Decimal(10**6)
    assert Decimal("0.49") < billed == Decimal(spend.cost) <= Decimal("0.50")
    assert model.most_in_flight > 20
    assert "--limit cost=1" in message


async def test_sub_agents_share_one_total_across_a_restart(crowd, engine_with, db):
    model, workflow = Biller(prompt=100, output=300), crowd("tokens 1000")
    async with faulty(db) as store, engine_with(model, store=store) as engine:
        store.crash("after", lambda events: "model.responded" in [e.kind for e in events])
        with pytest.raises(Crash):
            await engine.run(workflow, [1, 2, 3, 4, 5], run_id="r1")
    async with engine_with(model) as engine:
        _, spend = await spent_out(engine, workflow, [1, 2, 3, 4, 5])
    assert 400 <= model.billed <= spend.tokens <= 1000
    assert len(model.requests) <= 3


async def test_a_request_lost_in_a_crash_stays_charged(solo, engine_with, db):
    model, workflow = Biller(prompt=50, output=10), solo("max_tokens 500", limits="tokens 5000")
    async with faulty(db) as store, engine_with(model, store=store) as engine:
        store.crash("before", lambda events: "model.responded" in [e.kind for e in events])
        with pytest.raises(Crash):
            await engine.run(workflow, "hi", run_id="r1")
    async with engine_with(model) as engine:
        await engine.resume("r1")
        assert (await engine.show("r1")).spend.tokens > 500 + 50 + 60


@pytest.mark.parametrize(("usage", "is_free"), [(Usage(0, 0), True), (None, False)])
async def test_a_failed_request_is_free_only_if_that_is_known(solo, engine_with, usage, is_free):
    def fail(request):
        raise ModelError("no", usage=usage)

    async with engine_with(Model(fail)) as engine:
        with pytest.raises(RunFailed, match="no"):
            await engine.run(solo(PRICE, limits="cost 1"), "hi", run_id="r1")
        spend = (await engine.show("r1")).spend
    assert (spend.tokens == 0, spend.cost == "0") == (is_free, is_free)


async def test_a_reply_cut_off_by_the_cap_names_the_cap_and_can_be_topped_up(solo, engine_with):
    model = Biller(prompt=50, output=2000)
    async with engine_with(model) as engine:
        message, spend = await spent_out(engine, solo(limits="tokens 1000"), "hi")
        assert "cap `tokens` of 1000" in message
        assert spend.tokens == model.billed <= 1000
        assert await engine.resume("r1", limits={"tokens": 5000}) == "done"


@pytest.mark.parametrize("cap", ["tokens 10", "cost 0.0001"])
async def test_the_top_up_that_is_advised_is_enough(solo, engine_with, cap):
    async with engine_with(Biller(prompt=50, output=2000)) as engine:
        message, _ = await spent_out(engine, solo(PRICE, limits=cap), "hi")
        name, value = re.search(r"--limit (\w+)=([0-9.]+)", message).groups()
        assert await engine.resume("r1", limits={name: json.loads(value)}) == "done"


async def test_a_top_up_cannot_pass_for_a_new_cap(solo, engine_with):
    async with engine_with(Biller(prompt=50, output=2000)) as engine:
        await spent_out(engine, solo(limits="tokens 10"), "hi")
        with pytest.raises(Refused, match="has none on `cost`"):
            await engine.resume("r1", limits={"tokens": 9000, "cost": "0.01"})
        assert await engine.status("r1") == "failed"


async def test_the_bound_on_a_prompt_counts_bytes(solo, engine_with):
    model = Biller(prompt=3000, output=1)
    async with engine_with(model) as engine:
        await spent_out(engine, solo(limits="tokens 2500"), "語" * 1000)
    assert not model.requests


async def test_later_turns_reserve_from_the_reported_size(solo, engine_with):
    def reply(request):
        usage = Usage(1000, 10)
        return (
            calling("Look", usage=usage)
            if len(model.requests) < 5
            else ModelReply("ok", usage=usage)
        )

    model = Model(reply)
    async with engine_with(model) as engine:
        assert await engine.run(solo(limits="tokens 5500"), "word " * 800) == "ok"


async def test_cached_and_reasoning_tokens_are_priced(solo, engine_with):
    usage = Usage(1000, 300, cached_tokens=600, cache_write_tokens=200, reasoning_tokens=250)
    async with engine_with(Model(lambda _: ModelReply("ok", usage=usage))) as engine:
        await engine.run(solo(PRICE), "hi", run_id="r1")
        spend = (await engine.show("r1")).spend
    expected = (200 * 2 + 600 * Decimal("0.2") + 200 * Decimal("2.5") + 300 * 10) / 10**6
    assert (spend.tokens, Decimal(spend.cost)) == (1300, expected)


@pytest.mark.parametrize(
    ("parts", "options"),
    [
        ({"limits": "cost 1"}, {}),
        ({"agent": "limits { cost 1 }"}, {}),
        ({"step": "limits { cost 1 }"}, {}),
        ({"agent": f'{PRICE} fallback Spare "m2"', "limits": "cost 1"}, {}),
        ({}, {"limits": Limits(cost="1")}),
        ({}, {"limits": {"cost": 0.5}}),
    ],
)
async def test_a_cost_cap_needs_a_price_before_the_run(solo, engine_with, parts, options):
    async with engine_with(Model(lambda _: "ok"), **options) as engine:
        with pytest.raises(Refused, match="no known price"):
            await engine.run(solo(**parts), "hi")
        assert await engine.runs() == []


async def test_a_cost_cap_covers_delegates_and_nothing_outside_it(mail, engine_with):
    def office(helper):
        return mail(f"""
            provider Main {{ type host }}
            agent Helper {{ provider Main  model "m2"  output String {helper} }}
            agent Free {{ provider Main  model "m3"  output String }}
            agent Boss {{ provider Main  model "m1"  output String {PRICE}
              tools {{ allow agent Helper }} }}
            workflow Office {{
              input String  output String
              step a {{ agent Boss limits {{ cost 1 }} save as a }}
              step b {{ agent Free save as b }}
              finish with a + b
            }}""")

    async with engine_with(Model(lambda _: "ok")) as engine:
        assert await engine.run(office(PRICE), "") == "okok"
        with pytest.raises(Refused, match="agent `Helper`"):
            await engine.run(office(""), "")


@pytest.mark.parametrize(
    ("provider", "model", "is_known"),
    [
        ("type openai", "gpt-5-mini", True),
        ("type anthropic", "claude-sonnet-4-5", True),
        ("type gemini", "gemini-2.5-pro", True),
        ("type openai", "no-such-model", False),
        ('type openai base_url "http://127.0.0.1:1/v1"', "gpt-5-mini", False),
    ],
)
async def test_listed_prices_go_by_host_and_model(mail, db, provider, model, is_known):
    workflow = mail(f"""
        provider Main {{ {provider} }}
        agent A {{ provider Main  model "{model}"  output String }}
        workflow W {{
          input String  output String  limits {{ cost 5 }}
          step a {{ agent A save as a }}  finish with a
        }}""")
    # The host's client stands in for the provider, so nothing is sent anywhere.
    client = Model(lambda _: ModelReply("ok", usage=Usage(1000, 1000, cached_tokens=500)))
    async with Engine(db, providers={"Main": client}) as engine:
        if is_known:
            await engine.run(workflow, "", run_id="r1")
            assert Decimal("0.001") < Decimal((await engine.show("r1")).spend.cost) < 1
        else:
            with pytest.raises(Refused, match="no known price"):
                await engine.run(workflow, "")


async def test_a_script_is_free(solo, engine_with):
    scripts = {"Solo": [{"type": "text", "text": "ok"}]}
    async with engine_with(None, scripts=scripts) as engine:
        assert await engine.run(solo('fallback Spare "m2"', limits="cost 0.01"), "hi") == "ok"


async def test_cancelling_a_run_frees_those_that_wait_for_its_budget(crowd, engine_with):
    model = Biller(prompt=10, output=10, seconds=60)
    async with engine_with(model) as engine:
        handle = await engine.start(crowd("tokens 10000"), list(range(20)))
        while not model.requests:
            await asyncio.sleep(0.005)
        assert await handle.cancel()
        spend = (await engine.show(handle.id)).spend
    assert spend.model_calls == len(model.requests) == 1
    assert spend.tokens <= 10000


@pytest.mark.parametrize(("hidden", "cap"), [(900, 10_000), (4000, 100_000)])
async def test_a_providers_hidden_prompt_is_not_billed_past_the_cap(
    crowd, engine_with, hidden, cap
):
    model, workflow = Biller(hidden, output=100), crowd(f"tokens {cap}", "max_tokens 100")
    async with engine_with(model) as engine:
        await spent_out(engine, workflow, list(range(50)))
        warnings = [e.data["message"] async for e in engine.events("r1") if e.kind == "warning"]
    assert 0.8 * cap <= model.billed <= cap
    assert f"billed {hidden + 100} tokens, more than was reserved" in warnings[0]


async def test_text_in_options_is_part_of_the_prompt(solo, engine_with):
    model, options = Biller(prompt=3000, output=1), f'options {{ "system" "{"x" * 3000}" }}'
    async with engine_with(model) as engine:
        await spent_out(engine, solo(options, limits="tokens 2500"), "hi")
    assert not model.requests


async def test_what_history_cut_away_is_not_reserved_for(solo, engine_with):
    def reply(request):
        if results_in(request):
            return ModelReply("ok", usage=Usage(800, 10))
        return calling("Look", '{"size": 90000}', usage=Usage(100, 10))

    async with engine_with(Model(reply)) as engine:
        assert await engine.run(solo("history 3000", limits="tokens 20000"), "go") == "ok"


@pytest.mark.parametrize(
    ("options", "limits", "named"),
    [
        ('"previous_response_id" "r1"', "tokens 9000", "previous_response_id"),
        ('"cached_content" "c1"', "tokens 9000", "cached_content"),
        ('"n_predict" 99999', "tokens 9000", "n_predict"),
        ('"web_search_options" {}', "cost 1", "web_search_options"),
        ('"service_tier" "priority"', "cost 1", "service_tier"),
        ('"speed" "fast"', "cost 1", "speed"),
    ],
)
async def test_an_option_that_lifts_the_bill_is_refused_under_a_cap(
    listed, db, options, limits, named
):
    async with Engine(db, providers={"Main": Model(lambda _: "ok")}) as engine:
        with pytest.raises(Refused, match=f"TMAS1008.*`{named}`"):
            await engine.run(listed(options, limits), "")
        assert await engine.run(listed(options), "") == "ok"


async def test_another_rate_needs_only_a_price(listed, db):
    async with Engine(db, providers={"Main": Model(lambda _: "ok")}) as engine:
        assert await engine.run(listed('"speed" "fast"', "cost 1", PRICE), "") == "ok"
        assert await engine.run(listed('"service_tier" "flex"', "cost 1"), "") == "ok"


@pytest.mark.parametrize("price", ["", "price { input 3 output 15 }"])
async def test_a_cache_that_lasts_an_hour_costs_twice_the_input(listed, db, price):
    model = Model(lambda _: ModelReply("ok", usage=Usage(1000, 0, cache_write_tokens=1000)))
    async with Engine(db, providers={"Main": model}) as engine:
        await engine.run(listed('"cache_control" { "ttl" "1h" }', agent=price), "", run_id="r1")
        assert (await engine.spend("r1")).cost == "0.006"


async def test_a_hosts_decimal_context_does_not_round_the_bill(crowd, engine_with):
    model, workflow = Biller(prompt=111, output=400), crowd("cost 0.20", f"{PRICE} max_tokens 400")
    async with engine_with(model) as engine:
        with localcontext(prec=1), pytest.raises(RunFailed, match="cap `cost`"):
            await engine.run(workflow, list(range(100)), run_id="r1")
        spend = await engine.spend("r1")
    requests = len(model.requests)
    billed = (requests * 111 * 2 + (model.billed - requests * 111) * 10) / Decimal(10**6)
    assert billed == Decimal(spend.cost) <= Decimal("0.20")
