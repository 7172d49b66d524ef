"""A run's events as server-sent events."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import suppress

from attrs import asdict

from mas_actors import errors
from mas_actors.engine import Engine
from mas_actors.journal.events import Event
from mas_actors.redaction import PAYLOADS, withhold
from mas_compiler.jsontext import encode_json
from mas_stores import StoreError

KEEP_ALIVE_EVERY = 15
MAX_STREAMED_PAYLOAD = 256 * 2**10
FRAMES_AT_ONCE = 64

_KEEP_ALIVE = b":\n\n"


async def event_stream(
    engine: Engine, run_id: str, after: int, *, follow: bool
) -> AsyncIterator[bytes]:
    """One reading lasts as long as the stream, as a new one would repeat a reply's deltas."""
    frames = asyncio.Queue[bytes](FRAMES_AT_ONCE)

    async def read() -> None:
        # If the engine stops, or the run is pruned, the stream ends, and the client asks again.
        with suppress(errors.Refused, StoreError):
            async for event in engine.events(run_id, after=after, follow=follow):
                await frames.put(_frame(event))

    reader = asyncio.create_task(read())
    reader.add_done_callback(lambda _: None if frames.full() else frames.put_nowait(b""))
    try:
        while not (reader.done() and frames.empty()):
            yield await _all_ready(frames)
        reader.result()
    finally:
        reader.cancel()


async def _all_ready(frames: asyncio.Queue[bytes]) -> bytes:
    try:
        async with asyncio.timeout(KEEP_ALIVE_EVERY):
            first = await frames.get()
    except TimeoutError:
        return _KEEP_ALIVE  # Only a write finds out that the client has gone.
    return b"".join([first, *(frames.get_nowait() for _ in range(frames.qsize()))])


def _frame(event: Event) -> bytes:
    content = encode_json(asdict(event, recurse=False))
    if len(content) > MAX_STREAMED_PAYLOAD:
        for name in PAYLOADS:
            if len(encode_json(event.data.get(name))) > MAX_STREAMED_PAYLOAD:
                withhold(event.data, name, "truncated")
        content = encode_json(asdict(event, recurse=False))
    frame = b"event: %s\ndata: %s\n\n" % (event.kind.encode(), content)
    # A delta is not in the journal, so no stream can be taken up from it.
    return frame if event.kind == "model.delta" else b"id: %d\n%s" % (event.seq, frame)
