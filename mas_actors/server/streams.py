"""A run's events as server-sent events."""

from collections.abc import AsyncIterator
from contextlib import suppress

from attrs import asdict

from mas_actors import errors
from mas_actors.engine import Engine
from mas_actors.journal.events import Event
from mas_actors.redaction import PAYLOADS, withhold
from mas_compiler.jsontext import encode_json
from mas_stores import ENDED, StoreError

KEEP_ALIVE_EVERY = 15
MAX_STREAMED_PAYLOAD = 256 * 2**10
BYTES_AT_ONCE = 64 * 2**10

_KEEP_ALIVE = b":\n\n"


async def event_stream(
    engine: Engine, run_id: str, after: int, *, follow: bool
) -> AsyncIterator[bytes]:
    # If the engine stops, or the run is pruned, the stream ends, and the client asks again.
    with suppress(errors.Refused, StoreError):
        handle, backlog = engine.handle(run_id), bytearray()
        async for event in handle.events(after, follow=False):
            after = event.seq
            backlog += _frame(event)
            if len(backlog) > BYTES_AT_ONCE:
                yield bytes(backlog)
                backlog.clear()
        yield bytes(backlog)
        while follow:
            follow = await engine.status(run_id) not in ENDED
            async for event in handle.events(after, follow=follow, patience=KEEP_ALIVE_EVERY):
                after = max(after, event.seq)
                yield _frame(event)
            if follow:
                yield _KEEP_ALIVE  # Only a write finds out that the client has gone.


def _frame(event: Event) -> bytes:
    content = encode_json(asdict(event, recurse=False))
    if len(content) > MAX_STREAMED_PAYLOAD:
        for name in PAYLOADS:
            if len(encode_json(event.data.get(name))) > MAX_STREAMED_PAYLOAD:
                withhold(event.data, name, "truncated")
        content = encode_json(asdict(event, recurse=False))
    frame = b"event: %s\ndata: %s\n\n" % (event.kind.encode(), content)
    # A delta is not in the journal, so no stream can be taken up from it.
    return frame if event.kind.endswith(".delta") else b"id: %d\n%s" % (event.seq, frame)
