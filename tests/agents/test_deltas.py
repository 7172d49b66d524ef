"""Text as it streams."""

import asyncio

import pytest

from mas_actors import ModelError, RunFailed
from support.clients import Model

PIECES = [f"piece {number} " for number in range(10)]


def streaming(listening, pieces=PIECES, *, then=None, pause=0.002):
    async def stream(request):
        await listening.wait()
        for piece in pieces:
            request.on_text(piece)
            await asyncio.sleep(pause)
        return await then() if then else "".join(pieces)

    return Model(stream)


async def follow(handle, listening, pause=0):
    seen = []
    async for event in handle.events():
        listening.set()
        seen.append(event)
        await asyncio.sleep(pause)
    return seen


@pytest.mark.parametrize("pause", [0, 0.03])
async def test_deltas_add_up_to_the_reply_however_slow_the_reader(solo, engine_with, pause):
    listening = asyncio.Event()
    async with engine_with(streaming(listening)) as engine:
        seen = await follow(await engine.start(solo(), "hi", run_id="r1"), listening, pause)
        stored = [event async for event in engine.events("r1")]
    deltas = [event for event in seen if event.kind == "model.delta"]
    kinds = [event.kind for event in seen]
    assert "".join(delta.data["text"] for delta in deltas) == "".join(PIECES)
    assert {delta.path for delta in deltas} == {"work/turn[1]"}
    assert kinds.index("model.requested") < kinds.index("model.delta")
    assert "model.delta" not in kinds[kinds.index("model.responded") :]
    assert [event.seq for event in seen] == sorted(event.seq for event in seen)
    assert [event for event in seen if event not in deltas] == stored


async def test_text_streamed_before_a_cancellation_is_kept_and_never_used(solo, engine_with):
    listening = asyncio.Event()
    listening.set()
    async with engine_with(streaming(listening, PIECES[:5], then=asyncio.Event().wait)) as engine:
        handle, text = await engine.start(solo(), "hi"), ""
        async for event in handle.events():
            text += event.data["text"] if event.kind == "model.delta" else ""
            if text == "".join(PIECES[:5]):
                break
        await handle.cancel()
    async with engine_with(None) as engine:
        [aborted] = [e async for e in engine.events(handle.id) if e.kind == "model.aborted"]
        assert aborted.data == {"text": text, "incomplete": True}
        assert (await engine.show(handle.id)).output is None


async def test_a_broken_stream_is_kept_apart_from_the_next_attempt(solo, engine_with):
    async def break_off():
        raise ModelError("the stream broke", retry_after=0)

    listening = asyncio.Event()
    listening.set()
    model = streaming(listening, PIECES[:2], then=break_off)
    async with engine_with(model) as engine:
        with pytest.raises(RunFailed):
            await engine.run(solo(provider="retry 1"), "hi", run_id="r1")
        failures = [e.data async for e in engine.events("r1") if e.kind == "model.failed"]
    assert [failure["text"] for failure in failures] == ["".join(PIECES[:2])] * 2
    assert model.requests[0].messages == model.requests[1].messages


async def test_a_redaction_hook_is_never_bypassed(solo, engine_with):
    listening = asyncio.Event()
    async with engine_with(streaming(listening), redact=lambda name, value: None) as engine:
        seen = await follow(await engine.start(solo(), "a secret"), listening)
    assert "piece" not in repr(seen)
    assert "secret" not in repr(seen)
