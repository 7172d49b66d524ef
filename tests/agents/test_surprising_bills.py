"""Bills past what was reserved. In simulated time, a test chooses the order of the replies."""

import asyncio
from decimal import Decimal
from random import Random

import pytest

from mas_actors import Engine, ModelError, ModelReply, RunFailed, ToolCall, Usage
from mas_actors.testing import Simulation
from support.clients import Model, said_by_user

CAP = 100_000
SHORT = ["hi"] * 50


class Gateway(Model):
    """Bills a `hidden` prompt besides the text. Unless told `seconds`, it replies one by one."""

    def __init__(self, hidden=0, output=lambda number: 100, seconds=None, cost=None):
        super().__init__(self._bill)
        self.bills = []
        self._hidden, self._output, self._cost = hidden, output, cost
        self._seconds = seconds or (lambda: self.in_flight / 50)

    async def _bill(self, request):
        prompt = self._hidden + len(said_by_user(request)[0]) // 5
        usage = Usage(prompt, self._output(len(self.bills)), cost=self._cost)
        self.bills.append(usage.input_tokens + usage.output_tokens)
        await asyncio.sleep(self._seconds())
        return ModelReply("done", usage=usage)


def crowd(agent, texts):
    return f"""for text in input.{texts} max 500 concurrency 50 {{
        step ask_{texts} {{ agent {agent} context {{ text }} save as answer }}
        yield answer  save as {texts}_answers
    }}"""


@pytest.fixture
def crowds(mail):
    """A is asked the `first` texts. Then A is asked the `left` while B is asked the `right`."""

    def compile_crowds(cap=f"tokens {CAP}", provider="type host", b_uses="Right"):
        settings = 'model "m1"  output String  max_tokens 100  price { input 1 output 1 }'
        return mail(f"""
            provider Left {{ {provider} }}
            provider Right {{ type host }}
            agent A {{ provider Left  {settings} }}
            agent B {{ provider {b_uses}  {settings} }}
            schema Texts {{ first: List<String>  left: List<String>  right: List<String> }}
            workflow Crowds {{
              input Texts  output String  limits {{ model_calls 1000  concurrency 100  {cap} }}
              {crowd("A", "first")}
              parallel {{ branch {{ {crowd("A", "left")} }} branch {{ {crowd("B", "right")} }} }}
              finish with "done"
            }}""")

    return compile_crowds


def texts(first=(), left=SHORT, right=()):
    return {"first": list(first), "left": list(left), "right": list(right)}


def providers(left, right=None):
    return {"Left": left, "Right": right or Gateway()}


def simulate(workflow, given, *models):
    """What was billed in all."""
    Simulation(workflow, given, providers=providers(*models)).run()
    return sum(sum(model.bills) for model in models)


async def overrun(db, workflow, given, *models):
    """What the run was charged."""
    async with Engine(db, providers=providers(*models)) as engine:
        with pytest.raises(RunFailed, match="TMAS2009"):
            await engine.run(workflow, given, run_id="r1")
        return await engine.spend("r1")


@pytest.mark.parametrize(
    ("hidden", "cap"), [(4000, f"tokens {CAP}"), (9000, f"tokens {CAP}"), (9000, "cost 0.10")]
)
def test_a_hidden_prompt_stays_within_the_cap_when_replies_come_one_by_one(crowds, hidden, cap):
    model = Gateway(hidden)
    assert 0.8 * CAP <= simulate(crowds(cap), texts(), model) <= CAP
    assert model.most_in_flight > 1


def test_another_model_leaves_room_for_a_hidden_prompt(crowds):
    slow, quick = Gateway(4000, seconds=lambda: 2), Gateway(seconds=lambda: 0.01)
    given = texts(left=SHORT[:20], right=["word " * 200] * 200)
    assert 0.8 * CAP <= simulate(crowds(), given, slow, quick) <= CAP


def test_a_long_first_prompt_does_not_conceal_a_hidden_one(crowds):
    given = texts(first=["word " * 2000])
    assert 0.8 * CAP <= simulate(crowds(), given, Gateway(6000)) <= CAP


def test_what_one_agents_bill_showed_serves_another_of_that_model(crowds):
    model, given = Gateway(60_000), texts(first=["hi"], left=[], right=["hi"])
    simulate(crowds(b_uses="Left"), given, model)
    assert len(model.bills) == 1


@pytest.mark.parametrize("seed", range(4))
def test_hidden_prompts_stay_within_the_cap_in_any_order(crowds, seed):
    chance = Random(seed)
    models = [Gateway(chance.randrange(2000, 9000), seconds=chance.random) for _ in range(2)]
    left, right = [["word " * chance.choice([1, 50, 1500]) for _ in range(50)] for _ in models]
    assert 0.8 * CAP <= simulate(crowds(), texts((), left, right), *models) <= CAP


async def test_hidden_prompts_larger_than_the_cap_are_billed_once(crowds, db):
    models = Gateway(2 * CAP), Gateway(2 * CAP)
    await overrun(db, crowds(), texts(right=SHORT), *models)
    assert len(models[0].bills + models[1].bills) == 1


@pytest.mark.parametrize("first", [[], ["hi", "hi"]], ids=["from the start", "later"])
async def test_a_client_that_ignores_the_limit_passes_the_cap_by_one_request(crowds, db, first):
    model = Gateway(output=lambda number: 100 if first and number == 0 else 7000)
    spend = await overrun(db, crowds(), texts(first), model)
    assert sum(model.bills[:-1]) <= CAP < sum(model.bills) == spend.tokens


async def test_requests_queued_for_their_provider_stay_unsent_once_the_cap_is_passed(crowds, db):
    model = Gateway(output=lambda number: 60_000 if number else 100)
    await overrun(db, crowds(provider="type host concurrency 1"), texts(first=["hi"]), model)
    assert sum(model.bills[:-1]) <= CAP < sum(model.bills)


async def test_a_client_that_bills_above_the_price_passes_the_cap_by_one_request(crowds, db):
    spend = await overrun(db, crowds("cost 0.10"), texts(), Gateway(cost=Decimal("0.03")))
    assert spend.cost == "0.12"


@pytest.mark.parametrize(("cap", "spent"), [("tokens 1000", "9010"), ("cost 0.001", "0.00901")])
@pytest.mark.parametrize("calls", [(), (ToolCall("Look"),)], ids=["answer", "tool call"])
async def test_a_bill_past_the_cap_stops_the_run_and_its_reply_is_kept(
    solo, engine_with, cap, spent, calls
):
    replies = [ModelReply("ok", calls, Usage(9000, 10)), ModelReply("ok", usage=Usage(1, 1))]
    model = Model(lambda _: replies.pop(0))
    async with engine_with(model) as engine:
        with pytest.raises(RunFailed, match=f"was passed, at {spent}: provider `Main`") as failed:
            await engine.run(solo("price { input 1 output 1 }", limits=cap), "hi", run_id="r1")
        assert (failed.value.code, (await engine.spend("r1")).tool_calls) == ("TMAS2009", 0)
        assert await engine.resume("r1", limits={cap.split()[0]: CAP}) == "ok"
    assert len(model.requests) == 1 + len(calls)


async def test_a_failed_requests_bill_past_the_cap_stops_the_run_too(solo, engine_with):
    def refuse(_):
        raise ModelError("no", code="MAIL-PROVIDER-004", usage=Usage(9000, 10))

    async with engine_with(Model(refuse)) as engine:
        with pytest.raises(RunFailed, match="was passed, at 9010"):
            await engine.run(solo(limits="tokens 1000"), "hi")


def test_what_others_have_only_reserved_does_not_count_as_passing_the_cap(crowds):
    model = Gateway(output=lambda number: 60_000 if number == 1 else 1)
    given = texts(first=["hi"], left=["word " * 3000] * 4)
    trial = Simulation(crowds(), given, providers=providers(model)).run()
    assert (trial.output, len(model.bills)) == ("done", 5)
    assert sum(model.bills) < CAP


def test_first_requests_go_together_with_no_cap(crowds):
    model = Gateway()
    simulate(crowds(cap=""), texts(left="abc"), model)
    assert model.most_in_flight == 3


async def test_first_requests_to_a_vendors_own_api_go_together(crowds, db, monkeypatch):
    all_three = asyncio.Barrier(3)

    async def together(request):
        await all_three.wait()
        return "done"

    monkeypatch.setattr("mas_actors.models.http.connect", lambda *_: Model(together))
    async with Engine(db, providers={"Right": Gateway()}) as engine:
        assert await engine.run(crowds(provider="type openai"), texts(left="abc")) == "done"
