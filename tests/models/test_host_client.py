from decimal import Decimal

import pytest

from mas_actors import Engine, ModelError, ModelReply, Refused, RunFailed, ToolCall, Usage


async def test_reported_usage_adds_up(db, run, clerk, client):
    usage = Usage(100, 20, Decimal("0.0012"))
    model = client(ModelReply("no", usage=usage), ModelReply('{"total": 7}', usage=usage))
    await run(clerk(), providers={"Chat": model})
    async with Engine(db) as engine:
        spend = (await engine.show("r1")).spend
    assert (spend.model_calls, spend.tokens, spend.cost) == (2, 240, "0.0024")


async def test_opaque_data_comes_back_unchanged_after_a_restart(db, run, clerk, client):
    opaque = {"signature": "c2ln==", "parts": [1, 0.5, None]}
    signed = ModelReply("Hm.", (ToolCall("Unknown", id="c1"),), opaque=opaque)
    model = client(signed, ModelError("down"), '{"total": 7}')
    with pytest.raises(RunFailed, match="provider `Chat`: down"):
        await run(clerk(), providers={"Chat": model})

    def Look(id): ...

    async with Engine(db, tools=[Look], providers={"Chat": model}) as engine:
        assert await engine.resume("r1") == {"total": 7}
    assert model.requests[2].messages[1] == signed
    assert model.requests[2] == model.requests[1]


async def test_a_client_may_ask_for_a_retry(run, clerk, client):
    model = client(ModelError("busy", retry_after=0), '{"total": 7}')
    assert await run(clerk(), providers={"Chat": model}) == {"total": 7}


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        (KeyError("choices"), "raised KeyError"),
        ({"text": "hi"}, "expected a ModelReply, got a `dict`"),
        (ModelReply("hi", opaque={"raw": b""}), "`opaque.raw`"),
        (ModelReply({"total": 7}), "`text` must be a string, got `dict`"),
        (ModelReply("", [ToolCall("Look", {"id": "A1"})]), "`ToolCall.arguments` must be a string"),
        (ModelReply("", [{"name": "Look"}]), "must be a ToolCall, got `dict`"),
        (ModelReply("hi", usage=Usage(None, 1)), "`Usage.input_tokens` must be an .* got `None`"),
        (ModelReply("hi", usage=Usage(1, -1)), "`Usage.output_tokens` must be an .* got `-1`"),
        (ModelReply("hi", usage=Usage(1, 1, "-0.5")), "`Usage.cost` must not be negative"),
        (ModelReply("hi", warnings=None), "`warnings` must be a tuple"),
        (ModelError("busy", retry_after="5"), "retry_after` must be a number of seconds"),
        (ModelError("busy", usage={"input": 1}), "`usage` must be a Usage"),
    ],
)
async def test_a_faulty_client_fails_the_run_by_name(run, clerk, client, reply, message):
    with pytest.raises(RunFailed, match=f"provider `Chat`.*{message}"):
        await run(clerk(), providers={"Chat": client(reply)})


async def test_a_reply_may_have_none_for_its_text_or_its_calls(run, clerk, client):
    model = client(ModelReply(None, [ToolCall("Unknown")]), ModelReply('{"total": 7}', None))
    assert await run(clerk(), providers={"Chat": model}) == {"total": 7}


async def test_a_cost_may_be_a_float(db, run, clerk, client):
    model = client(ModelReply('{"total": 7}', usage=Usage(1, 2, 0.1)))
    await run(clerk(), providers={"Chat": model})
    async with Engine(db) as engine:
        assert (await engine.show("r1")).spend.cost == "0.1"


async def test_something_that_is_no_client_is_refused(run, clerk):
    with pytest.raises(Refused, match="async def complete"):
        await run(clerk(), providers={"Chat": "gpt"})
